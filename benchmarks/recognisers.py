"""Recognisers, on made-up arrays of the papers' sizes."""

import time
from collections.abc import Iterator

import cv2
import numpy as np
from skimage.feature import local_binary_pattern

from benchmarks.senses import Row
from benchmarks.timing import race
from polysense import recognition
from polysense.recognition.descriptors import binary_patterns
from polysense.recognition.integration import search


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    grey = cv2.blur(rng.integers(0, 256, (500, 500), np.uint8), (3, 3))
    patterns = {"ours": lambda: binary_patterns(grey, np.ones_like(grey))}
    times = race(patterns | {"theirs": lambda: local_binary_pattern(grey, 24, 3, "uniform")}, 3)
    ours, theirs = (1000 * each for each in times.values())
    yield (
        "Binary patterns, 500 x 500",
        f"{ours:.2g} ms",
        f"scikit-image {theirs:.0f} ms",
        f"{theirs / ours:.0f}x the peer",
    )

    for length in (98, 365):
        start, (X, others) = time.perf_counter(), rng.normal(size=(2, 99, length))
        search(X, np.arange(99) % 11, others[:44], np.arange(44) % 11)
        yield f"500 trials of a growing network, 99 x {length}", f"{time.perf_counter() - start:.0f} s", "none", ""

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
