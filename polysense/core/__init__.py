"""What every layer shares: streams, errors, limits, seeding, settings, transforms, files, signals and kernels."""
