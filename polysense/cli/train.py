"""Train a policy with PPO, and save it with its curve and a film. Run it again to go on."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from polysense.cli import environment
from polysense.core.errors import check_range

EXAMPLE = "polysense train TouchSmell-v0 --minutes 5 --out grasper"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("environment", help="such as TouchSmell-v0; here it is on MuJoCo, with no cameras, by default")
    parser.add_argument("--out", type=Path, metavar="DIR", help="its folder (default: ENVIRONMENT-policy)")
    parser.add_argument("--minutes", type=float, default=10, help="to learn for, this time (default: 10)")
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    parser.add_argument("--workers", type=int, default=1, help="processes that simulate (default: 1)")
    parser.add_argument("--identify", action="store_true", help="learn to name the object, in place of the rig's task")
    parser.add_argument("--episodes", type=int, default=10, help="on which to test it afterwards (default: 10)")
    environment.add_arguments(parser)


def run(options: Namespace) -> None:
    import numpy as np

    from polysense.learning import RandomAgent, evaluate, train

    check_range("--episodes", options.episodes, 1)
    name, given = options.environment, {"engine": "mujoco", **environment.arguments_of(options)}
    out = options.out or Path(f"{name.replace(':', '/').rpartition('/')[2]}-policy")
    how = {"seed": options.seed, "identify": options.identify}
    policy = train(name, out, options.minutes, workers=options.workers, progress=True, **how, **given)
    print(f"{out} holds the policy after {policy.header['decisions']:,} decisions, its curve and a film")
    given |= {"split": "test", "streams": policy.header["streams"]}
    for title, agent in (("learned", policy.agent()), ("random", RandomAgent)):
        rows = evaluate(name, agent, options.episodes, **how, **given).to_pydict()
        print(
            f"{title}: a mean return of {np.mean(rows['return']):.3g}; {sum(rows['success'])} of {options.episodes} "
            "succeeded"
        )
