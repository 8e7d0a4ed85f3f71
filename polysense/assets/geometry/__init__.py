"""What is derived from a mesh: SDFs, convex decomposition, inertia and vibration modes."""
