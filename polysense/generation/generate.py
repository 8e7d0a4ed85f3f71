"""Filling a folder with episodes."""

from os import PathLike
from pathlib import Path
from typing import Any

from tqdm import tqdm

from polysense.assets.mesh_files import write_glb
from polysense.datasets import Dataset, layout, open_dataset
from polysense.datasets.writing import writing
from polysense.errors import InputError
from polysense.files import whole_file
from polysense.generation.job import Job
from polysense.generation.workers import run_episodes


def generate(
    environment: str,
    out: str | PathLike[str],
    episodes: int,
    *,
    seed: int = 0,
    workers: int = 1,
    progress: bool = False,
    **arguments: Any,
) -> Dataset:
    """Run a rig's scripted agent until `out` has the first `episodes` episodes. Those it has are kept.

    `arguments` are the environment's. The data does not depend on `workers`.
    """
    for name, value, least in (("episodes", episodes, 1), ("workers", workers, 1), ("seed", seed, 0)):
        if not isinstance(value, int) or value < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    folder = Path(out).expanduser().resolve()
    job = Job(environment, arguments, seed, folder)
    with writing(folder, job.manifest()):
        for thing in job.env.catalogue.own:
            path = folder / layout.OBJECTS / f"{thing.shape.describe()}.glb"
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                with whole_file(path) as scratch:
                    write_glb(thing.shape, scratch)
        numbers = sorted(set(range(episodes)) - set(layout.stored_episodes(folder)))
        with tqdm(
            total=episodes, initial=episodes - len(numbers), unit="episode", disable=not progress
        ) as bar:
            for _ in run_episodes(job, numbers, workers):
                bar.update()
    return open_dataset(folder)
