"""Record trials of a real or mixed rig into a dataset. Run it again, with any label, to add more."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from polysense.cli import environment
from polysense.core.errors import InputError

EXAMPLE = "polysense record TouchSmell-v0 --config rig.toml --label orange --instance 2 --trials 5 --out lab"


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument("environment", help="such as TouchSmell-v0, or module:Id for your own")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the dataset's folder")
    parser.add_argument("--label", required=True, help="what the real object is")
    parser.add_argument("--instance", default="0", help="which one of them it is; this decides the split")
    parser.add_argument("--day", metavar="YYYY-MM-DD", help="of the recording (default: today)")
    parser.add_argument("--trials", type=int, default=1, help="at a terminal, each waits for Enter (default: 1)")
    parser.add_argument("--policy", metavar="MODULE:NAME", help="your function or agent class, to act")
    parser.add_argument("--arm", action="store_true", help="let the real motors move")
    environment.add_arguments(parser)


def run(options: Namespace) -> None:
    """Record the trials, and print how much of each was late or invalid.

    Args:
        options: The parsed arguments.

    Raises:
        InputError: `--arm` is given, and the file names no motors.
    """
    from polysense.datasets.generation.job import make_env
    from polysense.hardware_bridge.recording import record

    arguments = environment.arguments_of(options)
    split = arguments.pop("split", None)
    if options.arm:
        if not arguments.get("motors"):
            raise InputError("--arm needs a [motors] table in the --config file")
        arguments["motors"].arm()

    def announce_trial(trial: int) -> None:
        warning = ", and the motors will move" if options.arm else ""
        print(f"trial {trial + 1} of {options.trials}{warning}", file=sys.stderr)
        if sys.stdin.isatty():
            input("press Enter to start")

    env = make_env(options.environment, arguments)
    try:
        given = {name: getattr(options, name) for name in ("instance", "day", "trials", "policy")}
        data = record(env, options.out, options.label, split=split, ready=announce_trial, **given)
    finally:
        env.close()
    for episode in data[-options.trials :]:
        gaps = [f"{name} {(~each.valid[1:]).mean():.0%}" for name, each in episode.items() if not each.valid[1:].all()]
        lateness = f"{episode.meta['late_steps']} of {episode.meta['steps']} steps late"
        print(f"episode {episode.meta['episode']}: {lateness}; invalid: {', '.join(gaps) or 'none'}")
    print(f"{options.out} holds {len(data)} episodes")
