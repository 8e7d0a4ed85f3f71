"""Many objects at once: a folder of meshes, or a table of them."""

import sys
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from tqdm import tqdm

from polysense.assets.io.mesh_files import FORMATS, load_object
from polysense.assets.io.object_table import read_table
from polysense.assets.materials import MATERIALS, Material
from polysense.assets.rigid_object import Object
from polysense.core.errors import InputError, MeshError, pick
from polysense.core.processes import count_cores, map_in_parallel
from polysense.core.tables import TABLES

MESHES_FOR_A_WORKER = 3  # fewer do not repay its start


def is_collection(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in TABLES


def load_objects(
    path: str | PathLike[str],
    *,
    materials: Mapping[str, Material] | None = None,
    workers: int | None = None,
    progress: bool = True,
    skip_bad: bool = False,
    **defaults: Any,
) -> list[Object]:
    """Load and prepare every mesh in a folder or a table, in parallel. The work is cached.

    In a folder, a mesh is labelled by the subfolder that it is in, or else by its own name. `defaults` are
    `load_object`'s arguments for what a table leaves blank. `materials` are those that it may name besides the
    built-in ones. Bad files are named once the rest are done: in an error, or with `skip_bad` in a message.
    """
    path, known = Path(path).expanduser(), {**MATERIALS, **(materials or {})}
    if not is_collection(path):
        raise InputError(f"{path} is neither a folder nor a table ({', '.join(TABLES)})")
    rows = _listing(path) if path.is_dir() else read_table(path)
    if not rows:
        raise MeshError(f"{path} has no meshes ({', '.join(FORMATS)})")
    if path.is_dir() and "name" in defaults:
        rows = [{"file": row["file"]} for row in rows]
    jobs = [(_filled(row, defaults), known) for row in rows]
    workers = workers or min(count_cores(), len(jobs) // MESHES_FOR_A_WORKER)
    done = map_in_parallel(_prepared, jobs, workers)
    results = dict(tqdm(done, "meshes", len(jobs), unit="mesh", disable=not progress))
    ordered = [results[i] for i in range(len(jobs))]
    if bad := [each for each in ordered if isinstance(each, str)]:
        message = f"{len(bad)} of {len(jobs)} meshes cannot be used: {'; '.join(bad[:10])}"
        if not skip_bad or len(bad) == len(jobs):
            raise MeshError(f"{message}. Work on the rest is kept; skip_bad=True (--skip-bad) goes on without these")
        print(f"polysense: {message}", file=sys.stderr)
    return [each for each in ordered if isinstance(each, Object)]


def _listing(folder: Path) -> list[dict[str, Any]]:
    found = []
    for file in sorted(folder.rglob("*")):
        within = file.relative_to(folder).parts
        if file.suffix.lower() in FORMATS and not any(part.startswith(".") for part in within):
            found.append({"file": file, **({"name": within[0]} if len(within) > 1 else {})})
    return found


def _filled(row: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A row that gives either its units or its size takes neither from the defaults."""
    scaled = {"units", "size"}
    return {**{key: value for key, value in defaults.items() if not (key in scaled and scaled & set(row))}, **row}


def _prepared(job: tuple[dict[str, Any], Mapping[str, Material]]) -> Object | str:
    """The object, or what is wrong with it."""
    arguments, known = dict(job[0]), job[1]
    file, material = arguments.pop("file"), arguments.pop("material", "plastic")
    try:
        thing = load_object(
            file, known[pick("material", material, known)] if isinstance(material, str) else material, **arguments
        )
        thing.prepare()
    except (InputError, OSError) as error:
        return f"{file}: {error}"
    return thing
