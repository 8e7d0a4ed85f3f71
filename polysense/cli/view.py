"""Write one self-contained web page that plays an episode, or shows a whole dataset."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polysense.core.errors import InputError

EXAMPLE = "polysense view bananas --episode 3"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DIR", help="a dataset's folder")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--all", action="store_true", help="show its classes, their balance and a gallery")
    which.add_argument("--episode", type=int, help="its number (default: the first)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="the page (default: DIR/episode-N.html, or all.html)")


def run(options: Namespace) -> None:
    from polysense.datasets import open_dataset
    from polysense.viewer import write_page
    from polysense.viewer.overview import write_overview

    episode = (data := open_dataset(options.dataset)).episode(options.episode)
    out = options.out or options.dataset / ("all.html" if options.all else f"episode-{episode.meta['episode']}.html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must name an .html file, not {out}")
    print(write_overview(data, out) if options.all else write_page(episode, out))
