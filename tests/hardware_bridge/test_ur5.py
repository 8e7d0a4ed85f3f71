"""The UR5's driver and its emulator. No test here depends on how fast the machine is."""

import socket
import struct
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from polysense import DeviceError, drivers
from polysense.hardware_bridge.drivers import rtde, ur5
from polysense.hardware_bridge.emulators.base import Snapshot
from polysense.hardware_bridge.emulators.ur5 import FORCE_OFFSET, UR5Emulator
from polysense.hardware_bridge.emulators.urscript import ArmController, take_programs
from polysense.hardware_bridge.link import Poller
from tests.hardware_bridge.served import HOST, wait_until
from tests.helpers import python

ANGLES = np.array([0.3, -1.2, 1.0, 0.4, -0.7, 2.0])


@pytest.fixture
def arm(monkeypatch):
    """An emulator that reports some fixed joints and force over and over."""
    monkeypatch.setattr(ur5, "SOCKET_TIMEOUT", 5.0)
    monkeypatch.setattr(rtde, "REPLY_TIMEOUT", 20.0)
    emulator = UR5Emulator(HOST, list(range(6)))
    emulator.set_state("mend")
    arm = SimpleNamespace(emulator=emulator, lock=threading.Lock(), joints=ANGLES, force=np.zeros(6))
    stop = threading.Event()

    def serve():
        clock = 0.0
        while not stop.wait(0.002):
            clock += 0.002
            with arm.lock:
                emulator.serve()
                emulator.publish(Snapshot({"joints": arm.joints, "wrist_force": arm.force}, set(), clock))

    thread = threading.Thread(target=serve)
    thread.start()
    yield arm
    stop.set()
    thread.join()
    emulator.set_state("unplug")


@pytest.fixture
def driver(arm):
    driver = drivers.UR5(HOST, timeout=60, patience=30)
    driver.link.start("test", ["joints"])
    yield driver
    driver.link.stop("test")


def test_another_librarys_client_reads_the_emulator(arm):
    pytest.importorskip("rtde_receive")
    arm.joints = np.zeros(6)
    with arm.lock:
        arm.emulator.set_state("stop")
    script = f"""
import rtde_receive
arm = rtde_receive.RTDEReceiveInterface("{HOST}", 125.0, {list(ur5.VARIABLES)})
print("state", *arm.getActualTCPPose()[:3], *arm.getActualTCPForce(), arm.getRobotMode(), arm.getSafetyMode())
"""
    values = [float(word) for word in python(script).split("state")[-1].split()]
    assert values == pytest.approx([-0.81725, -0.19145, -0.005491, *FORCE_OFFSET, 7, 3])  # the published flange


def test_the_force_is_zeroed_and_turned_to_the_tools_axes(arm, driver):
    assert driver.link.newest("joints").value == pytest.approx(ANGLES)
    arm.force = np.array([3.0, 0.0, -4.0, 0.1, 0.2, 0.3])
    wait_until(lambda: driver.link.newest("load") and driver.link.newest("load").value > 0.01)
    assert driver.link.newest("wrist_force").value.ravel() == pytest.approx(arm.force, abs=1e-9)
    assert driver.link.newest("load").value == pytest.approx(5 / 60)


@pytest.mark.parametrize("rotation", [(0, 0, 0), (1e-9, 0, 0), (0.3, -2.0, 1.1), (0, np.pi, 0)])
def test_the_rotation_is_scipys(rotation):
    vectors = np.array([[1.0, 2, 3], [-4, 5, 6]])
    assert ur5._rotate(vectors, np.array(rotation)) == pytest.approx(Rotation.from_rotvec(rotation).apply(vectors))


