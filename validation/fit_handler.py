"""Fit the handler's habits to real series 1 to 3, in about a quarter of an hour: `python -m validation.fit_handler`.

It prints values for `Habits`, and how well each choice of axes for the pads' numbers does. All shapes share them,
and series 4 is not used. Three things count: that the handling statistics match the person's; that what is learnt
from the simulation carries over to the person; and that the shapes can be told apart, as the person's can.
"""

import sys
from dataclasses import asdict
from itertools import permutations

import numpy as np

from polysense.agents.shapes import Habits, Handler
from polysense.assets.geometry.sides import PADS
from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.errors import PolysenseError
from polysense.core.processes import count_cores, map_in_parallel
from polysense.experiments.shapes.recordings import read_series, summarise_handling
from polysense.experiments.shapes.simulation import simulate_pads
from polysense.experiments.shapes.transfer import MIRRORS, compute_summaries, fit_summary_classifier
from polysense.recognition import StateBayes
from validation import recordings

GENERATIONS, TRIALS, KEPT, SECONDS, WINDOW = 14, 14, 5, 90, 320
RANGES = {
    "regrasp_time": (0.25, 0.45),
    "stroking_time": (0.4, 1.4),
    "stroke_time": (0.15, 0.4),
    "stroke_along": (0.002, 0.018),
    "stroke_across": (0.002, 0.016),
    "holder_stroke_ratio": (0.2, 1.0),
    "wrist_offset": (-0.005, 0.02),
    "tip_depth": (-0.026, -0.004),
    "tip_scatter": (0.0, 0.007),
    "holding_distance": (0.024, 0.034),
    "stroking_distance": (0.033, 0.041),
    "finger_count": (1.2, 3.2),
    "top_preference": (0.0, 1.5),
    "concave_preference": (-2.0, 3.0),
    "convex_preference": (-4.0, 1.0),
    "lengthwise_preference": (-3.0, 5.0),
    "concave_finger_drop": (0.0, 2.5),
    "concave_edge_shift": (-0.006, 0.012),
    "concave_side_shift": (-0.012, 0.018),
    "concave_speedup": (0.0, 0.8),
}
LOW, HIGH = np.array(list(RANGES.values())).T


def simulated(point, seconds, seed):
    habits = Habits(**dict(zip(RANGES, (LOW + point * (HIGH - LOW)).round(4).tolist(), strict=True)))
    policy = type("Trial", (Handler,), {"habits": habits})
    return habits, [simulate_pads(shape, seconds, seed, policy=policy) for shape in PAPER_SHAPES]


def carried_over(pads, real):
    model = fit_summary_classifier(pads, WINDOW)
    return np.mean([(model.predict(compute_summaries(each, WINDOW, 40)) == i).mean() for i, each in enumerate(real)])


def told_apart(pads):
    cut = len(pads[0]) * 6 // 10
    model = StateBayes().fit([each[:cut][:, MIRRORS].reshape(-1, len(PADS)) for each in pads], range(len(pads)))
    return np.mean([(model.window_scores(each[cut:], WINDOW).argmax(1) == i).mean() for i, each in enumerate(pads)])


def main(workers):
    series = read_series(recordings.folder() / "shape-pads")
    real = [np.concatenate(each) for each in zip(*(series[number] for number in (1, 2, 3)), strict=True)]

    def scores(trial):
        try:
            pads = simulated(trial[0], SECONDS, trial[1])[1]
        except PolysenseError:
            return 1.0, 0.0, 0.0
        error = np.linalg.norm(np.log(np.divide(summarise_handling(pads), summarise_handling(real))))
        return error, carried_over(pads, real), told_apart(pads)

    # The cross-entropy method, since each trial is noisy.
    rng, middle, spread = np.random.default_rng(0), np.full(len(RANGES), 0.5), np.full(len(RANGES), 0.25)
    for generation in range(GENERATIONS):
        points = rng.normal(middle, spread, (TRIALS, len(RANGES))).clip(0, 1)
        found = dict(map_in_parallel(scores, [(point, 5000 + generation) for point in points], workers))
        error, carried, told = np.array([found[i] for i in range(TRIALS)]).T
        best = np.argsort(np.maximum(error, 0.1) - 1.5 * carried - told)[:KEPT]
        middle, spread = points[best].mean(0), 0.75 * spread + 0.25 * points[best].std(0, ddof=1)
        print(generation, *(f"{each[best].mean():.2f}" for each in (error, carried, told)), flush=True)
    habits, pads = simulated(middle, 300, 6000)
    print(asdict(habits), summarise_handling(pads), summarise_handling(real), sep="\n")
    for axes in permutations(range(3)):
        numbers = (PADS[:, None][..., axes] == PADS).all(2).argmax(1)
        print(f"axes {axes}: {carried_over(pads, [each[:, numbers] for each in real]):.3f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else count_cores())
