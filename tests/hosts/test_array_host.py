"""A host made of plain arrays, with no engine behind it."""

from dataclasses import replace

import numpy as np
import pytest

import polysense as ps

BALL = ps.Object("ball", ps.sphere(0.01), ps.MATERIALS["steel"])
PLATE = ps.Object("plate", ps.box((0.04, 0.04, 0.004)), ps.MATERIALS["aluminium"])


class Scripted(ps.Host):
    """A ball that is pressed on a plate with 2 N and dragged with 0.5 N. It comes first or last."""

    def __init__(self, ball):
        bodies = [ps.Body("plate", PLATE, "fixed")]
        bodies.insert(ball, ps.Body("ball", BALL))
        super().__init__(ps.Layout(bodies, [ps.JointSpec("rail", ball, "m")]), timestep=0.005)
        poses = np.tile(np.eye(4), (2, 1, 1))
        poses[ball, :3, 3] = 0.0125, 0, 0.012
        self.given_snapshot = ps.Snapshot(poses, np.zeros((2, 6)), [0.0125], [0], [0.5])
        self.given_contacts = ps.Contacts([(ball, 1 - ball)], [(0.0125, 0, 0.002)], [(0, 0, 1)], [0], [(-0.5, 0, 2)])

    def snapshot(self):
        return self.given_snapshot

    def contacts(self):
        return self.given_contacts


def read_after_a_period(host, sensors):
    senses = ps.Senses(host, sensors, rate=50)
    assert [senses.update() for _ in range(4)] == [0, 0, 0, 1]
    return senses.read()


@pytest.mark.parametrize("ball", [0, 1])
def test_skin_feels_the_forces_that_the_arrays_give(ball):
    host = Scripted(ball)
    patch = ps.lay_skin(host, "plate", (0, 0, 1), (8, 8), along=(1, 0, 0))
    sensors = {
        "skin": ps.Skin([patch]),
        "shear": ps.Skin([patch], "shear"),
        "wrench": ps.ForceTorque("plate"),
        "joints": ps.Encoders(),
        "currents": ps.Currents(),
    }
    observation = read_after_a_period(host, sensors)
    newtons = 1e3 * patch.cell_areas * observation["skin"][0]
    assert newtons.sum() == pytest.approx(2, rel=1e-3)
    assert newtons.sum(1).argmax() == 6
    assert 1e3 * (patch.cell_areas * observation["shear"][0, ..., 0]).sum() == pytest.approx(0.5, rel=1e-3)
    assert observation["wrench"] == pytest.approx([0.5, 0, -2, 0, 0.5 * 0.002 + 2 * 0.0125, 0])
    assert (observation["joints"], observation["currents"]) == (pytest.approx([0.0125]), pytest.approx([0.5]))


@pytest.mark.parametrize(
    ("snapshot", "contacts", "message"),
    [
        ({"poses": np.zeros((2, 7))}, {}, r"poses must have shape \(2, 4, 4\), not \(2, 7\)"),
        ({"twists": np.full((2, 6), np.nan)}, {}, "twists are not finite"),
        ({"efforts": ()}, {}, r"efforts must have shape \(1,\)"),
        ({}, {"pairs": [(0, 2)]}, "body indices from 0 to 1"),
        ({}, {"forces": [2.0]}, r"contact forces must have shape \(1, 3\)"),
    ],
)
def test_wrong_arrays_are_named(snapshot, contacts, message):
    host = Scripted(0)
    host.given_snapshot = host.given_snapshot._replace(**snapshot)
    host.given_contacts = host.given_contacts._replace(**contacts)
    with pytest.raises(ps.PolysenseError, match=message):
        read_after_a_period(host, {"joints": ps.Encoders()})


def test_a_new_layout_begins_an_episode_unless_it_changes_a_stream():
    host = Scripted(0)
    senses = ps.Senses(host, {"joints": ps.Encoders()}, rate=200)
    assert senses.update() == 1
    host.layout = replace(host.layout, gravity=(0, 0, -1.6))
    assert (senses.update(), senses.info["time"]) == (0, 0)
    host.layout = replace(host.layout, joints=[ps.JointSpec("other", 0)])
    with pytest.raises(ps.InputError, match="other channels"):
        senses.update()


def test_a_layout_that_makes_no_sense_is_refused():
    with pytest.raises(ps.InputError, match="form a loop"):
        ps.Layout([ps.Body("a", parent=1), ps.Body("b", parent=0)])
    with pytest.raises(ps.InputError, match="joined to body 5"):
        ps.Layout([ps.Body("a", parent=5)])
    with pytest.raises(ps.InputError, match="moves body 1"):
        ps.Layout([ps.Body("a")], [ps.JointSpec("hinge", 1)])
    with pytest.raises(ps.InputError, match="mobility"):
        ps.Body("a", mobility="static")
