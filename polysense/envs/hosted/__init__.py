"""Senses for a simulation that someone else steps: in the user's own loop, or round their environment."""
