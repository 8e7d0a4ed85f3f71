"""Run a paper's experiments again, and write report.html and results.json."""

from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile

from polysense.core.errors import check_range

EXAMPLE = "polysense reproduce shapes --real recordings --out shapes"
PAPERS = ("shapes", "nao", "star-nose", "capsule")


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments.

    Args:
        parser: The subcommand's parser.
    """
    parser.add_argument("paper", type=str.lower, choices=PAPERS)
    parser.add_argument("--out", type=Path, metavar="DIR", help="the report's folder (default: the paper's name)")
    parser.add_argument("--real", type=Path, metavar="DIR", help="the authors' recordings, to use beside simulation")
    parser.add_argument("--full", action="store_true", help="at the paper's scale, which takes hours without a GPU")
    parser.add_argument("--backbone", metavar="NAME", help="shapes: also try this timm model (--full: InceptionV3)")
    parser.add_argument("--seed", type=int, default=0, help="seeds the simulation and the training (default: 0)")
    parser.add_argument("--workers", type=int, help="processes (default: one a core)")


def run(options: Namespace) -> None:
    """Check the options and the folder, run the experiments, and print the report's address.

    Args:
        options: The parsed arguments.
    """
    from polysense.core.extras import require_module
    from polysense.core.processes import count_cores

    if options.workers is None:
        options.workers = count_cores()
    check_range("--workers", options.workers, 1)
    check_range("--seed", options.seed, 0)
    require_module("optuna" if options.paper == "nao" else "torch")
    paper = import_module(f"polysense.experiments.{options.paper.replace('-', '_')}")
    run_experiments = paper.prepare(options)
    out = options.out or Path(options.paper)
    out.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=out).close()  # find out now, not after the work, that it cannot be written to
    report = run_experiments().write(out)
    print(f"open {report.resolve().as_uri()}")
