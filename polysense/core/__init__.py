"""What every layer shares: streams, errors, limits, seeding, settings, transforms, files and the numba helpers."""
