"""Fill a dataset with scripted episodes. Run it again to go on after a stop, or to add more."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from polysense.cli import environment
from polysense.core.errors import InputError

EXAMPLE = "polysense generate TouchSmell-v0 --object banana.obj --material fruit --episodes 20 --out bananas"
EPISODES_FOR_A_WORKER = 15  # fewer do not repay its start


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("environment", help="such as TouchSmell-v0, or module:Id for your own")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the dataset's folder")
    parser.add_argument("--episodes", type=int, default=10, help="how many it should hold (default: 10)")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same data (default: 0)")
    parser.add_argument("--workers", type=int, help="processes (default: one a core, for all but small jobs)")
    parser.add_argument("--policy", metavar="MODULE:NAME", help="your function, agent class or trained folder, to act")
    parser.add_argument("--shard", metavar="I/N", help="do part I of N, counted from 0, as in a job array")
    parser.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster")
    environment.add_arguments(parser)


def run(options: Namespace) -> None:
    from polysense.core.processes import count_cores
    from polysense.datasets.generation import generate

    arguments, workers = environment.arguments_of(options), options.workers
    shard = re.fullmatch(r"\s*(\d+)\s*/\s*([1-9]\d*)\s*", options.shard or "")
    if options.shard is not None and not shard:
        raise InputError(f"--shard must be like 0/8, not {options.shard!r}")
    if workers is None:
        workers = max(1, min(count_cores(), options.episodes // EPISODES_FOR_A_WORKER))
    data = generate(
        options.environment,
        options.out,
        options.episodes,
        seed=options.seed,
        workers=workers,
        policy=options.policy,
        shard=shard and (int(shard[1]), int(shard[2])),
        ray=options.ray,
        progress=True,
        **arguments,
    )
    successes = sum(data.table["success"].to_pylist()) if len(data) else 0
    print(
        f"{options.out / data.folder.name if shard else options.out} holds {len(data)} episodes; the task succeeded "
        f"in {successes}"
    )
