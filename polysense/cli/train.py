"""Train a policy with PPO, and save it with its learning curve and a video. Run it again to resume."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polysense.cli import environment
from polysense.core.errors import check_range

EXAMPLE = "polysense train TouchSmell-v0 --minutes 5 --out grasper"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments.

    Args:
        parser: The subcommand's parser.
    """
    parser.add_argument("environment", help="such as TouchSmell-v0; here it has no cameras by default")
    parser.add_argument("--out", type=Path, metavar="DIR", help="its folder (default: ENVIRONMENT-policy)")
    parser.add_argument("--minutes", type=float, default=10, help="to learn for, this time (default: 10)")
    parser.add_argument("--seed", type=int, default=0, help="seeds the training (default: 0)")
    parser.add_argument("--workers", type=int, default=1, help="processes that simulate (default: 1)")
    parser.add_argument(
        "--identify", action="store_true", help="learn to classify the object, in place of the rig's task"
    )
    parser.add_argument("--episodes", type=int, default=10, help="on which to test it afterwards (default: 10)")
    environment.add_arguments(parser)


def run(options: Namespace) -> None:
    """Train the policy, and then evaluate it beside a random one on the test split.

    Args:
        options: The parsed arguments.
    """
    import numpy as np

    from polysense.learning import RandomAgent, evaluate, train

    check_range("--episodes", options.episodes, 1)
    name = options.environment
    short_name = name.replace(":", "/").rpartition("/")[2]
    out = options.out or Path(f"{short_name}-policy")
    arguments = {"seed": options.seed, "identify": options.identify, **environment.arguments_of(options)}
    policy = train(name, out, options.minutes, workers=options.workers, progress=True, **arguments)
    print(f"{out} holds the policy after {policy.header['decisions']:,} decisions, its learning curve and a video")

    test_arguments = {**arguments, "split": "test", "streams": policy.header["streams"]}
    for title, agent in (("learned", policy.agent()), ("random", RandomAgent)):
        results = evaluate(name, agent, options.episodes, **test_arguments).to_pydict()
        mean_return = np.mean(results["return"])
        successes = sum(results["success"])
        print(f"{title}: a mean return of {mean_return:.3g}; {successes} of {options.episodes} succeeded")
