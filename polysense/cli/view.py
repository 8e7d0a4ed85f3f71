"""Write one self-contained web page that plays an episode."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polysense.errors import InputError

EXAMPLE = "polysense view bananas --episode 3"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DIR", help="a dataset's folder")
    parser.add_argument("--episode", type=int, help="its number (default: the first)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="the page (default: DIR/episode-N.html)")


def run(options: Namespace) -> None:
    from polysense.datasets import open_dataset
    from polysense.viewer import write_page

    episode = open_dataset(options.dataset).episode(options.episode)
    out = options.out or options.dataset / f"episode-{episode.meta['episode']}.html"
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must name an .html file, not {out}")
    print(write_page(episode, out))
