"""Filling in the page."""

from os import PathLike
from pathlib import Path

import jinja2

from polysense.datasets import Episode
from polysense.files import whole_file
from polysense.viewer.panels import panel


def write_page(episode: Episode, path: str | PathLike[str]) -> Path:
    """Write one HTML file that shows every stream of an episode on one time line. It loads nothing else."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader("polysense.viewer", "."), autoescape=True)
    data = {
        "duration": len(episode.actions) * episode.dt,
        "phases": episode.phases,
        "panels": [panel(each) for each in sorted(episode.values(), key=lambda each: each.spec.kind != "image")],
    }
    page = templates.get_template("page.html").render(meta=episode.meta, manifest=episode.manifest, data=data)
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return path
