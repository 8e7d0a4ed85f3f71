"""The NAO's drivers, through qi, against an emulator that is stepped by hand."""

from contextlib import closing

import numpy as np
import pytest

from polysense import StreamSpec, drivers
from polysense.hardware_bridge.drivers import nao
from polysense.hardware_bridge.emulators.base import Snapshot
from polysense.hardware_bridge.emulators.nao import NaoEmulator
from tests.hardware_bridge.fakes import use_fake_clock
from tests.hardware_bridge.served import HOST

pytest.importorskip("qi")
IMAGE = (np.arange(120 * 160 * 3) % 256).astype(np.uint8).reshape(120, 160, 3)


@pytest.fixture
def robot(monkeypatch):
    monkeypatch.setattr(nao, "MOTION_TIMEOUT", 20_000)
    monkeypatch.setattr(nao, "CALL_TIMEOUT", 20_000)
    emulator = NaoEmulator(HOST, list(range(14)), np.full(14, 5.0))
    emulator.set_state("mend")
    emulator.steer(np.zeros(14), 0.02)
    emulator.publish(Snapshot({"joints": np.zeros(14), "currents": np.zeros(14), "camera": IMAGE}, {"camera"}, 1.0))
    yield emulator
    emulator.set_state("unplug")


@pytest.mark.parametrize(("state", "words"), [("life", "Autonomous Life on"), ("stop", "at rest")])
def test_it_is_not_moved_until_it_is_woken_up_with_life_off(robot, state, words):
    robot.set_state(state)
    with closing(robot.make_driver()) as driver:
        driver.open()
        list(driver.poll())
        assert words in driver.get_stop_state() and robot.state == state
        driver.wake_up()
        assert driver._ask_stop_state() is None and robot.state == "mend"


@pytest.mark.parametrize(("measured", "age", "held"), [(0.04, 0, 0.1), (-0.15, 0, -0.05), (-0.15, 1, 0.1)])
def test_a_stop_ends_the_motion_does_not_let_the_arm_sag_and_eases_a_blocked_joint(robot, measured, age, held):
    targets = np.zeros(14)
    with closing(robot.make_driver()) as driver:
        clock = use_fake_clock(driver)
        driver.open()
        driver.command(np.full(14, 0.25), 0.02)
        robot.steer(targets, 0.02)
        driver.link.store("joints", np.full(14, measured), clock.now - age)
        driver.halt()
    robot.steer(targets, 1.0)
    assert targets == pytest.approx(held)


def test_the_camera_works_after_more_than_six_clients_were_killed(robot):
    for _ in range(8):
        camera = drivers.NaoCamera(robot.url)
        camera.fit("value", StreamSpec("camera", IMAGE.shape, "uint8", "sRGB", 30, 0, 255, "image"))
        camera.open()
        (sample,) = camera.poll()
        assert (sample.value == IMAGE).all()
        camera._session.close()  # with no unsubscribing
    assert len(robot.subscriptions) == 2
