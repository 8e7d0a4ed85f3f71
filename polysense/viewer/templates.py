"""Rendering the viewer's Jinja templates."""

from os import PathLike
from pathlib import Path

import jinja2

from polysense.core.files import atomic_write


def write_template(name: str, path: str | PathLike[str], **values: object) -> Path:
    """Render a template to a file, with every value escaped.

    Args:
        name: The template's path within `polysense/viewer`.
        path: The file to write. Its folder is made if need be.
        **values: The template's variables.

    Returns:
        The file's path.
    """
    environment = jinja2.Environment(loader=jinja2.PackageLoader("polysense.viewer", "."), autoescape=True)
    page = environment.get_template(name).render(**values)
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return path
