"""Train policies on MuJoCo, test them on each engine, and write the returns into docs/learning.md and the README."""

import sys
import tempfile
from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from polysense.core.processes import count_cores
from polysense.experiments.jobs import run_all
from polysense.learning import RandomAgent, evaluate, train
from validation.figures import ENGINES, Figures, Place, format_table, run_measurements

TEST_EPISODES = 12
TEST_SEED = 5
LEARNED = {f"Learned, seed {seed}": seed for seed in range(3)}
POLICIES = ("Random", "One update", *LEARNED, "Scripted")


class Task(NamedTuple):
    """A column of the table.

    Attributes:
        name: The environment's.
        settings: Its arguments.
        decisions: How long a policy trains.
        decimals: Of its returns, as shown.
    """

    name: str
    settings: dict[str, Any]
    decisions: int
    decimals: int


class Outcome(NamedTuple):
    """How one policy did on one task.

    Attributes:
        returns: By engine, each test episode's return.
        training_time: Seconds on one core, or 0 for a policy that is not trained.
    """

    returns: dict[str, np.ndarray]
    training_time: float


TASKS = (
    Task("TouchSmell-v0", {"streams": ["touch", "smell", "sound", "joints"]}, 70_000, 0),
    Task("ShapeHandling-v0", {"streams": ["pads", "orientation", "joints"]}, 50_000, 1),
    Task("OdorSearch-v0", {}, 100_000, 1),
)


def _train_and_test(task: Task, label: str, episodes: int) -> Outcome:
    training_time = 0.0
    if label == "Random":
        policy = RandomAgent
    elif label == "Scripted":
        policy = None
    else:
        length = {"decisions": task.decisions, "seed": LEARNED[label]} if label in LEARNED else {"decisions": 1}
        with tempfile.TemporaryDirectory() as folder:
            policy = train(task.name, folder, film=False, **length, **task.settings)
        training_time = policy.header["seconds"]

    returns = {}
    for engine in ENGINES:
        rows = evaluate(task.name, policy, episodes, seed=TEST_SEED, engine=engine, **task.settings).to_pydict()
        returns[engine] = np.array(rows["return"])
        print(f"{task.name}, {label}, {engine}: {sum(rows['success'])} of {episodes} succeeded", file=sys.stderr)
    return Outcome(returns, training_time)


def _format_mean(returns: np.ndarray, decimals: int) -> str:
    """The mean and its standard error, which keeps one digit however small it is."""
    error = returns.std(ddof=1) / np.sqrt(len(returns))
    shown_error = f"{error:.{decimals}f}" if error >= 10**-decimals else f"{error:.1g}"
    return f"{returns.mean():.{decimals}f} ± {shown_error}"


def measure_returns(options: Namespace) -> Figures:
    """Train and test every policy on every task.

    Args:
        options: With `quick`, the last task's policies train for one update and are tested on two episodes.

    Returns:
        The table, and the README's sentence.
    """
    tasks = [TASKS[-1]._replace(decisions=1)] if options.quick else TASKS
    episodes = 2 if options.quick else TEST_EPISODES
    jobs = {(task.name, label): partial(_train_and_test, task, label, episodes) for task in tasks for label in POLICIES}
    outcomes = run_all("Training and testing", jobs, count_cores())

    def format_row(label: str, engine: str) -> list[str]:
        cells = [_format_mean(outcomes[task.name, label].returns[engine], task.decimals) for task in tasks]
        return [label, ENGINES[engine], *cells]

    def list_learned_means(task: Task, engine: str) -> list[float]:
        return [outcomes[task.name, label].returns[engine].mean() for label in LEARNED]

    def beats_random(task: Task) -> bool:
        random = outcomes[task.name, "Random"].returns
        return all(min(list_learned_means(task, engine)) > random[engine].mean() for engine in ENGINES)

    transferred = [
        ", ".join(f"{mean:.{task.decimals}f}" for mean in list_learned_means(task, "pybullet")) for task in tasks
    ]
    rows = [
        *(format_row(label, "mujoco") for label in POLICIES),
        format_row("Random", "pybullet"),
        ["Learned, the three seeds", "PyBullet", *transferred],
        format_row("Scripted", "pybullet"),
    ]
    table = format_table(["Policy", "Tested on", *(f"`{task.name}`" for task in tasks)], rows)
    times = [outcomes[task.name, label].training_time for task in tasks for label in LEARNED]
    training = f"Each learned policy trained on MuJoCo, on one core, for {min(times):.0f} to {max(times):.0f} s."
    headline = (
        f"- At most {max(times):.0f} s of `polysense train` on one core beat a random policy on "
        f"{sum(map(beats_random, tasks))} of {len(tasks)} simulated rigs, on either engine."
    )
    return {Place("docs/learning.md", "returns"): f"{table}\n\n{training}", Place("README.md", "learning"): headline}


if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m validation.learning", description=__doc__)
    run_measurements(parser, {"returns": measure_returns})
