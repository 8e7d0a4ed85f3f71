"""The table in `docs/learning.md`: `python -m validation.learning`. Each run trains on one core, on MuJoCo."""

import tempfile

import numpy as np

from polysense.core.processes import count_cores, map_in_parallel
from polysense.learning import RandomAgent, evaluate, train

SEEDS, EPISODES, TEST_SEED = 3, 12, 5
# The environment, its settings, and the decisions to train for.
TASKS = [
    ("ShapeHandling-v0", {"streams": ["pads", "orientation", "joints"]}, 50_000),
    ("TouchSmell-v0", {"streams": ["touch", "smell", "sound", "joints"]}, 70_000),
    ("OdorSearch-v0", {}, 100_000),
]


def row(case):
    (name, settings, decisions), who = case
    policy, took = RandomAgent if who == "random" else None, ""
    if who not in ("random", "scripted"):
        length = {"decisions": 1} if who == "one update" else {"decisions": decisions, "seed": who}
        with tempfile.TemporaryDirectory() as folder:
            policy = train(name, folder, film=False, **length, **settings)
        took = f", {policy.header['seconds']:.0f} s"
    text = f"{name}, {who}{took}:"
    for engine in ("mujoco", "pybullet"):
        rows = evaluate(name, policy, EPISODES, seed=TEST_SEED, engine=engine, **settings).to_pydict()
        mean, error = np.mean(rows["return"]), np.std(rows["return"], ddof=1) / EPISODES**0.5
        text += f" {engine} {mean:.3g} ± {error:.2g}, {sum(rows['success'])} of {EPISODES};"
    return text


if __name__ == "__main__":
    everyone = [*range(SEEDS), "random", "one update", "scripted"]
    cases = [(task, who) for task in TASKS for who in everyone]
    for _, text in map_in_parallel(row, cases, count_cores()):
        print(text, flush=True)
