"""For the padded shapes of Miralles et al. (2022)."""
