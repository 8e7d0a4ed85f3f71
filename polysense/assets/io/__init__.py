"""Reading and writing assets: meshes, URDF, tables of objects, and the cache."""
