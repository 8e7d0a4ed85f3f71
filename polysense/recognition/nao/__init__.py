"""For the NAO of Toprak et al. (2018)."""
