"""Fit the handler's habits to real series 1 to 3, in about a quarter of an hour: `python -m validation.fit_handler`.

It prints values for `Habits`, and how well each choice of axes for the pads' numbers does. All shapes share them,
and series 4 is not used. Three things count: that the handling statistics match the person's; that what is learnt
from the simulation carries over to the person; and that the shapes can be classified, as the person's can.
"""

from argparse import ArgumentParser
from dataclasses import asdict
from functools import partial
from itertools import permutations

import numpy as np

from polysense.agents.shapes import Habits, Handler
from polysense.assets.geometry.sides import PADS
from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.core.errors import PolysenseError
from polysense.core.processes import count_cores
from polysense.experiments.jobs import run_all
from polysense.experiments.shapes.recordings import read_series, summarise_handling
from polysense.experiments.shapes.simulation import simulate_pads
from polysense.experiments.shapes.transfer import MIRRORS, compute_summaries, fit_summary_classifier
from polysense.recognition import StateBayes
from validation import recordings

GENERATIONS = 14
POPULATION = 14
ELITES = 5  # the best trials of a generation, which the next is drawn round
TRIAL_DURATION = 90  # s of each shape
FINAL_DURATION = 300  # s of each shape, with the habits that were found
WINDOW = 320  # samples: 8 s
FITTED_SERIES = (1, 2, 3)
TOLERATED_MISMATCH = 0.1  # in the logarithms of the handling statistics; a closer match earns nothing
TRANSFER_WEIGHT = 1.5  # beside 1 for the mismatch and for the accuracy within simulation
# The bounds of the search, in the units of the fields of `Habits`.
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


def _make_habits(point: np.ndarray) -> Habits:
    """The habits at a point of the unit cube."""
    values = (LOW + point * (HIGH - LOW)).round(4).tolist()
    return Habits(**dict(zip(RANGES, values, strict=True)))


def _simulate_shapes(habits: Habits, seconds: float, seed: int) -> list[np.ndarray]:
    """Each shape's (samples, 24) pads."""
    policy = type("TrialHandler", (Handler,), {"habits": habits})
    return [simulate_pads(shape, seconds, seed, policy=policy) for shape in PAPER_SHAPES]


def _score_transfer(simulated: list[np.ndarray], real: list[np.ndarray]) -> float:
    """The accuracy on the person's pads of a classifier that was trained on simulated ones."""
    model = fit_summary_classifier(simulated, WINDOW)
    correct = [model.predict(compute_summaries(pads, WINDOW, 40)) == label for label, pads in enumerate(real)]
    return np.mean([windows.mean() for windows in correct])


def _score_classification(simulated: list[np.ndarray]) -> float:
    """The accuracy of naive Bayes on the last 40% of each series, when trained on the rest and its mirror images."""
    split = len(simulated[0]) * 6 // 10
    training = [pads[:split][:, MIRRORS].reshape(-1, len(PADS)) for pads in simulated]
    model = StateBayes().fit(training, range(len(simulated)))
    correct = [model.window_scores(pads[split:], WINDOW).argmax(1) == label for label, pads in enumerate(simulated)]
    return np.mean([windows.mean() for windows in correct])


def _score_trial(point: np.ndarray, seconds: float, seed: int, real: list[np.ndarray]) -> tuple[float, float, float]:
    """The mismatch of the handling statistics, and the two accuracies."""
    try:
        simulated = _simulate_shapes(_make_habits(point), seconds, seed)
    except PolysenseError:  # the shapes were dropped
        return 1.0, 0.0, 0.0
    mismatch = np.linalg.norm(np.log(np.divide(summarise_handling(simulated), summarise_handling(real))))
    return mismatch, _score_transfer(simulated, real), _score_classification(simulated)


def main() -> None:
    """Search by the cross-entropy method, since each trial is noisy."""
    parser = ArgumentParser(prog="python -m validation.fit_handler", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="try two short trials, to see that it runs")
    quick = parser.parse_args().quick
    series = read_series(recordings.find_path("shape-pads"))
    real = [np.concatenate(parts) for parts in zip(*(series[number] for number in FITTED_SERIES), strict=True)]

    rng = np.random.default_rng(0)
    mean = np.full(len(RANGES), 0.5)
    spread = np.full(len(RANGES), 0.25)
    duration = 25 if quick else TRIAL_DURATION
    for generation in range(1 if quick else GENERATIONS):
        points = rng.normal(mean, spread, (2 if quick else POPULATION, len(RANGES))).clip(0, 1)
        jobs = {i: partial(_score_trial, point, duration, 5000 + generation, real) for i, point in enumerate(points)}
        scores = np.array(list(run_all(f"Generation {generation}", jobs, count_cores()).values()))
        mismatch, transfer, accuracy = scores.T
        elites = np.argsort(np.maximum(mismatch, TOLERATED_MISMATCH) - TRANSFER_WEIGHT * transfer - accuracy)[:ELITES]
        mean = points[elites].mean(axis=0)
        spread = 0.75 * spread + 0.25 * points[elites].std(axis=0, ddof=1)
        print("mismatch {:.2f}, transfer {:.2f}, accuracy {:.2f}".format(*scores[elites].mean(axis=0)), flush=True)

    habits = _make_habits(mean)
    simulated = _simulate_shapes(habits, duration if quick else FINAL_DURATION, 6000)
    print(asdict(habits), summarise_handling(simulated), summarise_handling(real), sep="\n")
    for axes in permutations(range(3)):
        pad_order = (PADS[:, None][..., axes] == PADS).all(axis=2).argmax(axis=1)
        print(f"axes {axes}: {_score_transfer(simulated, [pads[:, pad_order] for pads in real]):.3f}")


if __name__ == "__main__":
    main()
