"""Reproduce a paper into build/NAME, and write its results into its page and the README."""

import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from validation import figures, recordings
from validation.papers import PAPERS
from validation.papers.results import Results


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command.

    Args:
        arguments: The command line, without the program's name. By default it is the process's own.

    Raises:
        SystemExit: The results lack something that the tables show. Nothing is written then.
    """
    parser = ArgumentParser(prog="python -m validation.papers", description=__doc__)
    parser.add_argument("name", choices=PAPERS)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--reuse", action="store_true", help="write what this command left in build/NAME, with no run")
    source.add_argument("--preview", type=Path, metavar="FILE", help="only print the tables of any results.json")
    options = parser.parse_args(arguments)

    paper = PAPERS[options.name]
    folder = figures.ROOT / "build" / options.name
    if not options.reuse and not options.preview:
        command = [sys.executable, "-m", "polysense", "reproduce", options.name, "--out", folder, *paper.arguments]
        if paper.uses_recordings:
            command += ["--real", recordings.find_path()]
        subprocess.run(command, check=True)

    path = options.preview or folder / "results.json"
    if not path.is_file():
        parser.error(f"there is no {path}")
    results = Results(path)
    tables = paper.tabulate(results)
    figures.publish_figures(tables, write=not options.preview and not results.missing)
    if results.missing:
        raise SystemExit(f"the docs are unchanged, since {path} lacks: " + "; ".join(results.missing))


if __name__ == "__main__":
    main()
