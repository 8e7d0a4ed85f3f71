"""Loading many objects at once: a folder of meshes, or a table of them."""

import sys
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from polysense.assets.io.mesh_files import FORMATS, load_object
from polysense.assets.io.object_table import read_table
from polysense.assets.materials import MATERIALS, Material
from polysense.assets.rigid_object import Object
from polysense.core.errors import InputError, MeshError, pick
from polysense.core.processes import count_cores, map_in_parallel
from polysense.core.tables import TABLES

MIN_MESHES_PER_WORKER = 3  # fewer do not repay starting its process
MAX_REPORTED_FAILURES = 10


class _Job(NamedTuple):
    """One mesh to load: `file` and `load_object`'s other arguments, and the materials that they may name."""

    arguments: Mapping[str, Any]
    materials: Mapping[str, Material]


def is_collection(path: Path) -> bool:
    """Tell whether a path is for `load_objects` rather than `load_object`.

    Args:
        path: A folder, a table or a mesh file.
    """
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
    """Load every mesh in a folder or a table, and derive and cache its colliders, SDF and modes, in parallel.

    Args:
        path: A folder, in which a mesh is labelled by its subfolder or else by its own name. Or a CSV, TSV or xlsx
            table, with a row for each mesh and a column for any of `load_object`'s arguments.
        materials: Those that a table may name, besides the built-in ones.
        workers: The number of processes. By default, one for each core if there are enough meshes.
        progress: Whether to show a progress bar.
        skip_bad: Whether to go on without the files that cannot be used, and name them on standard error.
        **defaults: `load_object`'s arguments, for whatever a table leaves blank.

    Returns:
        The objects, in the table's order or sorted by path.

    Raises:
        MeshError: If there is no usable mesh, or there is a bad one and `skip_bad` is off. Bad files are named only
            once the rest are done and cached.
        InputError: If the path is neither a folder nor a table, or the table is unclear.
    """
    path = Path(path).expanduser()
    if not is_collection(path):
        raise InputError(f"{path} is neither a folder nor a table ({', '.join(TABLES)})")
    rows = _list_meshes(path, label_by_folder="name" not in defaults) if path.is_dir() else read_table(path)
    if not rows:
        raise MeshError(f"{path} has no meshes ({', '.join(FORMATS)})")

    known_materials = {**MATERIALS, **(materials or {})}
    jobs = [_Job(_fill_defaults(row, defaults), known_materials) for row in rows]
    workers = workers or min(count_cores(), len(jobs) // MIN_MESHES_PER_WORKER)
    finished = map_in_parallel(_load_and_prepare, jobs, workers)
    by_position = dict(tqdm(finished, "meshes", len(jobs), unit="mesh", disable=not progress))
    results = [by_position[i] for i in range(len(jobs))]

    if failures := [result for result in results if isinstance(result, str)]:
        message = f"{len(failures)} of {len(jobs)} meshes cannot be used: {'; '.join(failures[:MAX_REPORTED_FAILURES])}"
        if not skip_bad or len(failures) == len(jobs):
            raise MeshError(f"{message}. Work on the rest is kept; skip_bad=True (--skip-bad) goes on without these")
        print(f"polysense: {message}", file=sys.stderr)
    return [result for result in results if isinstance(result, Object)]


def _list_meshes(folder: Path, label_by_folder: bool) -> list[dict[str, Any]]:
    """Make a table's rows for the meshes under a folder, apart from hidden ones."""
    rows = []
    for file in sorted(folder.rglob("*")):
        parts = file.relative_to(folder).parts
        if file.suffix.lower() not in FORMATS or any(part.startswith(".") for part in parts):
            continue
        row: dict[str, Any] = {"file": file}
        if label_by_folder and len(parts) > 1:
            row["name"] = parts[0]
        rows.append(row)
    return rows


def _fill_defaults(row: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Complete a row. One that gives either its units or its size takes neither from the defaults."""
    if "units" in row or "size" in row:
        defaults = {key: value for key, value in defaults.items() if key not in ("units", "size")}
    return {**defaults, **row}


def _load_and_prepare(job: _Job) -> Object | str:
    """Give the object, or what is wrong with it."""
    arguments = dict(job.arguments)
    file = arguments.pop("file")
    material = arguments.pop("material", "plastic")
    try:
        if isinstance(material, str):
            material = job.materials[pick("material", material, job.materials)]
        thing = load_object(file, material, **arguments)
        thing.prepare()
    except (InputError, OSError) as error:
        return f"{file}: {error}"
    return thing
