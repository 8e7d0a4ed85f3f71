"""Write a dataset in another format; or a built-in object as an STL file in millimetres, for printing."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from polysense.core.errors import InputError, check_positive

EXAMPLE = "polysense export grasps --format webdataset --out shards\n  polysense export lat05 --out lat05.stl"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", help="a dataset's folder; or latNN, lonNN, cub10 or another built-in object")
    parser.add_argument("--format", help="for a dataset: minari, webdataset, mcap, or plain WAV, MP4 and CSV")
    parser.add_argument("--out", type=Path, metavar="PATH", help="(default: NAME-FORMAT, or NAME.stl)")
    parser.add_argument("--scale", type=float, default=1.0, help="times its size in the simulation (default: 1)")


def run(options: Namespace) -> None:
    if options.format:
        from polysense.datasets import open_dataset
        from polysense.datasets.exporting import export

        data = open_dataset(options.name)
        print(
            export(data, options.out or f"{data.folder.name}-{options.format.lower()}", options.format, progress=True)
        )
        return
    try:
        _print(options)
    except InputError:
        if Path(options.name).is_dir():
            raise InputError("to export a dataset, give --format minari, webdataset, mcap or plain") from None
        raise


def _print(options: Namespace) -> None:
    from polysense.assets.io.printing import save_stl
    from polysense.assets.objects.named import find_built_in
    from polysense.assets.rigid_object import Family

    check_positive("--scale", options.scale)
    found = find_built_in(options.name)
    thing = found.make(0) if isinstance(found, Family) else found
    out = options.out or Path(f"{thing.name}.stl")
    if out.exists() and not options.out:
        raise InputError(f"{out} exists; name it with --out to replace it")
    print(save_stl(replace(thing, scale=thing.scale * options.scale), out))
