"""Measure how the scripted agents do on each engine, and write the tables into the docs."""

from argparse import ArgumentParser, Namespace
from functools import partial
from itertools import cycle, islice, product

import gymnasium as gym
import numpy as np

from polysense.assets.objects.nao.nao_set import NAO_SET
from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.processes import count_cores
from polysense.experiments.jobs import run_all
from polysense.experiments.shapes.recordings import read_series, summarise_handling
from validation import recordings
from validation.episodes import play
from validation.figures import ENGINES, Figures, Place, format_table, run_measurements

# The first of consecutive seeds, which no agent was tuned on.
GENERAL_SEED = 5000
PAPER_SEED = 70_000

# By the row's label: the environment, its streams, and how many episodes.
GENERAL_TASKS = {
    "`TouchSmell-v0`": ("polysense/TouchSmell-v0", ["touch", "joints"], 200),
    "`OdorSearch-v0`": ("polysense/OdorSearch-v0", None, 100),
    "`OdorSearch-v0` with `smell` off": ("polysense/OdorSearch-v0", ["wind", "joints"], 100),
    "The Panda with the generic agent": ("examples.panda:Panda-v0", ["skin"], 50),
}
HANDLING_DURATION = 300  # s, as each of the paper's series
RUNS_PER_NAO_OBJECT = 12


def _count_successes(name: str, engine: str, streams: list[str] | None, episodes: int) -> int:
    env = gym.make(name, engine=engine, streams=streams)
    seeds = range(GENERAL_SEED, GENERAL_SEED + episodes)
    return sum(bool(play(env, seed).infos[-1]["is_success"]) for seed in seeds)


def measure_general_agents(options: Namespace) -> Figures:
    """Count the successes of the agents that belong to no paper's page.

    Args:
        options: With `quick`, each has one episode.

    Returns:
        The table.
    """
    counts = {label: 1 if options.quick else episodes for label, (_, _, episodes) in GENERAL_TASKS.items()}
    jobs = {
        (label, engine): partial(_count_successes, name, engine, streams, counts[label])
        for label, (name, streams, _) in GENERAL_TASKS.items()
        for engine in ENGINES
    }
    successes = run_all("Scripted agents", jobs, count_cores())
    rows = [[label, count, *(successes[label, engine] for engine in ENGINES)] for label, count in counts.items()]
    header = ["Rig", "Episodes", *(f"Successes on {title}" for title in ENGINES.values())]
    return {Place("docs/validation.md", "agents"): format_table(header, rows)}


def _handle_shape(engine: str, shape: str, duration: float) -> tuple[np.ndarray, bool]:
    """The (steps, 24) pads of one series, and whether the shape was held throughout."""
    streams = ["pads", "orientation", "joints"]
    env = gym.make("polysense/ShapeHandling-v0", engine=engine, streams=streams, duration=duration)
    rollout = play(env, PAPER_SEED + PAPER_SHAPES.index(shape), object=shape)
    return rollout.observations["pads"], rollout.infos[-1]["is_success"]


def _format_handling(pads: list[np.ndarray]) -> list[str]:
    touched_at_once, changes_per_second, mean_touch = summarise_handling(pads)
    return [f"{touched_at_once:.2f}", f"{changes_per_second:.1f}", f"{mean_touch:.2f}"]


def measure_handler(options: Namespace) -> Figures:
    """Compare the statistics of the handler's touches with the person's.

    Args:
        options: With `quick`, a series lasts 5 s.

    Returns:
        The table.
    """
    series = read_series(recordings.find_path("shape-pads"))
    rows = [["The person (real)", *_format_handling([pads for shapes in series.values() for pads in shapes]), ""]]
    duration = 5 if options.quick else HANDLING_DURATION
    jobs = {key: partial(_handle_shape, *key, duration) for key in product(ENGINES, PAPER_SHAPES)}
    runs = run_all("Handling", jobs, count_cores())
    for engine, title in ENGINES.items():
        pads, held = zip(*(runs[engine, shape] for shape in PAPER_SHAPES), strict=True)
        rows.append([title, *_format_handling(list(pads)), len(held) - sum(held) or "none"])
    header = ["Pooled over five minutes of each shape", "Pads at once", "Changes a second", "Mean touch, s", "Dropped"]
    return {Place("docs/shapes.md", "handler"): format_table(header, rows)}


def _count_explorations(engine: str, variant: str, runs: int) -> int:
    env = gym.make("polysense/NaoExplore-v0", engine=engine, variant=variant, streams=["joints"])
    names = islice(cycle(NAO_SET), runs)
    return sum(
        bool(play(env, seed, object=name).infos[-1]["is_success"]) for seed, name in enumerate(names, PAPER_SEED)
    )


def measure_explorer(options: Namespace) -> Figures:
    """Count the NAO's successful explorations.

    Args:
        options: With `quick`, each cell has one run.

    Returns:
        The table.
    """
    runs = 1 if options.quick else RUNS_PER_NAO_OBJECT * len(NAO_SET)
    variants = ("controlled", "uncontrolled")
    jobs = {key: partial(_count_explorations, *key, runs) for key in product(ENGINES, variants)}
    successes = run_all("Exploring", jobs, count_cores())
    rows = [[variant.capitalize(), *(successes[engine, variant] for engine in ENGINES)] for variant in variants]
    return {Place("docs/nao.md", "explorer"): format_table([f"Successes in {runs}", *ENGINES.values()], rows)}


MEASUREMENTS = {"general": measure_general_agents, "handler": measure_handler, "explorer": measure_explorer}

if __name__ == "__main__":
    run_measurements(ArgumentParser(prog="python -m validation.agents", description=__doc__), MEASUREMENTS)
