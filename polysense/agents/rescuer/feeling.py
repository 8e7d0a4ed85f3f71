"""Lowering the rake onto the pile. A finger that meets something draws up as the others go on, like a contour gauge."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from polysense.agents.rescuer import postures
from polysense.agents.rescuer.body import Body
from polysense.assets.robots.allegro import RADIUS
from polysense.core.arrays import Array
from polysense.recognition.star_nose.samples import FRAMES, Samples

PACE, GENTLY = 0.22, 0.13  # shares of the top speed, before the first finger lands and after
FLOOR = 0.016  # m: nothing lower than this is worth feeling
FELT, BENT = 0.25, 0.03  # N on the skin, or rad of give in a knuckle
PRESS = 0.005  # m that a finger's target lies inside what it touches
LAG = 0.06  # s by which a finger follows its target
BLOCKED = 5.0  # N at the wrist, beyond what the fingers account for
BELOW = postures.LOWEST - RADIUS  # the grip is this far below the rake's lowest point


class Feel(NamedTuple):
    """For each finger."""

    heights: Array  # of what it touched, or else of the lowest that it got
    touched: Array
    samples: Samples


def feel(body: Body, spot: tuple[float, float], height: float, clean_air: Array) -> Generator[None, None, Feel]:
    """Bring the middle finger down on a spot, from a height that clears the pile."""
    x, y, path, up = spot[0] - postures.AHEAD, spot[1], postures.rake(), np.zeros(4)
    yield from body.rise(height - BELOW)
    body.fingers = resting = postures.along(path, up)
    yield from body.travel((x, y, height - BELOW, 0.0))
    for _ in range(25):  # the fingers may still be on their way from another posture
        if np.abs(body.angles - resting).max() < 0.05:
            break
        yield
    met, before, lowest, done = np.full(3, -np.inf), body.touch, FLOOR - BELOW, False
    body.aim((x, y, lowest, 0.0), PACE)
    sag = postures.fingertips(resting)[:3, 2]
    while not done:
        bent = (resting[1:12:4] - body.angles[1:12:4] > BENT) & (-body.weight > FELT)  # and not just swinging
        new = ((body.fingertip_forces[:3] > FELT) | bent) & np.isinf(met)
        if new.any():
            met[new] = (body.tips()[:3, 2] - sag)[new]
            lowest = max(lowest, met.max() - PRESS - postures.TRAVEL, met.min() - PRESS)
            body.aim((x, y, min(lowest, body.place[2]), 0.0), GENTLY)
        coming = body.place[2] + body.path.velocity[2] * LAG
        up[:3] = (met - PRESS - coming) / postures.TRAVEL
        body.fingers = postures.along(path, up)
        if -body.weight > BLOCKED + 3.5 * np.isfinite(met).sum():
            body.aim((x, y, body.place[2] + 0.002, 0.0))
            done = True
        done |= body.path.arrived
        yield
    frames = [(before, clean_air)]
    while len(frames) < FRAMES:
        up[:3] = (met - PRESS - body.place[2]) / postures.TRAVEL
        body.fingers = postures.along(path, up)
        yield
        frames.append((body.touch, body.smell))
    touch, smell = (np.array(each, np.float32) for each in zip(*frames, strict=True))
    samples = {"touch": touch[:, :3, None].swapaxes(0, 1), "smell": np.stack([smell] * 3)}
    return Feel(np.where(np.isfinite(met), met, body.place[2]) + BELOW, np.isfinite(met), samples)
