"""Recognisers, on made-up arrays of the papers' sizes."""

from argparse import Namespace
from functools import partial

import cv2
import numpy as np
from skimage.feature import local_binary_pattern

from benchmarks.timing import format_timings, race, time_once
from polysense import recognition
from polysense.recognition.nao.descriptors import compute_lbp_histogram
from polysense.recognition.nao.integration import search_hyperparameters
from validation.figures import Figures, Place

CLASSES = 11
MONITOR_RATE = 40  # Hz, as in the padded shapes' paper
DESCRIPTOR_LENGTHS = {
    "visual_shape": 7,
    "colour": 768,
    "visual_texture": 26,
    "haptic_shape": 12,
    "weight": 36,
    "haptic_texture": 22_050,
    "hardness": 22_050,
}


def time_recognisers(options: Namespace) -> Figures:
    """Time local binary patterns, the search for a growing network's settings, and the monitor.

    Args:
        options: With `quick`, the search has five trials.

    Returns:
        The table.
    """
    rng = np.random.default_rng(0)
    trials = 5 if options.quick else 500
    rows = [
        _time_binary_patterns(rng),
        _time_search(rng, 98, trials),
        _time_search(rng, 365, trials),
        _time_monitor(rng),
    ]
    return {Place("docs/speed.md", "recognisers"): format_timings(["Work", "polysense", "Peers", "Ratio"], rows)}


def _time_binary_patterns(rng: np.random.Generator) -> list[str]:
    grey = cv2.blur(rng.integers(0, 256, (500, 500), np.uint8), (3, 3))
    rivals = {
        "ours": lambda: compute_lbp_histogram(grey, np.ones_like(grey)),
        "scikit-image": lambda: local_binary_pattern(grey, 24, 3, "uniform"),
    }
    ours, peer = race(rivals, 3).values()
    cells = [f"{1000 * ours:.2g} ms", f"scikit-image {1000 * peer:.0f} ms", f"{peer / ours:.0f}x the peer"]
    return ["Local binary patterns, 500 x 500", *cells]


def _time_search(rng: np.random.Generator, features: int, trials: int) -> list[str]:
    training, test = rng.normal(size=(2, 99, features))
    labels = np.arange(99) % CLASSES
    elapsed = time_once(partial(search_hyperparameters, training, labels, test[:44], labels[:44], trials=trials))
    return [f"{trials} trials of a growing network, 99 x {features}", f"{elapsed:.0f} s", "none", ""]


def _time_monitor(rng: np.random.Generator) -> list[str]:
    pads = rng.random((6, 400, 24)) < 0.25
    images = rng.integers(0, 256, (400, 299, 299, 3), np.uint8)
    backbone = recognition.backbone()
    touch = recognition.PadNetwork(steps=10).fit(pads, range(6))
    vision = recognition.OneAgainstAll().fit(backbone(images), np.arange(400) % 6)
    senses = {"pads": recognition.Sense(touch, window=320), "camera": recognition.Sense(vision, backbone)}
    episode = [{"pads": touched, "camera": image} for touched, image in zip(pads[0], images, strict=True)]
    monitor = recognition.Monitor(senses, MONITOR_RATE, batches=0).calibrate([episode])

    def watch() -> None:
        for observation in episode:
            monitor.update(observation)

    seconds = race({"ours": watch}, 3)["ours"] / len(episode)
    cells = [f"{1000 * seconds:.2g} ms a sample", "none", f"{1 / MONITOR_RATE / seconds:.0f}x real time"]
    return ["The monitor, with both classifiers", *cells]


def time_models(options: Namespace) -> Figures:
    """Time each classifier on 110 and on 1,100 samples. A network takes 100 steps, whatever its default.

    Args:
        options: With `quick`, the larger set is left out and networks take two steps.

    Returns:
        The table.
    """
    rng = np.random.default_rng(0)
    steps = 2 if options.quick else 100

    def make_descriptors(count: int) -> dict[str, np.ndarray]:
        return {name: rng.random((count, length), np.float32) for name, length in DESCRIPTOR_LENGTHS.items()}

    def make_touch_and_smell(count: int) -> dict[str, np.ndarray]:
        return {"touch": 50 * rng.random((count, 10, 5, 14)), "smell": rng.uniform(0.5, 1, (count, 10, 6))}

    make_inputs = {
        "8 s of pads": lambda count: list(rng.random((count, 320, 24)) < 0.25),
        "98 features": lambda count: rng.normal(size=(count, 98)),
        "seven descriptors": make_descriptors,
        "compact descriptors": lambda count: recognition.compact(make_descriptors(count)),
        "touch and smell": make_touch_and_smell,
        "32 x 32 images": lambda count: rng.random((count, 32, 32), np.float32),
    }
    models = (
        (recognition.StateBayes, "8 s of pads"),
        (partial(recognition.PadNetwork, steps=steps), "8 s of pads"),
        (recognition.OneAgainstAll, "98 features"),
        (recognition.GrowingWhenRequired, "98 features"),
        (partial(recognition.Integration, "brain_inspired"), "seven descriptors"),
        (recognition.ReliabilityFusion, "compact descriptors"),
        (partial(recognition.BOT, "BOT-M", steps=steps), "touch and smell"),
        (partial(recognition.Experts, steps=steps), "touch and smell"),
        (partial(recognition.ResNet, steps=steps), "32 x 32 images"),
        (partial(recognition.CapsuleNetwork, steps=steps), "32 x 32 images"),
    )
    for make_model in (recognition.OneAgainstAll, recognition.GrowingWhenRequired):  # loads torch and the kernels
        samples = make_inputs["98 features"](22)
        make_model().fit(samples, np.arange(22) % 2).predict(samples)

    rows = []
    for make_model, input_name in models:
        cells = ["", ""]
        for column, count in enumerate((110,) if options.quick else (110, 1100)):
            model = make_model()
            samples = make_inputs[input_name](count)
            fitting = time_once(partial(model.fit, samples, np.arange(count) % CLASSES))
            predicting = min(time_once(partial(model.predict, samples)) for _ in range(2)) / count
            cells[column] = f"{fitting:.2g} s; {1000 * predicting:.2g} ms"
        rows.append([f"`{type(model).__name__}`, {input_name}", *cells])
    return {Place("docs/speed.md", "models"): format_timings(["Fitting; a prediction", "110 samples", "1,100"], rows)}
