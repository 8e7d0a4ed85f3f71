"""Devices in TOML files, and the extras that install their libraries."""

import json
import socket
import sys
import tomllib
from pathlib import Path

import gymnasium as gym
import pytest
from packaging.requirements import Requirement

import polysense
from examples.driver import UdpNose
from polysense import DeviceError, InputError, PolysenseError, StreamSpec, drivers
from polysense.hardware_bridge.link import Poller
from tests.hardware_bridge.served import HAND, HOST

PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"
EXTRAS = tomllib.loads(PYPROJECT.read_text())["project"]["optional-dependencies"]


def test_a_users_own_driver_from_a_toml_file(tmp_path):
    (tmp_path / "rig.toml").write_text(
        f"[sources.smell]\ndriver = 'examples.driver:UdpNose'\nport = 0\nhost = '{HOST}'"
    )
    nose = polysense.load_config(tmp_path / "rig.toml")["sources"]["smell"]
    poller = Poller(nose.link)
    assert isinstance(nose, UdpNose) and poller.step()
    with socket.socket(type=socket.SOCK_DGRAM) as board:
        board.sendto(json.dumps({"ratios": [0.7] * 6, "millis": 5}).encode(), nose.socket.getsockname())
    poller.step()
    nose.close()
    assert nose.link.newest("value").value == pytest.approx([0.7] * 6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[sources.smell]\ndriver = 'gas'", "gas_reader"),
        ("[sources.smell]\ndriver = 'gas_reader'", "needs port"),
        ("[sources.smell]\ndriver = 'lines'\nport = 'x'", "convert"),
        ("[sources.smell]\ndriver = 'padded_shape'\nport = 'x'", "pads and orientation"),
        ("[sources]\nsmell = 'nose'", "unknown device"),
        ("[devices.a]\ndriver = 'allegro'\ngain = nan", "gain"),
        ("[devices.a]\ndriver = 'allegro'\n[motors]\ndevices = ['a']", "the rig has wrist_x"),
        ("[devices.a]\ndriver = 'allegro'\n[motors]\ndevices = ['a']\narmed = true", "unknown setting"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, cause, tmp_path):
    (tmp_path / "rig.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        gym.make(HAND, **polysense.load_config(tmp_path / "rig.toml"))


def test_an_absent_port_is_named(tmp_path):
    pytest.importorskip("serial")
    board = drivers.GasReader(str(tmp_path / "absent"))
    assert not Poller(board.link).step()
    board.timeout = 0
    board.boot_time = 0
    with pytest.raises(DeviceError, match="could not open port"):
        board.link.start("test", ["value"])
    board.link.stop("test")


@pytest.mark.parametrize(
    ("device", "module", "extra"),
    [
        (drivers.GasReader("x"), "serial", "serial"),
        (drivers.Microphones(), "sounddevice", "microphones"),
        (drivers.NiCard(), "nidaqmx", "ni"),
        (drivers.Allegro(), "can", "allegro"),
        (drivers.Nao(), "qi", "nao"),
    ],
)
def test_a_missing_library_names_its_own_extra(device, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    device.fit("value", StreamSpec("sound", (1,), "float32", "", 100, -1, 1, "audio"))
    with pytest.raises(PolysenseError, match=rf"\[{extra}\]"):
        device.open()
    assert extra in Requirement(EXTRAS["hardware"][0]).extras & set(EXTRAS)


@pytest.mark.parametrize(
    ("python", "platform", "machine", "has_qi"),
    [
        ("3.12", "linux", "x86_64", True),
        ("3.11", "darwin", "arm64", True),
        ("3.13", "linux", "x86_64", False),
        ("3.11", "linux", "aarch64", False),
        ("3.11", "win32", "AMD64", False),
    ],
)
def test_the_hardware_extra_asks_for_qi_only_where_it_has_a_wheel(python, platform, machine, has_qi):
    where = {"python_version": python, "sys_platform": platform, "platform_machine": machine}
    wanted = [Requirement(line) for extra in Requirement(EXTRAS["hardware"][0]).extras for line in EXTRAS[extra]]
    names = {each.name for each in wanted if each.marker is None or each.marker.evaluate(where)}
    assert ("qi" in names) == has_qi and {"pyserial", "rosbags"} <= names
