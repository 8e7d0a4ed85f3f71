"""The sensors. Each reads a physical state, and never an engine."""
