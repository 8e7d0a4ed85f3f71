"""Each sensor's driver, through its real library, against `polysense twin` and on the wall clock."""

import json
import os
import pickle
import time
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest

import polysense
from polysense.cli import main
from polysense.hardware_bridge.emulators import sound_card
from tests.hardware_bridge.served import HAND, break_and_mend, is_valid, serve_rig, step_until
from tests.helpers import python
from validation.episodes import play

pytestmark = pytest.mark.realtime


@pytest.fixture(scope="module")
def hand(tmp_path_factory):
    with serve_rig("TouchSmell-v0", tmp_path_factory.mktemp("twin"), "--object", "orange") as served:
        yield served


def test_the_hands_streams_come_through_every_driver_and_no_engine_is_loaded(hand):
    script = f"""
import json, sys, time, gymnasium as gym, numpy as np, polysense
env = gym.make("{HAND}", **polysense.load_config({str(hand.config)!r}), duration=12)
simulated = gym.make("{HAND}").observation_space
observation, info = env.reset()
seen = {{name: [] for name in observation}}
over = False
start = time.monotonic()
while not over:
    observation, reward, _, over, info = env.step(env.action_space.sample())
    assert observation in simulated or set(observation) < set(simulated)
    for name in (name for name in observation if info["valid"][name]):
        seen[name].append(observation[name])
assert time.monotonic() - start > 11.9 and "late" in info and "object" not in info
env.close()
assert not info["reward_available"] and not {{"pybullet", "mujoco"}} & set(sys.modules)
print(json.dumps({{name: [len(each), float(np.min(each)), float(np.max(each))] for name, each in seen.items()}}))
"""
    found = json.loads(python(script, env=os.environ | hand.variables))
    direct = play(gym.make(HAND, objects=["orange"], engine="mujoco"), 0)[0]
    assert set(found) == set(direct) - (set() if sound_card.has_pulseaudio() else {"sound"})
    assert all(count > 300 for count, *_ in found.values()), found
    # Other grasps of other oranges, so alike only in size.
    assert 0.3 < found["touch"][2] / direct["touch"].max() < 3 and found["smell"][1] < 0.3
    assert found["joints"][2] == pytest.approx(direct["joints"].max(), rel=0.3) and found["camera"][2] > 200
    assert 0.02 < found.get("sound", [0, 0, 1])[2] < 200


@pytest.mark.parametrize(
    ("stream", "states"),
    [
        ("touch", ["stall", "garble", "unplug"]),
        ("smell", ["stall", "garble", "unplug"]),
        ("joints", ["garble", "unplug"]),
        ("camera", ["stall", "unplug"]),
    ],
)
def test_a_broken_device_says_so_and_comes_back(hand, stream, states):
    with hand.open_env(stream) as env:
        break_and_mend(hand.order, env, stream, stream, states)


def test_a_mixed_rig_keeps_real_time_and_reports_late_steps(hand):
    with hand.open_env("touch", "joints", sources=hand.load_arguments("touch")["sources"]) as env:
        observation, info = env.reset(seed=0)
        agent = polysense.agents.scripted(env)
        assert "object" not in info and info["simulated_object"] and info["reward_available"]
        env.step(agent.act(observation))
        time.sleep(1)
        observation, *_, info = env.step(agent.act(observation))
        assert 0.9 < info["late"] < 2
        assert not info["valid"]["touch"] or info["time"] - info["sample_time"]["touch"] < 0.1
        assert step_until(env, lambda observation, info: info["late"] == 0 and info["valid"]["touch"])
        pickled = pickle.dumps(env)
    with closing(pickle.loads(pickled)) as copy:  # only now, since the card has one task at a time
        assert copy.reset()[1]["valid"]["joints"]


def test_doctor_probes_devices_and_fails_on_an_absent_one(hand, tmp_path, capsys):
    port = hand.load_arguments("smell")["sources"]["smell"].port
    text = f"[sources.smell]\ndriver = 'gas_reader'\nport = '{port}'\nsettle = 0\n"
    text += f"[sources.joints]\ndriver = 'lines'\nport = '{tmp_path}/absent'\ntimeout = 0.3\nboot_time = 0"
    (tmp_path / "rig.toml").write_text(text)
    assert main(["doctor", "TouchSmell-v0", "--config", str(tmp_path / "rig.toml")]) == 1
    smell, joints = capsys.readouterr().out.splitlines()
    assert "samples at" in smell and "R/R0" in smell and "could not open port" in joints


@pytest.mark.skipif(not sound_card.has_pulseaudio(), reason="no PulseAudio")
def test_microphones_are_mapped_resampled_and_mended(tmp_path):
    script = f"""
import itertools, os, pathlib, threading, time, gymnasium as gym, numpy as np, polysense
from polysense.hardware_bridge.emulators.base import Snapshot
from polysense.hardware_bridge.emulators.sound_card import SoundCardEmulator
from tests.hardware_bridge.served import break_and_mend, step_until
spec = polysense.StreamSpec("tones", (4,), "float32", "", 48000.0, -1, 1, "audio")
emulator = SoundCardEmulator(pathlib.Path({str(tmp_path)!r}), spec)
os.environ["PULSE_SERVER"] = emulator.address
lock = threading.Lock()
def feed():
    start = time.monotonic()
    for step in itertools.count():
        tones = 0.5 * np.sin(2 * np.pi * np.outer((960 * step + np.arange(960)) / 48000, [500, 1000, 1500, 2000]))
        with lock:
            if emulator.is_sending:
                emulator.publish(Snapshot({{"tones": tones}}, {{"tones"}}, 0))
        time.sleep(max(start + 0.02 * step - time.monotonic(), 0))
def order(text):
    with lock:
        emulator.set_state(text.split()[0])
blocks = []
def has_an_unbroken_run(observation, info):
    blocks[:] = [*blocks, observation["sound"][:, 0]] if info["valid"]["sound"] else []
    return len(blocks) == 30
order("mend")
threading.Thread(target=feed, daemon=True).start()
card = polysense.drivers.Microphones("pulse", channels=[3], rate=48000, gain=10)
env = gym.make("{HAND}", streams=["sound"], sources={{"sound": card}}, duration=600).unwrapped
try:
    env.reset()
    step_until(env, has_an_unbroken_run)
    sound = np.concatenate(blocks[-5:])
    power = np.abs(np.fft.rfft(sound)) ** 2
    print(power.argmax() * 10, round(float(sound.max())), power.max() / power.sum() > 0.99)
    break_and_mend(order, env, "sound", "sound", ["stall", "unplug"])
finally:
    env.close()
    order("unplug")
"""
    assert python(script).split() == ["2000", "5", "True"]


def test_the_shapes_two_streams_share_one_port(tmp_path):
    with (
        serve_rig("ShapeHandling-v0", tmp_path, "--streams", "pads,orientation") as served,
        served.open_env("pads", "orientation") as env,
    ):
        env.reset()
        seen = [step_until(env, is_valid("pads"))[0] for _ in range(80)]
        assert 1 < np.mean([each["pads"].sum() for each in seen]) < 14
        assert len({each["pads"].tobytes() for each in seen}) > 3
        assert np.linalg.norm([each["orientation"] for each in seen], axis=1) == pytest.approx(1, abs=1e-3)
        break_and_mend(served.order, env, "pads", "shape", ["garble", "unplug"])
