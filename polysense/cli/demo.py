"""Generate a few episodes of the sensing hand, and write a page for each."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from polysense.cli import environment

EXAMPLE = "polysense demo --out demo"
OBJECTS = ("orange", "mug", "arm")
CAMERA = {"width": 480, "height": 360, "rate": 12.5}  # pixels and Hz: sharper than the rig's own, for the pages


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments.

    Args:
        parser: The subcommand's parser.
    """
    parser.add_argument("--out", type=Path, default=Path("demo"), metavar="DIR", help="the folder (default: demo)")
    environment.add_arguments(parser)


def run(options: Namespace) -> None:
    """Generate one episode for each object, unless the folder has them, and print their pages' addresses.

    Args:
        options: The parsed arguments.
    """
    from polysense.datasets.generation import generate
    from polysense.viewer import write_page

    arguments = {"objects": OBJECTS, "sensors": {"camera": CAMERA}, **environment.arguments_of(options)}
    print("The first run compiles kernels and prepares meshes, which takes about a minute.", file=sys.stderr)
    dataset = generate("TouchSmell-v0", options.out, len(OBJECTS), progress=True, **arguments)
    for episode in dataset[: len(OBJECTS)]:
        page = write_page(episode, options.out / f"episode-{episode.meta['episode']}.html")
        print(f"{episode.label}: open {page.resolve().as_uri()}")
