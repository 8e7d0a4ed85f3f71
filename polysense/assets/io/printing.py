"""Exporting objects for a 3D printer."""

from os import PathLike
from pathlib import Path

from polysense.assets.rigid_object import Object
from polysense.core.errors import InputError
from polysense.core.files import atomic_write


def save_stl(thing: Object, path: str | PathLike[str]) -> Path:
    """Write an object's physical surface as an STL file: in millimetres, as slicers expect, and standing on z = 0.

    Args:
        thing: The object, at its own scale.
        path: Where to write. Missing folders are made.

    Returns:
        The path that was written.

    Raises:
        InputError: If the path does not end in `.stl`.
    """
    import trimesh

    path = Path(path)
    if path.suffix.lower() != ".stl":
        raise InputError(f"{path} should end in .stl")
    lowest_z = thing.shape.bounds[0, 2]
    millimetres = 1000 * thing.scale * (thing.shape.vertices - (0, 0, lowest_z))
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as scratch:
        trimesh.Trimesh(millimetres, thing.shape.faces, process=False).export(scratch, "stl")
    return path
