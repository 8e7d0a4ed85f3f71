import math

import numpy as np
import pytest

from polysense import Currents, Encoders, ForceTorque, Gyroscope, InputError, Orientation, Transducer, pose
from polysense.sim.layout import Body, JointSpec, Layout
from tests.sim.sensors.posed_state import PosedState, Push, read
from validation import motion, theory
from validation.bench import block
from validation.episodes import hand, play


@pytest.mark.parametrize("recording", [motion.FITTED_ON, motion.HELD_OUT])
def test_the_gyroscopes_allan_deviation_matches_a_real_one(real_data, recording):
    ours = theory.allan_deviation(motion.simulate_still_gyroscope(1000), motion.SPANS)
    assert ours == pytest.approx(motion.read_allan_deviation(recording), rel=0.2)


def test_drift_is_a_markov_process_and_bias_differs_between_units():
    drifting = Gyroscope("stand", rate=motion.recordings.IMU_RATE, transducer=Transducer(drift=0.01, drift_time=0.5))
    ours = theory.allan_deviation(motion.simulate_still_gyroscope(1500, drifting), motion.SPANS[3:])
    assert ours == pytest.approx(0.01 * np.sqrt(theory.markov_allan_variance(motion.TAUS[3:], 0.5)), rel=0.1)
    assert np.std([motion.simulate_still_gyroscope(2, seed=seed).mean(0) for seed in range(40)]) == pytest.approx(
        0.00327, rel=0.2
    )


@pytest.mark.parametrize("rate", [50, 400])
def test_the_gyroscope_sums_to_the_angle_turned(engine, rate):
    env = hand(engine=engine, streams=["gyro", "joints"], sensors={"gyro": {"rate": rate}}, noise=False)
    streams = play(env, actions=[np.array([0, 0, 1, 0.5, *[0] * 10], np.float32)] * 50)[0]
    assert streams["joints"][-1, 3] == pytest.approx(0.8, abs=0.01)
    assert streams["gyro"].reshape(-1, 3).sum(0) / rate == pytest.approx([0, 0, 0.8], abs=0.02)


BODIES = ("finger", "wall", "hand", "arm", "thumb")
PARENTS = {"hand": "arm", "finger": "hand", "thumb": "hand"}


def arm_state(order, gravity=(0.0, 0.0, -9.81)):
    """An arm with a hand and two digits of 1 kg each, and a wall, with the bodies in the given order."""
    solid = block((0.1, 0.1, 0.1))
    parents = {child: order.index(parent) for child, parent in PARENTS.items()}
    bodies = [Body(name, solid, "jointed", parents.get(name), mass=1.0) for name in order]
    state = PosedState(Layout(bodies, gravity=gravity))
    state.place("hand", pose((1, 0, 0), (0, 0, np.pi / 2)))
    state.place("finger", pose((1.2, 0, 0)))
    state.place("thumb", pose((1.1, 0, 0)))
    return state


@pytest.mark.parametrize("order", [BODIES, BODIES[::-1]])
def test_a_force_sensor_counts_contacts_from_either_side_and_none_within_its_payload(order):
    state = arm_state(order)
    state.press(
        Push("finger", "wall", (1.2, 0, 0), (0, 0, 1), 3.0, friction=(1, 0, 0)),
        Push("finger", "thumb", (1.15, 0, 0), (1, 0, 0), 50.0),
        Push("arm", "wall", (0, 0, 0), (0, 0, 1), 70.0),
    )
    # In the world that is the force (1, 0, 3) and the torque (0, -0.6, 0). The hand's x is the world's y.
    assert read(ForceTorque("hand"), state) == pytest.approx([0, -1, 3, -0.6, 0, 0])
    assert read(ForceTorque("wall"), state)[:3] == pytest.approx([-1, 0, -73])


@pytest.mark.parametrize("order", [BODIES, BODIES[::-1]])
def test_an_uncompensated_force_sensor_bears_the_weight_of_its_payload_along_any_gravity(order):
    state = arm_state(order, gravity=(0, -2, 0))
    assert read(ForceTorque("hand", compensated=False), state) == pytest.approx([-6, 0, 0, 0, 0, -0.6], abs=1e-9)


def test_a_gyroscope_and_an_orientation_sensor_follow_any_body():
    state = arm_state(BODIES)
    state.place("hand", pose(rpy=(0, 0, np.pi / 2)), twist=(0, 0, 0, 0, 2, 0))
    assert read(Gyroscope(("wall", "hand")), state) == pytest.approx(np.array([[0, 0, 0], [2, 0, 0]]))
    assert read(Orientation("hand"), state) == pytest.approx([0.5**0.5, 0, 0, 0.5**0.5])


@pytest.mark.parametrize("sensor", [Gyroscope, Orientation, ForceTorque])
def test_a_host_refuses_an_unknown_body_before_any_episode(sensor):
    with pytest.raises(InputError, match=r"unknown.*'elbow'.*finger"):
        sensor("elbow").spec("x", arm_state(BODIES).layout, 50)


def test_joints_without_limits_give_unbounded_streams():
    joints = [JointSpec("hinge", 0, driven=False), JointSpec("wheel", 1), JointSpec("lift", 1, "m", (0, 1), effort=5)]
    state = PosedState(Layout([Body("door"), Body("base")], joints))
    state.set_joints(positions=(1, 200, 0.5), efforts=(0, -4, 3))
    encoders = Encoders().spec("joints", state.layout, 50)
    currents = Currents(2.0).spec("currents", state.layout, 50)
    assert (encoders.low, encoders.high, encoders.unit) == (-math.inf, math.inf, "rad or m")
    assert (currents.low, currents.high, currents.channels) == (0, math.inf, ("wheel", "lift"))
    assert read(Encoders(), state).tolist() == [1, 200, 0.5]
    assert read(Currents(2.0), state).tolist() == [2, 1.5]
    assert read(Currents(2.0, signed=True), state).tolist() == [-2, 1.5]


def test_encoders_need_a_joint_and_currents_a_motor():
    with pytest.raises(InputError, match="there is none"):
        Encoders().spec("joints", Layout([Body("ball")]), 50)
    with pytest.raises(InputError, match="no joint has a motor"):
        Currents().spec("currents", Layout([Body("door")], [JointSpec("hinge", 0, driven=False)]), 50)
