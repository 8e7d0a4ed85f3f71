"""Recognisers, on made-up arrays of the papers' sizes."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
from skimage.feature import local_binary_pattern

from benchmarks.senses import Row
from benchmarks.timing import once, race
from polysense import recognition
from polysense.recognition.nao.descriptors import compute_lbp_histogram
from polysense.recognition.nao.integration import search_hyperparameters


def beside_peers() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    grey = cv2.blur(rng.integers(0, 256, (500, 500), np.uint8), (3, 3))
    patterns = {"ours": lambda: compute_lbp_histogram(grey, np.ones_like(grey))}
    times = race(patterns | {"theirs": lambda: local_binary_pattern(grey, 24, 3, "uniform")}, 3)
    ours, theirs = (1000 * each for each in times.values())
    yield (
        "Binary patterns, 500 x 500",
        f"{ours:.2g} ms",
        f"scikit-image {theirs:.0f} ms",
        f"{theirs / ours:.0f}x the peer",
    )

    for length in (98, 365):
        X, others = rng.normal(size=(2, 99, length))
        spent = once(partial(search_hyperparameters, X, np.arange(99) % 11, others[:44], np.arange(44) % 11))
        yield f"500 trials of a growing network, 99 x {length}", f"{spent:.0f} s", "none", ""

    pads, pictures = rng.random((6, 400, 24)) < 0.25, rng.integers(0, 256, (400, 299, 299, 3), np.uint8)
    see, touch = recognition.backbone(), recognition.PadNetwork(steps=10).fit(pads, range(6))
    vision = recognition.OneAgainstAll().fit(see(pictures), np.arange(400) % 6)
    senses = {"pads": recognition.Sense(touch, window=320), "camera": recognition.Sense(vision, see)}
    episode = [{"pads": felt, "camera": seen} for felt, seen in zip(pads[0], pictures, strict=True)]
    monitor = recognition.Monitor(senses, 40, batches=0).calibrate([episode])
    each = race({"ours": lambda: [monitor.update(observation) for observation in episode]}, 3)["ours"] / len(episode)
    yield (
        "The monitor, with both classifiers",
        f"{1000 * each:.2g} ms a sample",
        "none",
        f"{1 / 40 / each:.0f}x real time",
    )


def models() -> Iterator[tuple[str, ...]]:
    """Each classifier on 110 and on 1,100 samples of 11 classes. A network takes 100 steps, whatever its default."""
    rng, cues = np.random.default_rng(0), ("visual_shape", "colour", "visual_texture", "haptic_shape", "weight")
    lengths = dict(zip((*cues, "haptic_texture", "hardness"), (7, 768, 26, 12, 36, 22_050, 22_050), strict=True))
    inputs = {
        "8 s of pads": lambda n: list(rng.random((n, 320, 24)) < 0.25),
        "98 features": lambda n: rng.normal(size=(n, 98)),
        "seven descriptors": lambda n: {name: rng.random((n, size), np.float32) for name, size in lengths.items()},
        "compact descriptors": lambda n: recognition.compact(inputs["seven descriptors"](n)),
        "touch and smell": lambda n: {
            "touch": 50 * rng.random((n, 10, 5, 14)),
            "smell": rng.uniform(0.5, 1, (n, 10, 6)),
        },
        "32 x 32 pictures": lambda n: rng.random((n, 32, 32), np.float32),
    }
    kinds = (
        (recognition.StateBayes, "8 s of pads"),
        (partial(recognition.PadNetwork, steps=100), "8 s of pads"),
        (recognition.OneAgainstAll, "98 features"),
        (recognition.GrowingWhenRequired, "98 features"),
        (partial(recognition.Integration, "brain_inspired"), "seven descriptors"),
        (recognition.ReliabilityFusion, "compact descriptors"),
        (partial(recognition.BOT, "BOT-M", steps=100), "touch and smell"),
        (partial(recognition.Experts, steps=100), "touch and smell"),
        (partial(recognition.ResNet, steps=100), "32 x 32 pictures"),
        (partial(recognition.CapsuleNetwork, steps=100), "32 x 32 pictures"),
    )
    for kind in (recognition.OneAgainstAll, recognition.GrowingWhenRequired):  # torch and the kernels load
        kind().fit(few := inputs["98 features"](22), np.arange(22) % 2).predict(few)
    for kind, given in kinds:
        cells = []
        for count in (110, 1100):
            model, samples = kind(), inputs[given](count)
            fitting = once(partial(model.fit, samples, np.arange(count) % 11))
            each = min(once(partial(model.predict, samples)) for _ in range(2)) / count
            cells.append(f"{fitting:.2g} s; {1000 * each:.2g} ms")
        yield f"`{type(model).__name__}`, {given}", *cells
