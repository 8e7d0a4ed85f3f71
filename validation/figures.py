"""Measured figures in the docs. The command that measures a table writes it, so nobody copies numbers by hand.

A page marks each table's place with `<!-- figures: NAME -->` and `<!-- /figures -->`.
"""

import platform
import re
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from polysense.core.processes import count_cores

ROOT = Path(__file__).parents[1]
ENGINES = {"mujoco": "MuJoCo", "pybullet": "PyBullet"}  # each engine's title, with the default engine first
TIMED_PACKAGES = {"NumPy": "numpy", "numba": "numba", "MuJoCo": "mujoco", "PyBullet": "pybullet"}


class Place(NamedTuple):
    """Where some figures stand. Give both fields as literals, so that a test can match them with the markers.

    Attributes:
        page: The page's path from the repository's root.
        name: The name in the page's marker.
    """

    page: str
    name: str


Figures = dict[Place, str]  # Markdown, by where it goes


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table.

    Args:
        header: The columns' headings.
        rows: Each row's cells, already rounded as they should be shown.
    """
    lines = ["| " + " | ".join(header) + " |", "|" + "---|" * len(header)]
    for row in rows:
        if len(row) != len(header):
            raise ValueError(f"the row {row} does not fit the header {header}")
        lines.append("| " + " | ".join(map(str, row)) + " |")
    return "\n".join(lines)


def format_verdict(met: bool) -> str:
    """The cell that says whether a target or a bound was kept. A miss is in bold.

    Args:
        met: Whether it was.
    """
    return "Met" if met else "**Missed**"


def describe_machine() -> str:
    """The sentence that goes under a table of timings: the processor, and the versions that affect speed."""
    processor = platform.processor() or platform.machine()
    if sys.platform == "linux":
        models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        processor = models[0] if models else processor
    versions = [f"Python {platform.python_version()}"]
    versions += [f"{title} {metadata.version(package)}" for title, package in TIMED_PACKAGES.items()]
    return f"Timed on {count_cores()} cores ({processor}), with {', '.join(versions)}."


def write_figures(page: str | Path, name: str, markdown: str) -> None:
    """Print some figures, and put them in their place in a page.

    Args:
        page: The page's path from the repository's root, such as `"docs/speed.md"`.
        name: The name in the page's marker.
        markdown: The table or sentence that replaces what is between the markers.

    Raises:
        LookupError: The page does not have exactly one place of that name.
    """
    print(markdown, end="\n\n", flush=True)
    path = ROOT / page
    opening = f"<!-- figures: {name} -->"
    closing = "<!-- /figures -->"
    place = re.compile(f"{re.escape(opening)}.*?{re.escape(closing)}", re.DOTALL)
    filled = f"{opening}\n{markdown.strip()}\n{closing}"
    text, count = place.subn(lambda _: filled, path.read_text(encoding="utf-8"))
    if count != 1:
        raise LookupError(f"{page} has {count} places marked {opening}")
    path.write_text(text, encoding="utf-8")


def publish_figures(figures: Figures, write: bool) -> None:
    """Print some figures and, if they are from a full-size run, put them in the docs.

    Args:
        figures: Markdown, by where it goes.
        write: False only prints, as a run at reduced size must.
    """
    for place, markdown in figures.items():
        if write:
            write_figures(place.page, place.name, markdown)
        else:
            print(markdown, end="\n\n", flush=True)


def run_measurements(
    parser: ArgumentParser,
    measurements: Mapping[str, Callable[[Namespace], Figures]],
    arguments: Sequence[str] | None = None,
) -> None:
    """Be the command line of a measuring command. Each table is written as soon as it is measured.

    Args:
        parser: The command's parser, with any options of its own. It gains the tables' names and `--quick`.
        measurements: By name, functions of the parsed options. Each does far less work if `options.quick` is set.
        arguments: The command line, without the program's name. By default it is the process's own.
    """
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(measurements)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="run at reduced size, and leave the docs as they are")
    options = parser.parse_args(arguments)
    for name in options.names:
        if name not in measurements:
            parser.error(f"there is no {name!r}; choose from {', '.join(measurements)}")
    for name in options.names or measurements:
        start = time.perf_counter()
        publish_figures(measurements[name](options), write=not options.quick)
        print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr, flush=True)
