"""Visuo-haptic object recognition for the NAO of Toprak et al. (2018)."""
