"""Wall times of whole processes, with warm caches."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np

from benchmarks.environments import HAND, OTHER_EPISODES
from benchmarks.timing import format_timings, time_once
from validation.figures import ENGINES, Figures, Place, format_verdict

# The targets.
MAX_STARTUP_TIME = 2  # s from the interpreter's start to its exit, after one step
MAX_HELP_TIME = 0.3  # s
MIN_TWO_WORKER_SPEEDUP = 1.8

FIRST_STEP = """
import sys, gymnasium, polysense
env = gymnasium.make("polysense/" + sys.argv[1], engine=sys.argv[2])
env.reset(seed=0)
env.step(0 * env.action_space.sample())
"""
WORKER_JOBS = (("mujoco", 220), ("pybullet", 110), ("pybullet", 11))  # engines and episodes
# They run in this order in one folder, since later ones read what earlier ones wrote.
SCALED_COMMANDS = {
    "`generate`, 2 episodes": f"generate {HAND} --episodes {{episodes}} --workers 1 --out data",
    "`view` of one": "view data",
    "`view --all`": "view data --all",
    **{
        f"`export --format {name}`": f"export data --format {name} --out {name}-v0"
        for name in ("minari", "webdataset", "mcap", "plain")
    },
    "`import`, 12 trials of a minute": "import trials --stream smell --baseline 10 --out real",
    "`calibrate` on those trials": "calibrate real --stream smell --pulses --out lab.json",
    "`validate` against those trials": "validate simulated real --out gap",
}


def _time_process(*arguments: str, folder: str | Path | None = None) -> float:
    """Seconds for a process, which may cache its bytecode as a user's does."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

    def run() -> None:
        process = subprocess.run(arguments, capture_output=True, text=True, cwd=folder, env=variables)
        if process.returncode:
            raise SystemExit(f"{' '.join(arguments)} failed:\n{process.stderr}")

    return time_once(run)


def _time_command(command: str, folder: str | Path | None = None) -> float:
    """Seconds for a subcommand of `polysense`."""
    return _time_process(str(Path(sys.executable).with_name("polysense")), *command.split(), folder=folder)


def time_startup(options: Namespace) -> Figures:
    """Time `--help`, and a process that takes one step of each environment with every default stream.

    Args:
        options: With `quick`, only the hand is timed.

    Returns:
        The table.
    """
    rows = []
    for name in [HAND] if options.quick else [HAND, *OTHER_EPISODES]:
        medians = []
        for engine in ENGINES:
            times = [_time_process(sys.executable, "-c", FIRST_STEP, name, engine) for _ in range(4)]
            medians.append(statistics.median(times[1:]))  # the first warms the caches
        cells = [f"{seconds:.1f} s" for seconds in medians]
        rows.append([f"`{name}`", *cells, format_verdict(max(medians) <= MAX_STARTUP_TIME)])
    table = format_timings(["Import to first step", *ENGINES.values(), f"Target: {MAX_STARTUP_TIME} s"], rows)
    help_time = statistics.median(_time_command("--help") for _ in range(5))
    verdict = format_verdict(help_time <= MAX_HELP_TIME)
    sentence = f"`polysense --help` takes {help_time:.2f} s. Target of {MAX_HELP_TIME} s: {verdict}."
    return {Place("docs/speed.md", "start"): f"{table}\n{sentence}"}


def time_workers(options: Namespace) -> Figures:
    """Time `polysense generate` with one worker and with two.

    Args:
        options: With `quick`, there is one job of two episodes.

    Returns:
        The table.
    """
    rows = []
    for engine, episodes in [("mujoco", 2)] if options.quick else WORKER_JOBS:
        times = []
        for workers in (1, 2):
            command = f"generate {HAND} --engine {engine} --episodes {episodes} --workers {workers} --out data"
            with tempfile.TemporaryDirectory() as folder:
                times.append(_time_command(command, folder))
        speedup = times[0] / times[1]
        cells = [f"{seconds:.1f} s" for seconds in times]
        verdict = format_verdict(speedup >= MIN_TWO_WORKER_SPEEDUP)
        rows.append([f"{episodes} episodes, {ENGINES[engine]}", *cells, f"{speedup:.2f}x", verdict])
    header = [f"`generate {HAND}`", "One worker", "Two", "Ratio", f"Target: {MIN_TWO_WORKER_SPEEDUP}x"]
    return {Place("docs/speed.md", "workers"): format_timings(header, rows)}


def _write_gas_trials(folder: Path, count: int) -> None:
    """Write made-up trials of six gas sensors: a minute at 10 Hz, with an exposure from 15 to 30 s."""
    rng = np.random.default_rng(0)
    times = np.arange(600) / 10
    rise = 1 - np.exp(-(times - 15).clip(0, 15) / 4)
    recovery = np.exp(-(times - 30).clip(0) / 20)
    for number in range(count):
        responses = np.outer(rise * recovery, rng.uniform(0.2, 0.6, 6))
        ohms = 1e5 * (1 - responses + rng.normal(0, 0.002, responses.shape))
        path = folder / ("orange", "mug")[number % 2] / f"{number}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, np.column_stack([times, ohms]), "%.2f", ",", header="time,a,b,c,d,e,f", comments="")


def time_commands(options: Namespace) -> Figures:
    """Time the other commands, on a small input and on one ten times as large.

    Args:
        options: With `quick`, the larger input is left out.

    Returns:
        The table.
    """
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        rows = [[f"`{each}`", f"{_time_command(each, home):.1f} s", ""] for each in ("doctor", "demo", "export lat05")]
        _time_command(f"generate {HAND} --streams smell --duration 60 --episodes 12 --out simulated", home)
        cells = {label: ["", ""] for label in SCALED_COMMANDS}
        for column, scale in enumerate((1,) if options.quick else (1, 10)):
            folder = home / str(scale)
            _write_gas_trials(folder / "trials", 12 * scale)
            shutil.copytree(home / "simulated", folder / "simulated")
            for label, command in SCALED_COMMANDS.items():
                cells[label][column] = f"{_time_command(command.format(episodes=2 * scale), folder):.1f} s"
    rows += [[label, *times] for label, times in cells.items()]
    return {Place("docs/speed.md", "commands"): format_timings(["Command", "Small", "Ten times as large"], rows)}
