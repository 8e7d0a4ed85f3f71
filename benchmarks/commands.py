"""Wall times of whole processes, with warm caches."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.environments import ENGINES, OTHERS
from benchmarks.timing import once

FIRST_STEP = """
import sys, gymnasium, polysense
env = gymnasium.make("polysense/" + sys.argv[1], engine=sys.argv[2])
env.reset(seed=0)
env.step(0 * env.action_space.sample())
"""
USUAL = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def seconds(*arguments: str, folder: str | None = None) -> float:
    return once(lambda: subprocess.run(arguments, check=True, capture_output=True, cwd=folder, env=USUAL))


def polysense(command: str, folder: str | None = None) -> float:
    return seconds(str(Path(sys.executable).with_name("polysense")), *command.split(), folder=folder)


def starts() -> Iterator[tuple[str, ...]]:
    """With every default stream, and the interpreter's own start and exit."""
    for name in ("TouchSmell-v0", *OTHERS):
        times = ([seconds(sys.executable, "-c", FIRST_STEP, name, engine) for _ in range(4)] for engine in ENGINES)
        yield f"`{name}`", *(f"{statistics.median(each[1:]):.1f} s" for each in times)


def workers() -> Iterator[tuple[str, ...]]:
    for engine, episodes in (("pybullet", 11), ("pybullet", 110), ("mujoco", 220)):
        times = []
        for count in (1, 2):
            with tempfile.TemporaryDirectory() as folder:
                flags = f"--engine {engine} --episodes {episodes} --workers {count}"
                times.append(polysense(f"generate TouchSmell-v0 {flags} --out data", folder))
        yield f"{episodes} episodes, {engine}", *(f"{each:.1f} s" for each in times), f"{times[0] / times[1]:.2f}x"


def _write_trials(folder: Path, count: int) -> None:
    """Made-up trials of six gas sensors: a minute at 10 Hz, with one pulse."""
    rng, times = np.random.default_rng(0), np.arange(600) / 10
    pulse = (1 - np.exp(-(times - 15).clip(0, 15) / 4)) * np.exp(-(times - 30).clip(0) / 20)
    for i in range(count):
        (home := folder / ("orange", "mug")[i % 2]).mkdir(parents=True, exist_ok=True)
        ohms = 1e5 * (1 - pulse[:, None] * rng.uniform(0.2, 0.6, 6) + rng.normal(0, 0.002, (600, 6)))
        np.savetxt(home / f"{i}.csv", np.c_[times, ohms], "%.2f", ",", header="time,a,b,c,d,e,f", comments="")


def others() -> Iterator[tuple[str, ...]]:
    yield "`--help`", f"{statistics.median(polysense('--help') for _ in range(5)):.2f} s", ""
    with tempfile.TemporaryDirectory() as folder:
        for command in ("doctor", "demo", "export lat05"):
            yield f"`{command}`", f"{polysense(command, folder):.1f} s", ""
    commands = {
        "`generate`, 2 episodes": "generate TouchSmell-v0 --engine mujoco --episodes {episodes} --workers 1 --out data",
        "`view` of one": "view data",
        "`view --all`": "view data --all",
        **{
            f"`export --format {each}`": f"export data --format {each} --out {each}-v0"
            for each in ("minari", "webdataset", "mcap", "plain")
        },
        "`import`, 12 trials of a minute": "import trials --stream smell --baseline 10 --out real",
        "`calibrate` on them": "calibrate real --stream smell --pulses --out lab.json",
        "`validate` against them": "validate simulated real --out gap",
    }
    columns = []
    with tempfile.TemporaryDirectory() as home:
        polysense("generate TouchSmell-v0 --engine mujoco --streams smell --duration 60 --episodes 12 --out s", home)
        for scale in (1, 10):
            _write_trials((folder := Path(home) / str(scale)) / "trials", 12 * scale)
            shutil.copytree(Path(home) / "s", folder / "simulated")
            columns.append([polysense(each.format(episodes=2 * scale), str(folder)) for each in commands.values()])
    for name, *times in zip(commands, *columns, strict=True):
        yield name, *(f"{each:.1f} s" for each in times)
