"""`polysense record`, against `polysense twin` and on the wall clock."""

import signal
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import pytest

import polysense
from polysense import InputError
from polysense.cli import main
from tests.hardware_bridge.served import HAND, serve_rig, wait_until
from tests.helpers import interruptible

pytestmark = pytest.mark.realtime


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with serve_rig("TouchSmell-v0", tmp_path_factory.mktemp("twin"), "--streams", "joints,touch") as served:
        yield served.load_arguments("joints")["sources"]["joints"].port


@pytest.fixture
def command(port, tmp_path):
    (tmp_path / "rig.toml").write_text(f"[sources.joints]\ndriver = 'lines'\nport = '{port}'\ntime_column = 0")
    return ["record", "TouchSmell-v0", "--config", str(tmp_path / "rig.toml"), "--out", str(tmp_path / "lab")]


def test_record_keeps_the_users_labels_and_never_the_simulators(command, tmp_path):
    command += ["--streams", "joints,smell", "--engine", "mujoco", "--duration", "0.6"]
    assert main([*command, "--label", "kiwi", "--trials", "2", "--day", "4 Mar 2026"]) == 0
    assert main([*command, "--label", "mug", "--instance", "blue"]) == 0
    data = polysense.open_dataset(tmp_path / "lab")
    assert [(each.label, each.meta["instance"]) for each in data] == [("kiwi", "0"), ("kiwi", "0"), ("mug", "blue")]
    assert data[0].meta["day"] == "2026-03-04" and data[2].meta["simulated_object"] == "mug"
    assert (data[0]["joints"].origin, data[0]["smell"].origin, data[0].actions.shape) == ("real", "simulated", (30, 14))
    assert (np.diff(data[0]["joints"].times) > 0).all() and not data[0].meta["cut_short"]
    assert "kiwi" in polysense.write_page(data[0], tmp_path / "page.html").read_text()
    assert gym.make(HAND, sources=data[0]).reset()[1]["object"] == "kiwi"
    mixed = polysense.generate(
        "TouchSmell-v0", tmp_path / "mixed", 1, sources={"joints": data[0]["joints"]}, streams=["joints", "smell"]
    )
    assert (mixed[0].label, mixed[0].meta["simulated_object"]) == ("kiwi", "orange")
    with pytest.raises(InputError, match="use record"):
        polysense.generate("TouchSmell-v0", tmp_path / "no", 1, **polysense.load_config(tmp_path / "rig.toml"))
    assert main([*command, "--label", "mug", "--day", "3/4/26"]) == 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_kill_loses_less_than_a_second(command, tmp_path, how):
    command = [
        sys.executable,
        "-m",
        "polysense",
        *command,
        "--streams",
        "joints",
        "--label",
        "kiwi",
        "--duration",
        "99",
    ]
    quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, preexec_fn=interruptible, **quiet) as process:
        try:
            wait_until(lambda: list(tmp_path.glob("lab/episodes/*.journal")))
            started = time.monotonic()
            time.sleep(2)
            assert len(polysense.open_dataset(tmp_path / "lab")) == 0  # a trial that is still running is left alone
        finally:
            process.send_signal(how)
        lasted = time.monotonic() - started
    (episode,) = polysense.open_dataset(tmp_path / "lab")
    assert episode.duration > lasted - 1 and episode.meta["cut_short"] and len(episode["joints"].times) > 25
