"""Make a dataset of tables, WAV, video, pictures, HDF5, NPZ, pad states or ROS bags."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

EXAMPLE = "polysense import odours --stream smell --baseline 10 --out real"


def add_arguments(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("paths", nargs="+", type=Path, metavar="PATH", help="files, folders or zips")
    flag("--out", type=Path, required=True, metavar="DIR", help="the dataset's folder")
    flag("--labels", type=Path, metavar="TABLE", help="with file and label columns (default: folders' or files' names)")
    flag("--stream", action="append", default=[], metavar="NAME[=OLD]", help="name a stream, and keep only those named")
    flag("--rate", type=float, metavar="HZ", help="of files that have no times")
    flag("--unit", help="of the values, once converted")
    flag("--scale", type=float, default=1.0, help="multiply the values by this")
    flag("--zero", type=int, default=0, metavar="N", help="first subtract the mean of each file's first N samples")
    flag("--baseline", type=int, default=0, metavar="N", help="divide by the median of the first N samples, for R/R0")


def run(options: Namespace) -> None:
    from polysense.datasets.importing import import_files

    streams = {new.strip(): old.strip() or None for new, _, old in (each.partition("=") for each in options.stream)}
    given = {name: getattr(options, name) for name in ("rate", "unit", "scale", "zero", "baseline")}
    data = import_files(options.paths, options.out, streams=streams, labels_from=options.labels, progress=True, **given)
    for name, each in data[0].items():
        rate = f"{each.spec.rate:g} Hz" if each.timed else "no known rate, so times count samples (give --rate)"
        print(f"{name}: {each.spec.shape} {each.spec.unit}, {rate}")
    labels = ", ".join(f"{label} {count}" for label, count in Counter(data.table["label"].to_pylist()).items())
    print(f"{options.out} holds {len(data)} episodes: {labels}")
