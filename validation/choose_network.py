"""Choose the pad network's settings with no look at a held-out series, and print them.

For each real series, every candidate is trained on two of the other three and scored on the third, all three ways.
It takes about a quarter of an hour.
"""

from argparse import ArgumentParser
from functools import partial
from itertools import combinations

import numpy as np

from polysense.core.processes import count_cores
from polysense.experiments.jobs import run_all
from polysense.experiments.shapes.recordings import SERIES, read_series
from polysense.experiments.shapes.touch import fit_without_series, score_windows
from polysense.recognition import PadNetwork
from validation import recordings

WINDOWS = (160, 320)  # samples: 4 and 8 s
_BRIEF = {"steps": 1000, "window": 64, "layers": 5, "faults": 0.02}
_LONGER = {"steps": 3000, "window": 32, "layers": 4, "faults": 0.02}
CANDIDATES = [
    _BRIEF,
    _BRIEF | {"faults": 0.0},
    _BRIEF | {"faults": 0.08},
    _BRIEF | {"window": 32, "layers": 4},
    _BRIEF | {"window": 16, "layers": 3, "stretch": 0.5},
    _BRIEF | {"window": 128, "layers": 6},
    _LONGER,
    _LONGER | {"faults": 0.05},
    _LONGER | {"decay": 1.0},
    _LONGER | {"stretch": 0.1},
    {"faults": 0.02, "stretch": 0.15, "decay": 0.03},
    {},  # the defaults
]


def _score_candidate(settings: dict, training: tuple[int, int]) -> dict[int, float]:
    """Train on two series. Returns, for each of the other two as the unseen one, the accuracy on the one left."""
    series = read_series(recordings.find_path("shape-pads"))
    model = fit_without_series(PadNetwork(**settings), {number: series[number] for number in training}, None)

    def score(number: int) -> float:
        return np.mean([correct.mean() for size in WINDOWS for correct in score_windows(model, series[number], size)])

    first, second = (number for number in SERIES if number not in training)
    return {first: score(second), second: score(first)}


def main() -> None:
    """Run the command."""
    parser = ArgumentParser(prog="python -m validation.choose_network", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="try two barely trained networks, to see that it runs")
    candidates = [{"steps": 2}, {"steps": 4}] if parser.parse_args().quick else CANDIDATES
    jobs = {
        (position, training): partial(_score_candidate, settings, training)
        for position, settings in enumerate(candidates)
        for training in combinations(SERIES, 2)
    }
    totals = {number: np.zeros(len(candidates)) for number in SERIES}
    for (position, _), scores in run_all("Training", jobs, count_cores()).items():
        for unseen, accuracy in scores.items():
            totals[unseen][position] += accuracy
    for unseen, total in totals.items():
        print(f"without series {unseen}: {PadNetwork(**candidates[total.argmax()])}")


if __name__ == "__main__":
    main()