@pytest.mark.parametrize(("state", "words"), [("stop", "protective"), ("estop", "emergency"), ("local", "Local mode")])
def test_a_stopped_arm_says_so_and_is_not_commanded(arm, driver, state, words):
    with arm.lock:
        arm.emulator.set_state(state)
    wait_until(driver.get_stop_state)
    with pytest.raises(DeviceError, match=words):
        driver.command(ANGLES, 0.02)
    with arm.lock:
        arm.emulator.set_state("mend")
    wait_until(lambda: not driver.get_stop_state())
    assert not arm.emulator.events


def test_every_mode_but_running_with_normal_or_reduced_limits_is_a_stop():
    modes = [(robot, safety) for robot in range(-1, 9) for safety in range(23)]
    moving = [mode for mode in modes if not ur5._describe_stop({"robot_mode": mode[0], "safety_mode": mode[1]})]
    assert moving == [(7, 1), (7, 2)]


def test_garbage_is_neither_stored_nor_sent(arm, driver):
    with pytest.raises(DeviceError, match="NaN"):
        driver.command(np.full(6, np.nan), 0.02)
    with arm.lock:
        arm.emulator.set_state("garble")
    wait_until(lambda: "NaN" in str(driver.link.problem))
    assert np.isfinite(driver.link.newest("joints").value).all() and not arm.emulator.events


def test_the_last_stop_survives_closing_with_the_state_stream_unread(arm, driver):
    driver.link.stop("test")
    driver.command(ANGLES, 0.02)
    wait_until(lambda: driver._script._socket.recv(1, socket.MSG_PEEK))
    driver.halt()
    driver.close()
    wait_until(lambda: arm.emulator.events and arm.emulator.events[-1].kind == "stop")


def test_a_client_that_closes_without_reading_loses_its_last_script(arm):
    client = socket.create_connection((HOST, ur5.SCRIPT_PORT))
    client.recv(1, socket.MSG_PEEK)
    with arm.lock:
        client.sendall(b"stopj(2)\n")
        client.close()
    wait_until(lambda: not arm.emulator._script.clients)
    assert not arm.emulator.events


def test_a_silent_controller_times_out_and_leaves_other_threads_running(monkeypatch):
    monkeypatch.setattr(rtde, "REPLY_TIMEOUT", 0.3)
    driver = drivers.UR5(HOST)
    with socket.create_server((HOST, rtde.PORT)) as server:
        thread = threading.Thread(target=Poller(driver.link).step)
        thread.start()
        with server.accept()[0] as client:
            assert client.recv(100) == struct.pack(">HBH", 5, 86, 2)
            thread.join(10)
    assert driver.link.problem == "it does not answer RTDE"


def run_script(controller, text, seconds):
    for program in take_programs(bytearray(text.encode())):
        controller.run(program)
    return controller.advance(np.zeros(6), seconds)[0]


def test_a_command_brakes_the_arm_by_itself_and_a_bare_speedj_does_not():
    driver = drivers.UR5(HOST)
    scripts = []
    driver._script.send = lambda host, script: scripts.append(script)
    driver.link.store("joints", np.zeros(6), 0)
    driver.command(np.zeros(6), 0.02)
    driver.command(np.eye(6)[0] * 0.02, 0.02)
    controller = ArmController()
    run_script(controller, "speedj([1, 0, 0, 0, 0, 0], a=8, t=1)\n", 0.5)
    assert run_script(controller, scripts[-1], 1) == pytest.approx(1 * 0.06 + 1**2 / (2 * 8), abs=0.002)
    assert not controller.velocities.any() and not controller.was_cut_off
    run_script(controller, "speedj([1, 0, 0, 0, 0, 0], 8, 0.5)\n", 1)
    assert controller.was_cut_off


def test_programs_are_taken_whole_and_one_with_nan_does_not_compile():
    buffer = bytearray(b"speedj([nan, 0, 0, 0, 0, 0], 8, 1)\nstopj(2)\ndef move():\n  stopj(3)\n")
    assert [program[0].numbers[0] for program in take_programs(buffer)] == [2]
    buffer += b"end\n"
    assert [program[0].numbers[0] for program in take_programs(buffer)] == [3] and not buffer
