"""Fitting the simulator to recordings, and measuring how far apart they still are."""
