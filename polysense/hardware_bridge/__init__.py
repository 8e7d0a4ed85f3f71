"""Real devices, their twins, recordings, calibration, and the gap between simulation and reality."""
