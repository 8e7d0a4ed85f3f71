"""Comparisons between the physics engines, which run only on those that are installed."""

from collections.abc import Iterable

from polysense.sim.physics.engines import installed_engines
from polysense.viewer.reports.report import Report

ENGINE_TITLES = {"mujoco": "MuJoCo", "pybullet": "PyBullet"}


def is_installed(engine: str) -> bool:
    """Find out whether an experiment can run on an engine.

    Args:
        engine: One of `ENGINE_TITLES`.

    Returns:
        Whether its library is installed.
    """
    return engine in installed_engines()


def report_missing_engines(report: Report, engines: Iterable[str], experiment: str) -> None:
    """Say in the report which comparisons were left out because their engine is not installed.

    Args:
        report: The report to add to.
        engines: The engines that the experiment was planned on.
        experiment: What was to be run, as a plural noun.
    """
    for engine in dict.fromkeys(engines):
        if not is_installed(engine):
            title = ENGINE_TITLES[engine]
            report.add_text(f"{title} is not installed, so the {experiment} on {title} were left out.")
