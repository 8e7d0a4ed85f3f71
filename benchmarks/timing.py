"""Timing rivals fairly on a noisy machine."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from validation.figures import describe_machine, format_table


def race(rivals: Mapping[str, Callable[[], object]], rounds: int = 7, seconds: float = 0.2) -> dict[str, float]:
    """Time several functions. They take turns, so that a busy spell slows them all alike.

    Args:
        rivals: Functions without arguments, by name. Each is called once before it is timed.
        rounds: How many turns each has.
        seconds: How long a turn lasts, at least.

    Returns:
        The median seconds for one call, by name.
    """
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for work in rivals.values():
        work()
    for _ in range(rounds):
        for name, work in rivals.items():
            calls = 0
            start = time.perf_counter()
            while (elapsed := time.perf_counter() - start) < seconds:
                work()
                calls += 1
            times[name].append(elapsed / calls)
    return {name: statistics.median(turns) for name, turns in times.items()}


def time_once(work: Callable[[], object]) -> float:
    """Time work that is too long to repeat, or that leaves something cached.

    Args:
        work: A function without arguments.

    Returns:
        Seconds of wall time.
    """
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def format_timings(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table, and under it the machine that it was timed on.

    Args:
        header: The columns' headings.
        rows: Each row's cells.
    """
    return f"{format_table(header, rows)}\n\n{describe_machine()}"
