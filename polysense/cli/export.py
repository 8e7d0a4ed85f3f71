"""Write a dataset in another format; or a built-in object as an STL file in millimetres, for printing."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from polysense.core.errors import InputError, check_positive

EXAMPLE = "polysense export grasps --format webdataset --out shards\n  polysense export lat05 --out lat05.stl"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments.

    Args:
        parser: The subcommand's parser.
    """
    parser.add_argument("name", help="a dataset's folder; or latNN, lonNN, cub10 or another built-in object")
    parser.add_argument("--format", help="for a dataset: minari, webdataset, mcap, or plain WAV, MP4 and CSV")
    parser.add_argument("--out", type=Path, metavar="PATH", help="(default: NAME-FORMAT, or NAME.stl)")
    parser.add_argument("--scale", type=float, default=1.0, help="for an object: a factor on its size (default: 1)")


def run(options: Namespace) -> None:
    """Export a dataset if a format is given, and otherwise an object.

    Args:
        options: The parsed arguments.
    """
    if options.format:
        _export_dataset(options)
        return
    try:
        _export_stl(options)
    except InputError:
        if Path(options.name).is_dir():
            raise InputError("to export a dataset, give --format minari, webdataset, mcap or plain") from None
        raise


def _export_dataset(options: Namespace) -> None:
    from polysense.datasets import open_dataset
    from polysense.datasets.exporting import export

    dataset = open_dataset(options.name)
    out = options.out or f"{dataset.folder.name}-{options.format.lower()}"
    print(export(dataset, out, options.format, progress=True))


def _export_stl(options: Namespace) -> None:
    from polysense.assets.io.printing import save_stl
    from polysense.assets.objects.named import find_built_in
    from polysense.assets.rigid_object import Family

    check_positive("--scale", options.scale)
    built_in = find_built_in(options.name)
    rigid_object = built_in.make(0) if isinstance(built_in, Family) else built_in
    out = options.out or Path(f"{rigid_object.name}.stl")
    if out.exists() and not options.out:
        raise InputError(f"{out} exists; name it with --out to replace it")
    scaled = replace(rigid_object, scale=rigid_object.scale * options.scale)
    print(save_stl(scaled, out))
