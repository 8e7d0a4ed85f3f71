"""Filling a folder with episodes."""

import os
import shutil
from os import PathLike
from pathlib import Path
from typing import Any

from tqdm import tqdm

from polysense.agents import Policy
from polysense.assets.mesh_files import write_glb
from polysense.datasets import Dataset, layout, open_dataset
from polysense.datasets.writing import writing
from polysense.errors import InputError
from polysense.files import whole_file
from polysense.generation.job import Job
from polysense.processes import in_parallel


def generate(
    environment: str,
    out: str | PathLike[str],
    episodes: int,
    *,
    seed: int = 0,
    workers: int = 1,
    policy: Policy | None = None,
    progress: bool = False,
    **arguments: Any,
) -> Dataset:
    """Run `policy`, or the rig's agent, until `out` has the first `episodes` episodes. Those it has are kept.

    `arguments` are the environment's. The data does not depend on `workers`.
    """
    for name, value, least in (("episodes", episodes, 1), ("workers", workers, 1), ("seed", seed, 0)):
        if not isinstance(value, int) or value < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    folder = Path(out).expanduser().resolve()
    job = Job(environment, arguments, seed, folder, policy)
    with writing(folder, job.manifest()):
        _keep_assets(job)
        numbers = sorted(set(range(episodes)) - set(layout.stored_episodes(folder)))
        with tqdm(total=episodes, initial=episodes - len(numbers), unit="episode", disable=not progress) as bar:
            for _ in in_parallel(job, numbers, workers):
                bar.update()
    return open_dataset(folder)


def _keep_assets(job: Job) -> None:
    """Copy the user's meshes and robot into the dataset."""
    shapes = {f"{layout.OBJECTS}/{thing.shape.describe()}.glb": thing.shape for thing in job.env.catalogue.own}
    files = job.env.rig.robot.files
    common = os.path.commonpath([file.parent for file in files]) if files else ""
    copies = {f"{layout.ROBOT}/{file.relative_to(common)}": file for file in files}
    for name in (name for name in (*shapes, *copies) if not (job.folder / name).exists()):
        (job.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with whole_file(job.folder / name) as scratch:
            write_glb(shapes[name], scratch) if name in shapes else shutil.copyfile(copies[name], scratch)
