"""For the tactile-olfactory hand of Liu et al. (2022)."""
