"""Filling in the page."""

from os import PathLike
from pathlib import Path

import jinja2

from polysense.core.files import atomic_write
from polysense.datasets import Episode, Recording
from polysense.viewer.panels import panel


def _place(recording: Recording) -> tuple[bool, bool]:
    """Skin images first, since a rig that has them has many cameras, and then pictures."""
    return not recording.spec.pitch, recording.spec.kind != "image"


def write_page(episode: Episode, path: str | PathLike[str]) -> Path:
    """Write one HTML file that shows every stream of an episode on one time line. It loads nothing else."""
    data = {
        "duration": episode.duration,
        "phases": episode.phases,
        "panels": [panel(each) for each in sorted(episode.values(), key=_place)],
    }
    return write_template("page.html", path, meta=episode.meta, manifest=episode.manifest, data=data)


def write_template(name: str, path: str | PathLike[str], **values: object) -> Path:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("polysense.viewer", "."), autoescape=True)
    page, path = templates.get_template(name).render(**values), Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return path
