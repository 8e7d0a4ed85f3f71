"""Make a dataset of tables, WAV, video, images, HDF5, NPZ, pad states or ROS bags."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

EXAMPLE = "polysense import odours --stream smell --baseline 10 --out real"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments.

    Args:
        parser: The subcommand's parser.
    """
    flag = parser.add_argument
    flag("paths", nargs="+", type=Path, metavar="PATH", help="files, folders or zips")
    flag("--out", type=Path, required=True, metavar="DIR", help="the dataset's folder")
    flag("--labels", type=Path, metavar="TABLE", help="with file and label columns (default: folders' or files' names)")
    flag("--stream", action="append", default=[], metavar="NAME[=OLD]", help="name a stream, and keep only those named")
    flag("--rate", type=float, metavar="HZ", help="the sample rate of files that have no times")
    flag("--unit", help="the unit of the values, once converted")
    flag("--scale", type=float, default=1.0, help="multiply the values by this")
    flag("--zero", type=int, default=0, metavar="N", help="first subtract the mean of each file's first N samples")
    flag("--baseline", type=int, default=0, metavar="N", help="divide by the median of the first N samples, for R/R0")


def run(options: Namespace) -> None:
    """Import the files, and print the streams and the number of episodes with each label.

    Args:
        options: The parsed arguments.
    """
    from polysense.datasets.importing import import_files

    streams = {}
    for entry in options.stream:
        new_name, _, old_name = entry.partition("=")
        streams[new_name.strip()] = old_name.strip() or None
    dataset = import_files(
        options.paths,
        options.out,
        streams=streams,
        rate=options.rate,
        labels_from=options.labels,
        progress=True,
        unit=options.unit,
        scale=options.scale,
        zero=options.zero,
        baseline=options.baseline,
    )
    for name, recording in dataset[0].items():
        spec = recording.spec
        rate = f"{spec.rate:g} Hz" if recording.timed else "no known rate, so times count samples (give --rate)"
        print(f"{name}: {spec.shape} {spec.unit}, {rate}")
    counts = Counter(dataset.table["label"].to_pylist())
    labels = ", ".join(f"{label} {count}" for label, count in counts.items())
    print(f"{options.out} holds {len(dataset)} episodes: {labels}")
