"""Microphones on a state with bodies in any order, lazy modes, and gear whine."""

import itertools

import numpy as np
import pytest

from polysense import AirMicrophones, ContactMicrophones, Mount, pose
from polysense.assets.shape import Shape
from polysense.sim.layout import Body, JointSpec, Layout
from polysense.sim.sensors.audio import contact
from polysense.sim.sensors.audio.motors import TOP_FREQUENCY
from polysense.sim.sensors.audio.vibration import Vibrations, bound_fundamental
from polysense.sim.state import POSITION
from tests.sim.sensors.posed_state import PosedState, Push
from validation.bench import ball, block

RATE = 44_100
BAR = block((0.3, 0.02, 0.006))
TIP = ball(0.005)
NAMES = ("frame", "bar", "tip", "idle")
STRIKE = Push("tip", "bar", (0.14, 0, 0.003), (0, 0, 1), 1.0)


def make_state(order, is_robot=False):
    """A bar that is hinged to a frame, a tip to strike it, and a body that nothing touches."""
    bodies = {
        "frame": Body("frame", None, "fixed", mass=1.0, is_robot=is_robot),
        "bar": Body("bar", BAR, "jointed", order.index("frame"), is_robot=is_robot),
        "tip": Body("tip", TIP, "jointed", is_robot=True),
        "idle": Body("idle", block((0.2, 0.1, 0.01), "wood")),
    }
    return PosedState(Layout([bodies[name] for name in order]))


def record(sensor, state):
    """The tip rests on the bar, strikes it, and then slides."""
    probe = sensor.attach(state, np.random.default_rng(0))
    blocks = []
    for velocity in ((0, 0, 0), (0, 0, 0), (0, 0, -0.5), (0.1, 0, 0), (0.1, 0, 0)):
        state.place("tip", pose((0.14, 0, 0.008)), (*velocity, 0, 0, 0))
        state.press(STRIKE)
        state._tick += 1
        blocks.append(probe())
    return np.concatenate(blocks)[:, 0]


def find_peak(samples):
    return np.fft.rfftfreq(len(samples), 1 / RATE)[np.abs(np.fft.rfft(samples)).argmax()]


@pytest.mark.parametrize("is_robot", [False, True])
@pytest.mark.parametrize("carrier", ["frame", "bar", "tip"])
def test_the_order_of_bodies_does_not_change_an_impact(carrier, is_robot):
    for sensor in (ContactMicrophones([Mount(carrier)]), AirMicrophones([Mount(carrier, (0, 0.3, 0))])):
        orders = itertools.permutations(NAMES)
        # Up to the slide, whose random surface follows which body is first.
        first, *others = (record(sensor, make_state(order, is_robot))[: 3 * 882] for order in orders)
        assert first.any()
        for other in others:
            assert np.abs(other - first).max() < 1e-5 * np.abs(first).max()


def test_an_objects_ringing_crosses_its_hinge():
    on_bar, on_frame = (record(ContactMicrophones([Mount(name)]), make_state(NAMES)) for name in ("bar", "frame"))
    ringing = slice(2 * 882 + 100, 3 * 882)
    share = contact.JOINT_TRANSMISSION * BAR.kilograms / (BAR.kilograms + 1.0)
    assert on_bar[ringing].any()
    assert np.abs(on_frame - share * on_bar)[ringing].max() < 1e-4 * np.abs(on_bar[ringing]).max()


@pytest.mark.parametrize("sensor", [ContactMicrophones([Mount("tip")]), AirMicrophones([Mount("frame", (0, 0.3, 0))])])
def test_modes_are_derived_only_when_excited_and_sound_as_if_they_had_been_there(sensor, monkeypatch):
    analysed = []
    derive = Shape.modes
    monkeypatch.setattr(Shape, "modes", lambda shape, *args: analysed.append(shape) or derive(shape, *args))
    state = make_state(NAMES)
    sensor.attach(state, np.random.default_rng(0))
    assert not analysed
    lazy = record(sensor, state)
    assert {shape.key for shape in analysed} - {TIP.shape.key} == {BAR.shape.key}

    construct = Vibrations.__init__

    def construct_eagerly(vibrations, state, rate, resonators):
        construct(vibrations, state, rate, resonators)
        for index in set(resonators):
            vibrations._load_modes(index, state.layout.solids[index])
            vibrations.excitation.bodies["awaits_modes"][index] = False
            vibrations.excited.append(index)

    monkeypatch.setattr(Vibrations, "__init__", construct_eagerly)
    np.testing.assert_array_equal(record(sensor, make_state(NAMES)), lazy)


@pytest.mark.slow
@pytest.mark.parametrize("sides", [(0.04, 0.04, 0.04), (0.04, 0.042, 0.044), (0.02, 0.04, 0.08)])
@pytest.mark.parametrize("poisson", [0.0, 0.45])
def test_the_bound_lies_below_a_boxs_fundamental(sides, poisson):
    box = block(sides, "wood", poisson=poisson)
    fundamental = box.shape.modes(poisson).frequencies[0] * np.sqrt(11e9 / 750) / box.scale
    assert 0.25 * fundamental < bound_fundamental(box) < fundamental


def test_a_small_stiff_box_is_heard_with_no_modal_analysis(monkeypatch):
    monkeypatch.delattr(Shape, "modes")
    state = PosedState(Layout([Body("tip", block((0.01,) * 3)), Body("bar", block((0.04, 0.042, 0.044), "wood"))]))
    assert record(ContactMicrophones([Mount("bar")]), state).any()
    assert bound_fundamental(TIP) == 0


def record_whine(speed, top_speed=1.0):
    state = PosedState(Layout([Body("wheel", mobility="jointed")], [JointSpec("axle", 0, speed=top_speed)]))
    state._joints[-1, POSITION] = speed * state.dt
    probe = ContactMicrophones([Mount("wheel")], motor_noise=1.0).attach(state, np.random.default_rng(0))
    return np.concatenate([probe() for _ in range(51)][1:])[:, 0]


@pytest.mark.parametrize("speed", [1, 4, 7])
def test_gear_whine_follows_a_joint_past_its_top_speed_with_no_aliased_harmonics(speed):
    heard = record_whine(speed + 0.005)
    assert find_peak(heard) == pytest.approx(speed * TOP_FREQUENCY)
    magnitudes = np.abs(np.fft.rfft(heard))
    is_harmonic = np.arange(len(magnitudes)) % (speed * TOP_FREQUENCY) == 0
    assert magnitudes[~is_harmonic].max() < 2e-3 * magnitudes.max()


@pytest.mark.parametrize(("speed", "top_speed"), [(10, 1), (17, 1), (1e4, 1), (5, np.inf)])
def test_gear_whine_is_silent_above_the_nyquist_frequency_or_with_no_top_speed(speed, top_speed):
    assert not record_whine(speed, top_speed).any()
