"""The gas sensors of the star-nose paper, Liu et al. (2022)."""
