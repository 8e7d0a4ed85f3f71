"""Choose the pad network's settings with no look at a held-out series: `python -m validation.choose_network`.

For each real series, every candidate is trained on two of the other three and scored on the third, all three ways.
It takes about a quarter of an hour.
"""

from itertools import combinations, product

import numpy as np

from polysense.core.processes import count_cores, map_in_parallel
from polysense.experiments.shapes.recordings import SERIES, read_series
from polysense.experiments.shapes.touch import fit_without_series, score_windows
from polysense.recognition import PadNetwork
from validation import recordings

_BRIEF = {"steps": 1000, "window": 64, "layers": 5, "faults": 0.02}
_LONGER = {"steps": 3000, "window": 32, "layers": 4, "faults": 0.02}
CANDIDATES = [
    *(_BRIEF | each for each in ({}, {"faults": 0.0}, {"faults": 0.08}, {"window": 32, "layers": 4})),
    *(_BRIEF | each for each in ({"window": 16, "layers": 3, "stretch": 0.5}, {"window": 128, "layers": 6})),
    *(_LONGER | each for each in ({}, {"faults": 0.05}, {"decay": 1.0}, {"stretch": 0.1})),
    {"faults": 0.02, "stretch": 0.15, "decay": 0.03},
    {},
]

if __name__ == "__main__":
    series = read_series(recordings.folder() / "shape-pads")

    def score(job):
        """By the series that stays unseen: the mean accuracy at 4 and 8 s on the one that is left."""
        model = fit_without_series(PadNetwork(**CANDIDATES[job[0]]), {number: series[number] for number in job[1]}, 0)
        left = [number for number in SERIES if number not in job[1]]
        found = [
            np.mean([each.mean() for n in (160, 320) for each in score_windows(model, series[k], n)]) for k in left
        ]
        return dict(zip(left[::-1], found, strict=True))

    jobs, table = list(product(range(len(CANDIDATES)), combinations(SERIES, 2))), np.zeros((len(CANDIDATES), 5))
    for position, scores in map_in_parallel(score, jobs, count_cores()):
        table[jobs[position][0], list(scores)] += np.array(list(scores.values())) / 3
    for number in SERIES:
        print(f"without series {number}: {PadNetwork(**CANDIDATES[table[:, number].argmax()])}")
