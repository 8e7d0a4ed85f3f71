"""The episode page."""

from os import PathLike
from pathlib import Path

from polysense.datasets import Episode, Recording
from polysense.viewer.panels import build_panel
from polysense.viewer.templates import write_template


def _rank_panel(recording: Recording) -> tuple[bool, bool]:
    """A sort key: tactile images first, since a rig that has them has many cameras, and then the cameras."""
    return not recording.spec.pitch, recording.spec.kind != "image"


def write_page(episode: Episode, path: str | PathLike[str]) -> Path:
    """Write one HTML file that shows every stream of an episode on one time line. It loads nothing else.

    Args:
        episode: A simulated or real episode.
        path: The file to write.

    Returns:
        The file's path.
    """
    panels = [build_panel(recording) for recording in sorted(episode.values(), key=_rank_panel)]
    data = {"duration": episode.duration, "phases": episode.phases, "panels": panels}
    return write_template("page.html", path, meta=episode.meta, manifest=episode.manifest, data=data)
