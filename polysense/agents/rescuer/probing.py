"""Tactile probing with the rake. A finger that meets something retracts as the others go on, like a contour gauge."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polysense.agents.rescuer import postures
from polysense.agents.rescuer.body import Body
from polysense.agents.rescuer.postures import FINGERS, RAKE_TRAVEL
from polysense.assets.robots.allegro import RADIUS
from polysense.core.arrays import Array
from polysense.recognition.star_nose.samples import FRAMES, Samples

TIP_OFFSET = postures.RAKE_Z - RADIUS  # m from the `grip` frame up to the extended rake's lowest point
KNUCKLES = slice(1, 12, 4)  # each finger's first flexing joint


@dataclass(frozen=True)
class ProbingConfig:
    """The tuning of `probe`. Every value is assumed.

    Attributes:
        posture_tolerance: rad within which every joint must be before the descent.
        descent_pace: The fraction of the velocity limits, before the first finger lands.
        contact_pace: The same, after it.
        min_height: m above the ground. Nothing lower is worth feeling.
        contact_force: N, on a finger's skin or at the wrist, that counts as a contact.
        contact_deflection: rad of a knuckle's tracking error that counts as one, if the wrist feels it too.
        press_depth: m that a finger's target lies inside what it touches.
        finger_lag: s by which a finger follows its target.
        blocked_force: N at the wrist, beyond what the fingers account for, that ends the descent.
        finger_force: N that each finger in contact accounts for.
        back_off: m that the hand then rises.
    """

    posture_tolerance: float = 0.05
    descent_pace: float = 0.22
    contact_pace: float = 0.13
    min_height: float = 0.016
    contact_force: float = 0.25
    contact_deflection: float = 0.03
    press_depth: float = 0.005
    finger_lag: float = 0.06
    blocked_force: float = 5.0
    finger_force: float = 3.5
    back_off: float = 0.002


class ProbeResult(NamedTuple):
    """What each of the rake's three fingers found.

    Attributes:
        heights: (3,) in m: of what it touched, or else of the lowest that it got.
        touched: (3,) whether it touched anything.
        samples: One sample of touch and smell for each finger, as the classifier takes them.
    """

    heights: Array
    touched: Array
    samples: Samples


def probe(
    body: Body, position: Array, height: float, clean_air: Array, config: ProbingConfig
) -> Generator[None, None, ProbeResult]:
    """Lower the rake onto the pile, and record what it feels. This is a `Motion` with a result.

    Args:
        body: The arm and hand.
        position: (2,) x and y for the middle finger, in m.
        height: m above the ground from which the fingertips descend. It must clear the pile.
        clean_air: (6,) the gas sensors' baseline.
        config: The tuning.

    Returns:
        What each finger found.
    """
    x = position[0] - postures.RAKE_X
    y = position[1]
    extended = postures.compute_rake_angles(np.zeros(4))
    yield from body.rise_to(height - TIP_OFFSET)
    body.finger_targets = extended
    yield from body.travel_to((x, y, height - TIP_OFFSET, 0.0))
    yield from body.wait_for_fingers(lambda: np.abs(body.finger_angles - extended).max() < config.posture_tolerance)

    touch_frames = [body.touch]
    smell_frames = [clean_air]
    contact_heights = yield from _descend(body, x, y, extended, config)
    while len(touch_frames) < FRAMES:
        _retract_fingers(body, contact_heights, body.setpoint[2], config)
        yield
        touch_frames.append(body.touch)
        smell_frames.append(body.smell)

    touch = np.array(touch_frames, np.float32)[:, FINGERS, None].swapaxes(0, 1)  # (fingers, frames, 1, taxels)
    smell = np.array([smell_frames] * 3, np.float32)
    touched = np.isfinite(contact_heights)
    heights = np.where(touched, contact_heights, body.setpoint[2]) + TIP_OFFSET
    return ProbeResult(heights, touched, {"touch": touch, "smell": smell})


def _descend(body: Body, x: float, y: float, extended: Array, config: ProbingConfig) -> Generator[None, None, Array]:
    """Lower the hand until every finger has landed, one runs out of travel, or something else stops it.

    Returns the hand's height at which each extended finger just touches, (3,), or -inf where it met nothing.
    """
    contact_heights = np.full(3, -np.inf)
    extended_tip_heights = postures.locate_fingertips(extended)[FINGERS, 2]
    lowest = config.min_height - TIP_OFFSET
    body.set_target((x, y, lowest, 0.0), config.descent_pace)
    finished = False
    while not finished:
        deflected = extended[KNUCKLES] - body.finger_angles[KNUCKLES] > config.contact_deflection
        deflected &= -body.weight > config.contact_force  # and not just swinging
        in_contact = deflected | (body.fingertip_forces[FINGERS] > config.contact_force)
        landed = in_contact & np.isinf(contact_heights)
        if landed.any():
            contact_heights[landed] = (body.locate_fingertips()[FINGERS, 2] - extended_tip_heights)[landed]
            out_of_travel = contact_heights.max() - config.press_depth - RAKE_TRAVEL
            all_pressing = contact_heights.min() - config.press_depth
            lowest = max(lowest, out_of_travel, all_pressing)
            body.set_target((x, y, min(lowest, body.setpoint[2]), 0.0), config.contact_pace)

        predicted_height = body.setpoint[2] + body.trajectory.velocity[2] * config.finger_lag
        _retract_fingers(body, contact_heights, predicted_height, config)
        blocked = -body.weight > config.blocked_force + config.finger_force * np.isfinite(contact_heights).sum()
        if blocked:
            body.set_target((x, y, body.setpoint[2] + config.back_off, 0.0))
        finished = blocked or body.trajectory.arrived
        yield
    return contact_heights


def _retract_fingers(body: Body, contact_heights: Array, hand_height: float, config: ProbingConfig) -> None:
    """Keep each landed finger's target `press_depth` inside what it touched."""
    retractions = np.zeros(4)
    retractions[FINGERS] = (contact_heights - config.press_depth - hand_height) / RAKE_TRAVEL
    body.finger_targets = postures.compute_rake_angles(retractions)
