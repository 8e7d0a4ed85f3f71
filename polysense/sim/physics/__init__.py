"""Simulations that polysense builds and steps."""
