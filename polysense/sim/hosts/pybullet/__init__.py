"""PyBullet as a host."""
