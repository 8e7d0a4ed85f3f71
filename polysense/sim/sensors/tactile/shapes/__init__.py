"""The tactile sensor of the paper on padded shapes."""
