"""Filling a folder with episodes."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

from tqdm import tqdm

from polysense.agents import Policy, load_agent
from polysense.assets.io.mesh_files import write_glb
from polysense.core import limits
from polysense.core.errors import DatasetError, InputError
from polysense.core.files import atomic_write
from polysense.core.processes import map_in_parallel
from polysense.datasets import Dataset, layout, open_dataset
from polysense.datasets.generation.cluster import on_ray
from polysense.datasets.generation.job import Failure, Job
from polysense.datasets.writing import open_for_writing

HOPELESS = 5  # broken episodes


def generate(
    environment: str,
    out: str | PathLike[str],
    episodes: int,
    *,
    seed: int = 0,
    workers: int = 1,
    policy: Policy | None = None,
    shard: tuple[int, int] | None = None,
    ray: str | None = None,
    progress: bool = False,
    **arguments: Any,
) -> Dataset:
    """Run `policy`, or the rig's agent, until `out` has the first `episodes` episodes. Those it has are kept.

    `arguments` are the environment's. The data does not depend on `workers`, or on `ray`, a cluster's address.
    `shard=(i, n)` does every nth episode from the ith, in a folder of its own inside `out`.
    """
    for name, value, least in (("episodes", episodes, 1), ("workers", workers, 1), ("seed", seed, 0)):
        if not isinstance(value, int) or value < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    limits.EPISODES.check("the job", episodes)
    folder, (place, count) = Path(out).expanduser().resolve(), shard or (0, 1)
    if not 0 <= place < count:
        raise InputError(f"shards count from 0, so those of {count} are 0 to {count - 1}, not {place}")
    if shard and (folder / layout.MANIFEST).exists():
        raise DatasetError(f"{folder} is a dataset that was not made in shards; choose a new folder")
    folder = folder / f"shard-{place}-of-{count}" if shard else folder
    job, wanted = Job(environment, arguments, seed, folder, load_agent(policy)), set(range(place, episodes, count))
    with open_for_writing(folder, job.manifest()):
        _keep_assets(job)
        numbers = sorted(wanted - set(layout.stored_episodes(folder)))
        if progress and numbers:
            print(_disk(job, len(numbers)), file=sys.stderr)
        results = on_ray(job, numbers, ray) if ray else (result for _, result in map_in_parallel(job, numbers, workers))
        with tqdm(total=len(wanted), initial=len(wanted) - len(numbers), unit="episode", disable=not progress) as bar:
            _gather(results, folder, bar)
    return open_dataset(folder)


def _disk(job: Job, episodes: int) -> str:
    need, free = episodes * job.most_bytes(), shutil.disk_usage(job.folder).free
    need_text, free_text = (tqdm.format_sizeof(each, "B") for each in (need, free))
    text = (
        f"{episodes} episodes need up to {need_text}{', besides the truth' * bool(job.env.truth)}; {free_text} is free"
    )
    return text + (". They may not fit: use fewer --streams, or another disk" if need > free else "")


def _gather(results: Iterator[Failure | None], folder: Path, bar: tqdm) -> None:
    """Go on past episodes that break, unless most do, and then report them."""
    failures: list[Failure] = []
    with closing(results):  # type: ignore[type-var]
        for done, failure in enumerate(results, 1):
            bar.update()
            failures += [failure] if failure else []
            if len(failures) >= max(HOPELESS, done / 2):
                break
    (folder / layout.FAILURES).unlink(missing_ok=True)
    if failures:
        failures.sort()
        text = "".join(f"Episode {each.number}\n{each.trace}\n" for each in failures)
        (folder / layout.FAILURES).write_text(text, "utf-8")
        raise DatasetError(
            f"{len(failures)} of the episodes broke, and are left out; episode {failures[0].number} with "
            f"{failures[0].cause}. The rest are kept, and {folder / layout.FAILURES} has the details"
        )


def _keep_assets(job: Job) -> None:
    """Copy the user's meshes and robot into the dataset."""
    shapes = {f"{layout.OBJECTS}/{thing.shape.describe()}.glb": thing.shape for thing in job.env.catalogue.own}
    files = job.env.rig.robot.files
    common = os.path.commonpath([file.parent for file in files]) if files else ""
    copies = {f"{layout.ROBOT}/{file.relative_to(common)}": file for file in files}
    for name in (name for name in (*shapes, *copies) if not (job.folder / name).exists()):
        (job.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(job.folder / name) as scratch:
            write_glb(shapes[name], scratch) if name in shapes else shutil.copyfile(copies[name], scratch)
