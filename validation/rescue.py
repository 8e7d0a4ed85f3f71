"""Measure the rescuer's rates, and write them into docs/star-nose.md and the README."""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial

from polysense.core.processes import count_cores
from polysense.experiments.jobs import run_all
from polysense.experiments.star_nose.rescues import SETTINGS, Rescue, run_rescue, summarise_rescues
from validation.figures import Figures, Place, format_table, run_measurements

SEED = 7  # of scenes that the rescuer was not tuned on
SCENES = 50
ABLATION_SCENES = 30  # where a sense is off, or the actions are random


def _log_details(name: str, runs: list[Rescue]) -> None:
    """Print every metric and each failure, which the table has no room for."""
    metrics = "; ".join(f"{metric} {estimate}" for metric, estimate in summarise_rescues(runs).items())
    print(f"{name}: {metrics}", file=sys.stderr)
    if SETTINGS[name].random:
        return
    for scene, run in enumerate(runs):
        if not run.info["is_success"]:
            ending = ", ".join(f"{key} {run.info[key]:.3g}" for key in ("time", "report", "harmed", "burial"))
            print(f"  scene {scene} failed: {ending}", file=sys.stderr)


def _format_row(name: str, runs: list[Rescue]) -> list[object]:
    summary = summarise_rescues(runs)
    success = summary["success, %"]
    false_all_clears = harmed = ""
    if SETTINGS[name].person:
        false_all_clears = sum(run.info["report"] < 0 for run in runs)
        harmed = sum(bool(run.info["harmed"]) for run in runs)
    rate = f"{success.value:.0f} ({success.low:.0f} to {success.high:.0f})"
    return [name, len(runs), rate, false_all_clears, harmed, f"{summary['seconds'].value:.0f}"]


def measure_rescues(options: Namespace) -> Figures:
    """Run the rescuer in each setting, on the same scenes.

    Args:
        options: With `quick`, there are two settings of one scene each.

    Returns:
        The table, and the README's sentence.
    """
    runs = {}
    for name in ["MuJoCo", "MuJoCo, nobody there"] if options.quick else SETTINGS:
        setting = SETTINGS[name]
        count = ABLATION_SCENES if setting.without or setting.random else SCENES
        jobs = {scene: partial(run_rescue, setting, SEED, scene) for scene in range(1 if options.quick else count)}
        runs[name] = list(run_all(name, jobs, count_cores()).values())
        _log_details(name, runs[name])

    header = ["Setting", "Scenes", "Success, % (95% interval)", "False all-clears", "Harmed", "Seconds"]
    table = format_table(header, [_format_row(name, setting_runs) for name, setting_runs in runs.items()])
    summary = summarise_rescues(runs["MuJoCo"])
    pieces = f"There were {summary['pieces on the person'].value:.1f} pieces on the person on average."
    headline = f"- In simulation, the rescuer frees the person in {summary['success, %'].value:.0f}% of unseen piles."
    return {Place("docs/star-nose.md", "rescues"): f"{table}\n\n{pieces}", Place("README.md", "rescues"): headline}


if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m validation.rescue", description=__doc__)
    run_measurements(parser, {"rescues": measure_rescues})
