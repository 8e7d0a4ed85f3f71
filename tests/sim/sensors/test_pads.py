"""The capacitive pads, on a state whose bodies come in any order."""

import numpy as np
import pytest

import polysense as ps
from polysense.assets.geometry.sides import PADS
from polysense.sim.layout import Body, Layout
from tests.sim.sensors.posed_state import PosedState
from validation.bench import ball, block, ideal

CUBE = block((0.06, 0.06, 0.06), "plastic")
FINGERS = {
    "sphere": ball(0.005),
    "box": block((0.01, 0.01, 0.01)),
    "mesh": ps.Object("finger", ps.cylinder(0.005, 0.01), ps.MATERIALS["rubber"]),
}


def hover(state, name, gap):
    """Put a body's lowest point over the middle of one pad on top of the cube."""
    state.place(name, ps.pose((0.015, 0.015, 0.035 + gap)))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("finger", FINGERS)
def test_a_pad_switches_on_near_a_link_and_off_at_twice_the_distance(finger, step):
    bodies = [Body("cube", CUBE), Body("frame", is_robot=True), Body("finger", FINGERS[finger], is_robot=True)]
    state = PosedState(Layout(bodies[::step]))
    probe = ideal(ps.Pads("cube", near=0.001), state)
    touched = []
    for gap in (0.0015, 0.0008, 0.0015, 0.0022):
        hover(state, "finger", gap)
        touched.append(PADS[np.flatnonzero(probe())].tolist())
    assert touched == [[], [[1, 1, 2]], [[1, 1, 2]], []]


def test_only_a_robot_switches_pads():
    state = PosedState(Layout([Body("stone", FINGERS["box"]), Body("cube", CUBE)]))
    hover(state, "stone", 0.0)
    assert not ideal(ps.Pads("cube"), state)().any()
