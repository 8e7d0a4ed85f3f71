"""What things are: materials, shapes, objects and robots. Data only; no engine is imported."""
