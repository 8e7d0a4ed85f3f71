"""A job on a Ray cluster. Episodes come back as bytes, so the nodes need no shared disk."""

import os
import pickle
import socket
import tempfile
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import metadata
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import cloudpickle

from polysense.core.errors import PolysenseError
from polysense.core.extras import require_module
from polysense.core.files import atomic_write
from polysense.datasets import layout
from polysense.datasets.generation.job import Failure, Job

RETRIES = 5  # of an episode whose worker or node has died


@lru_cache(1)
def _job(pickled: bytes) -> Job:
    return pickle.loads(pickled)


def _episode(pickled: bytes, versions: dict[str, str], number: int) -> tuple[int, bytes | Failure]:
    if (own := {name: metadata.version(name) for name in versions}) != versions:
        raise PolysenseError(f"a node has {own}, and this machine {versions}; they would give other data")
    job = _job(pickled)
    with tempfile.TemporaryDirectory() as scratch:
        job.folder = Path(scratch)
        (job.folder / layout.EPISODES).mkdir()
        return number, job(number) or layout.episode_path(job.folder, number).read_bytes()


def on_ray(job: Job, numbers: Sequence[int], address: str) -> Iterator[Failure | None]:
    """Store each episode as it comes. A connection that the caller has made is used, and left open."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = require_module("ray", "ray")
    running: list[object] = []
    if ours := not ray.is_initialized():
        try:
            # Ray would go on trying a wrong address for many minutes.
            if (place := urlsplit(address if "//" in address else f"//{address}")).port:
                socket.create_connection((place.hostname, place.port), 10).close()
            ray.init(address, logging_level="ERROR")
        except (OSError, ValueError, RuntimeError) as error:
            raise PolysenseError(f"cannot reach a Ray cluster at {address}: {error}") from None
    try:
        task, waiting = ray.remote(max_retries=RETRIES)(_episode), iter(numbers)
        given = ray.put(cloudpickle.dumps(job)), job.manifest()["versions"]
        while True:
            room = 2 * max(int(ray.cluster_resources().get("CPU", 1)), 1) - len(running)
            running += [task.remote(*given, number) for number in islice(waiting, max(room, 0))]
            if not running:
                return
            (done,), running = ray.wait(running)
            number, result = ray.get(done)
            if isinstance(result, bytes):
                with atomic_write(layout.episode_path(job.folder, number)) as scratch:
                    scratch.write_bytes(result)
            yield None if isinstance(result, bytes) else result
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), PolysenseError):
            raise cause from None
        raise PolysenseError(f"the cluster failed; finished episodes are kept, so run it again: {error}") from None
    finally:
        for each in running:
            ray.cancel(each)
        if ours:
            ray.shutdown()
