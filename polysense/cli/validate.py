"""Report how a simulated dataset differs from a real one, stream by stream, and what to fix first."""

import pkgutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from polysense.core.errors import InputError, PolysenseError, check_range

EXAMPLE = "polysense validate grasps lab --out gap --max-gap 20"


def add_arguments(parser: ArgumentParser) -> None:
    flag = parser.add_argument
    flag("simulated", type=Path, metavar="SIM", help="a dataset's folder")
    flag("real", type=Path, metavar="REAL", help="another")
    flag("--out", type=Path, default=Path("gap"), metavar="DIR", help="for report.html and results.json (default: gap)")
    flag("--streams", type=lambda text: text.replace(",", " ").split(), metavar="A,B", help="default: all they share")
    flag("--profile", type=Path, metavar="FILE", help="leave out what it was fitted to; SIM's own is known already")
    flag("--model", metavar="MODULE:NAME", help="your classifier's class, with fit and predict on whole recordings")
    flag("--max-gap", type=float, metavar="POINTS", help="fail if any stream's gap is wider; the widest possible is 50")


def run(options: Namespace) -> None:
    from polysense.datasets import open_dataset
    from polysense.envs.profile import load_profile
    from polysense.sim2real.validation import validate

    if options.max_gap is not None:
        check_range("--max-gap", options.max_gap, 0, 50)
    try:
        model = options.model and pkgutil.resolve_name(options.model)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot find the model {options.model!r}, which should be module:name: {error}") from None
    both, profile = (
        (open_dataset(options.simulated), open_dataset(options.real)),
        options.profile and load_profile(options.profile),
    )
    gaps = validate(*both, options.out, streams=options.streams, model=model, profile=profile)
    for name, gap in gaps.items():
        print(f"{name}: discriminator {gap.accuracy}%, baseline {gap.baseline}%; most unlike in {gap.causes[0].family}")
    print(f"open {(options.out / 'report.html').resolve().as_uri()}")
    if options.max_gap is not None and (wide := [name for name, gap in gaps.items() if gap.points > options.max_gap]):
        raise PolysenseError(f"the gap is over {options.max_gap:g} points in {', '.join(wide)}")
