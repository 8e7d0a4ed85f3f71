"""Fill a dataset with scripted episodes. Run it again to go on after a stop, or to add more."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polysense.cli import environment

EXAMPLE = "polysense generate TouchSmell-v0 --object banana.obj --material fruit --episodes 20 --out bananas"
EPISODES_FOR_A_WORKER = 15  # fewer do not repay its start


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("environment", help="such as TouchSmell-v0, or module:Id for your own")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the dataset's folder")
    parser.add_argument("--episodes", type=int, default=10, help="how many it should hold (default: 10)")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same data (default: 0)")
    parser.add_argument("--workers", type=int, help="processes (default: one a core, for all but small jobs)")
    parser.add_argument("--policy", metavar="MODULE:NAME", help="your function or agent class, to act instead")
    environment.add_arguments(parser)


def run(options: Namespace) -> None:
    from polysense.generation import generate
    from polysense.processes import cores

    arguments, workers = environment.arguments_of(options), options.workers
    if workers is None:
        workers = max(1, min(cores(), options.episodes // EPISODES_FOR_A_WORKER))
    data = generate(
        options.environment,
        options.out,
        options.episodes,
        seed=options.seed,
        workers=workers,
        policy=options.policy,
        progress=True,
        **arguments,
    )
    successes = sum(data.table["success"].to_pylist())
    print(f"{options.out} holds {len(data)} episodes; the task succeeded in {successes}")
