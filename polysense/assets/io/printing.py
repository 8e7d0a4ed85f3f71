"""Objects as files for a 3D printer."""

from os import PathLike
from pathlib import Path

from polysense.assets.rigid_object import Object
from polysense.core.errors import InputError
from polysense.core.files import atomic_write


def save_stl(thing: Object, path: str | PathLike[str]) -> Path:
    """Write an object's true surface in millimetres, as slicers expect, standing on z = 0."""
    import trimesh

    if (path := Path(path)).suffix.lower() != ".stl":
        raise InputError(f"{path} should end in .stl")
    vertices = 1000 * thing.scale * (thing.shape.vertices - (0, 0, thing.shape.bounds[0, 2]))
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as scratch:
        trimesh.Trimesh(vertices, thing.shape.faces, process=False).export(scratch, "stl")
    return path
