"""Simulations that someone else steps. polysense reads them, and never writes to them."""
