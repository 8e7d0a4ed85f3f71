"""MuJoCo as a host."""
