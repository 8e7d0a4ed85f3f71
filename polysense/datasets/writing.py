"""Claiming a folder for a dataset, so that nothing is overwritten and no two settings are mixed."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from polysense.core.errors import DatasetError
from polysense.core.files import PARTIAL, atomic_write
from polysense.datasets import layout
from polysense.datasets.dataset import read_index


@contextmanager
def open_for_writing(folder: Path, settings: Mapping[str, Any]) -> Iterator[None]:
    """Hold a folder that is new, empty, or a dataset with these settings. The index is written on leaving."""
    import pyarrow.parquet as pq

    manifest = json.loads(json.dumps({"format": layout.FORMAT, "version": layout.VERSION, **settings}))
    _check(folder, manifest)  # before the lock, which would leave a file in a stranger's folder
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(layout.own(folder, folder / layout.LOCK)).acquire(timeout=2)
    except Timeout:
        raise DatasetError(f"another process is writing to {folder}") from None
    with lock:
        _check(folder, manifest)
        for scrap in folder.rglob(f".*{PARTIAL}"):
            scrap.unlink(missing_ok=True)
        with atomic_write(folder / layout.MANIFEST) as scratch:
            scratch.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        (folder / layout.EPISODES).mkdir(exist_ok=True)
        try:
            yield
        finally:
            with atomic_write(folder / layout.INDEX) as scratch:
                pq.write_table(read_index(folder), scratch, write_page_checksum=True)


def _check(folder: Path, manifest: Mapping[str, Any]) -> None:
    if folder.exists() and not folder.is_dir():
        raise DatasetError(f"{folder} is a file, not a folder")
    if not (folder / layout.MANIFEST).exists():
        if any(path.name not in (layout.LOCK, ".DS_Store") and path.suffix != PARTIAL for path in folder.glob("*")):
            raise DatasetError(f"{folder} is not empty and is not a dataset; choose a new folder")
        return
    stored = layout.read_manifest(folder)
    # A run that failed before its first episode has claimed nothing.
    if layout.stored_episodes(folder) and (differs := describe_difference(stored, manifest)):
        raise DatasetError(f"{folder} holds a dataset with other settings ({differs}); choose a new folder")


def describe_difference(old: Any, new: Any, path: str = "") -> str | None:
    if old == new:
        return None
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        key = next(key for key in {**new, **old} if key not in old or key not in new or old[key] != new[key])
        return describe_difference(old.get(key), new.get(key), f"{path}.{key}".lstrip(".")) or f"{path}.{key}"
    return f"{path} is {json.dumps(old)[:60]} there and {json.dumps(new)[:60]} here"
