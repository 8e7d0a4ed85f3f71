"""Timing rivals fairly on a noisy machine."""

import statistics
import time
from collections.abc import Callable, Mapping


def race(rivals: Mapping[str, Callable[[], object]], rounds: int = 7, seconds: float = 0.2) -> dict[str, float]:
    """Median seconds for a call of each. They take turns, so that a busy spell slows them all alike."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for work in rivals.values():
        work()
    for _ in range(rounds):
        for name, work in rivals.items():
            start, calls = time.perf_counter(), 0
            while (spent := time.perf_counter() - start) < seconds:
                work()
                calls += 1
            times[name].append(spent / calls)
    return {name: statistics.median(each) for name, each in times.items()}


def once(work: Callable[[], object]) -> float:
    """Seconds, for work that is too long to repeat, or that leaves something cached."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
