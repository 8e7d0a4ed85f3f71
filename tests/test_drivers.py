"""Each driver, through its real library, against a twin that speaks its protocol; and then against a broken one."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
import tty
from contextlib import suppress

import gymnasium as gym
import numpy as np
import pytest

import polysense
from examples.driver import UdpNose
from polysense import DeviceError, InputError, drivers
from polysense.cli import main
from polysense.hardware_bridge import packets
from polysense.hardware_bridge.clock import ClockMap
from polysense.hardware_bridge.device import MOST_SAMPLES
from polysense.hardware_bridge.twin import sound_card
from tests.helpers import interruptible, python
from tests.twins import HOST, twin, until
from validation.episodes import play

# These run on the wall clock, and the guards rightly trip when a busy machine stalls a twin.
pytestmark = pytest.mark.flaky(reruns=2, reruns_delay=5)

HAND = "polysense/TouchSmell-v0"


@pytest.fixture(scope="module")
def hand(tmp_path_factory):
    with twin("TouchSmell-v0", tmp_path_factory.mktemp("twin"), "--object", "orange") as served:
        yield served


def valid(stream):
    return lambda observation, info: info["valid"][stream]


def broken_and_mended(served, env, stream, device, ways):
    env.reset()
    for way in ways:
        until(env, valid(stream))
        served.order(f"{way} {device}")
        _, info = until(env, lambda observation, info: not info["valid"][stream])
        assert info["problems"][stream]
        until(env, lambda observation, now, info=info: now["time"] > info["time"] + 0.5)
        # Nothing is passed off as fresh while it lasts.
        for _ in range(25):
            now = until(env, lambda observation, info: True)[1]
            assert not now["valid"][stream] and now["sample_time"][stream] < now["time"] - 0.4
        served.order(f"mend {device}")
        now = until(env, valid(stream))[1]
        assert now["sample_time"][stream] > now["time"] - 0.7


def test_packets_survive_any_cut_and_any_damage():
    rng = np.random.default_rng(0)
    payloads = [rng.bytes(24) for _ in range(300)]
    # The sequence number and the clock both wrap in here.
    frames = [packets.packed(packets.GAS, 65_400 + i, 4290 + 0.1 * i, each) for i, each in enumerate(payloads)]
    spoilt = set(rng.choice(300, 40, replace=False).tolist()) - {0, 299}
    for i in spoilt:
        frame, at = bytearray(frames[i]), rng.integers(len(frames[i]))
        frame[at] ^= int(rng.integers(1, 256))
        frames[i] = bytes(frame[: at if i % 3 == 0 else None]) + packets.SYNC * (i % 2)
    data, parser, found = b"".join(frames), packets.Parser(packets.GAS, 24), []
    for part in np.split(np.frombuffer(data, np.uint8), np.sort(rng.integers(len(data), size=700))):
        found += parser.feed(part.tobytes())
        assert len(parser.waiting) < 36
    good = sorted(set(range(300)) - spoilt)
    assert [each.payload for each in found] == [payloads[i] for i in good] and parser.lost == len(spoilt)
    assert [each.time for each in found] == pytest.approx(4290 + 0.1 * np.array(good), abs=1e-5)


def test_the_documented_packet_is_the_one_sent():
    payload = packets.shape_payload(np.arange(24) == 9, np.array([1.0, 0, 0, 0]))
    assert (
        packets.packed(packets.SHAPE, 7, 1.0, payload)[:-2].hex()
        == "a55a010b070040420f00" + "000200" + "0040" + "0000" * 3
    )
    assert packets.crc_hqx(b"123456789", 0xFFFF) == 0x29B1  # the published check value of CRC-16/CCITT-FALSE


@pytest.mark.parametrize(("rate", "drift"), [(40, 500e-6), (700 / 14, -200e-6), (10, 50e-6), (1, 100e-6)])
def test_a_drifting_clock_is_mapped_within_2_5_ms_for_ten_minutes(rate, drift):
    rng, clock, true = np.random.default_rng(0), ClockMap(), np.arange(0, 600, 1 / rate)
    delays = 0.0005 + rng.exponential(0.002, len(true)) + 0.3 * (true % 97 > 95)  # with a hitch now and then
    arrivals = np.maximum.accumulate(true + delays)
    errors = (
        np.array([clock(123 + t * (1 + drift), 5000 + at) for t, at in zip(true, arrivals, strict=True)]) - true - 5000
    )
    assert np.abs(errors[true > max(15, 60 / rate)]).max() < 0.0025 and clock.drift == pytest.approx(-drift, abs=1e-5)


def test_the_hands_streams_come_through_every_driver_and_no_engine_is_loaded(hand):
    script = f"""
import json, sys, time, gymnasium as gym, numpy as np, polysense
env = gym.make("{HAND}", **polysense.load_config({str(hand.config)!r}), duration=12)
simulated = gym.make("{HAND}").observation_space
observation, info = env.reset()
seen, over, start = {{name: [] for name in observation}}, False, time.monotonic()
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
    ran = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | hand.variables, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    found = json.loads(ran.stdout)
    direct = play(gym.make(HAND, objects=["orange"], engine="mujoco"), 0)[0]
    assert set(found) == set(direct) - ({"sound"} if not sound_card.available() else set())
    assert all(count > 300 for count, *_ in found.values())
    # Other grasps of other oranges, so alike only in size.
    assert 0.3 < found["touch"][2] / direct["touch"].max() < 3 and found["smell"][1] < 0.3
    assert found["joints"][2] == pytest.approx(direct["joints"].max(), rel=0.3) and found["camera"][2] > 200
    assert 0.02 < found.get("sound", [0, 0, 1])[2] < 200


@pytest.mark.parametrize(
    ("stream", "ways"),
    [("touch", ["stall", "garble", "unplug"]), ("smell", ["stall", "garble", "unplug"]),
     ("joints", ["garble", "unplug"]), ("camera", ["stall", "unplug"])],
)  # fmt: skip
def test_a_broken_device_says_so_and_comes_back(hand, stream, ways):
    with hand.env(stream) as env:
        broken_and_mended(hand, env, stream, stream, ways)


@pytest.mark.skipif(not sound_card.available(), reason="no PulseAudio")
def test_microphones_are_mapped_resampled_and_mended(tmp_path):
    script = f"""
import os, pathlib, time, types, numpy as np, polysense, threading
from polysense.hardware_bridge.twin.sound_card import SoundServer
from polysense.hardware_bridge.twin.server import Moment
from tests.test_drivers import broken_and_mended, until, gym, HAND
spec = polysense.StreamSpec("s", (4,), "float32", "", 48000.0, -1, 1, "audio")
server = SoundServer(pathlib.Path({str(tmp_path)!r}), spec)
os.environ["PULSE_SERVER"], lock = server.address, threading.Lock()
def feed():
    start = time.monotonic()
    for step in range(10**6):
        tones = 0.5 * np.sin(2 * np.pi * np.outer((960 * step + np.arange(960)) / 48000, [500, 1000, 1500, 2000]))
        with lock:
            server.state in ("mend", "garble") and server.publish(Moment({{"s": tones}}, {{"s"}}, 0))
        time.sleep(max(start + 0.02 * step - time.monotonic(), 0))
def order(text):
    with lock:
        server.become(text.split()[0])
order("mend")
threading.Thread(target=feed, daemon=True).start()
card = polysense.drivers.Microphones("pulse", channels=[3], rate=48000, gain=10)
env = gym.make(HAND, streams=["sound"], sources={{"sound": card}}, duration=600).unwrapped
try:
    env.reset()
    run = []
    until(env, lambda o, i: (run.append(o["sound"][:, 0]) if i["valid"]["sound"] else run.clear()) or len(run) == 30)
    sound = np.concatenate(run[-5:])
    power = np.abs(np.fft.rfft(sound)) ** 2
    print(power.argmax() * 10, round(float(sound.max())), power.max() / power.sum() > 0.99)
    broken_and_mended(types.SimpleNamespace(order=order), env, "sound", "sound", ["stall", "unplug"])
finally:
    env.close()
    order("unplug")
"""
    assert python(script).split() == ["2000", "5", "True"]


def test_the_shapes_two_streams_share_one_port_and_feed_the_same_agent(tmp_path):
    with (
        twin("ShapeHandling-v0", tmp_path, "--streams", "pads,orientation") as served,
        served.env("pads", "orientation") as env,
    ):
        env.reset()
        seen = [until(env, lambda observation, info: info["valid"]["pads"])[0] for _ in range(80)]
        assert (
            1 < np.mean([each["pads"].sum() for each in seen]) < 14
            and len({each["pads"].tobytes() for each in seen}) > 3
        )
        assert np.linalg.norm([each["orientation"] for each in seen], axis=1) == pytest.approx(1, abs=1e-3)
        broken_and_mended(served, env, "pads", "shape", ["garble", "unplug"])


def test_a_mixed_rig_keeps_real_time_reports_late_steps_and_bounds_its_buffers(hand):
    with hand.env("touch", "joints", sources=hand.arguments("touch")["sources"]) as env:
        observation, info = env.reset(seed=0)
        agent = polysense.agents.scripted(env)
        assert "object" not in info and info["simulated_object"] and info["reward_available"]
        env.step(agent.act(observation))
        time.sleep(6)
        observation, *_, info = env.step(agent.act(observation))
        assert 5.9 < info["late"] < 7 and len(env.sources["touch"]._link.buffers["value"]) <= MOST_SAMPLES
        assert not info["valid"]["touch"] or info["time"] - info["sample_time"]["touch"] < 0.1
        assert until(env, lambda observation, info: info["late"] == 0 and info["valid"]["touch"])
        assert pickle.loads(pickle.dumps(env)).reset()[1]["valid"]["joints"]


@pytest.fixture
def board():
    """A pseudo-terminal's path, and the list of lines that it prints over and over."""
    (near, far), lines, stop = os.openpty(), [], threading.Event()
    tty.setraw(far)
    os.set_blocking(near, False)

    def talk():
        while not stop.wait(0.01):
            with suppress(BlockingIOError):
                os.write(near, "".join(lines).encode())

    thread = threading.Thread(target=talk)
    thread.start()
    yield os.ttyname(far), lines
    stop.set()
    thread.join()
    os.close(near)
    os.close(far)


@pytest.mark.parametrize(
    ("clean", "exposed", "settings"),
    [
        (
            "9,100,200,300,400,500,600\r\n",
            "9,50,200,300,400,500,300\r\n",
            {"columns": range(1, 7), "convert": "resistance"},
        ),
        ("ready\na: 1 b=1 c:1 d:1 e:1 f:1\n", "a: 0.5 b=1 c:1 d:1 e:1 f:.5\n", {"unit": "R/R0"}),
        ("1,0;1;1;1;1;1\n", "0,5;1;1;1;1;0,5\n", {"unit": "R/R0"}),
        # Over a load like the sensor, 5 V gives 2.5 V; and once the sensor has halved, 3.33 V.
        (
            "512\t512\t512\t512\t512\t512\n",
            "682.67\t512\t512\t512\t512\t682.67\n",
            {"convert": "divider", "scale": 5 / 1024},
        ),
    ],
)
def test_any_board_that_prints_numbers(board, clean, exposed, settings):
    path, lines = board
    lines.append(clean)
    env = gym.make(HAND, streams=["smell"], sources={"smell": drivers.Lines(path, settle=0.3, **settings)}).unwrapped
    try:
        assert env.reset()[0]["smell"] == pytest.approx(1)
        lines[:] = [exposed, "1,2\n"]
        observation, _ = until(env, lambda observation, info: observation["smell"][0] < 0.9)
        assert observation["smell"] == pytest.approx([0.5, 1, 1, 1, 1, 0.5], abs=1e-3)
    finally:
        env.close()


def test_a_users_own_driver_from_a_toml_file(tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as nose:
        nose.bind((HOST, 0))
        port = nose.getsockname()[1]
    text = f"streams = ['smell']\n[sources.smell]\ndriver = 'examples.driver:UdpNose'\nport = {port}\nhost = '{HOST}'"
    (tmp_path / "rig.toml").write_text(text)
    given, stop = polysense.load_config(tmp_path / "rig.toml"), threading.Event()
    assert isinstance(given["sources"]["smell"], UdpNose)

    def talk():
        with socket.socket(type=socket.SOCK_DGRAM) as nose:
            while not stop.wait(0.02):
                nose.sendto(json.dumps({"ratios": [0.7] * 6, "millis": 1000 * time.monotonic()}).encode(), (HOST, port))

    threading.Thread(target=talk, daemon=True).start()
    env = gym.make(HAND, **given).unwrapped
    try:
        env.reset()
        infos = [until(env, lambda observation, info: True) for _ in range(50)]
    finally:
        stop.set()
        env.close()
    assert infos[-1][0]["smell"] == pytest.approx(0.7) and 5 <= len({i["sample_time"]["smell"] for _, i in infos}) <= 12


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[sources.smell]\ndriver = 'gas'", "gas_reader"),
        ("[sources.smell]\ndriver = 'gas_reader'", "needs port"),
        ("[sources.smell]\ndriver = 'lines'\nport = 'x'", "convert"),
        ("[sources.smell]\ndriver = 'padded_shape'\nport = 'x'", "pads and orientation"),
        ("[sources]\nsmell = 'nose'", "unknown device"),
        ("[devices.a]\ndriver = 'allegro'\n[motors]\ndevices = ['a']", "the rig has wrist_x"),
        ("[devices.a]\ndriver = 'allegro'\n[motors]\ndevices = ['a']\narmed = true", "unknown setting"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, cause, tmp_path):
    (tmp_path / "rig.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        gym.make(HAND, **polysense.load_config(tmp_path / "rig.toml"))


def test_doctor_probes_devices_and_fails_on_an_absent_one(hand, tmp_path, capsys):
    port = hand.arguments("smell")["sources"]["smell"].port
    text = f"[sources.smell]\ndriver = 'gas_reader'\nport = '{port}'\nsettle = 0\n"
    text += f"[sources.joints]\ndriver = 'lines'\nport = '{tmp_path}/absent'\ntimeout = 0.3"
    (tmp_path / "rig.toml").write_text(text)
    assert main(["doctor", "TouchSmell-v0", "--config", str(tmp_path / "rig.toml")]) == 1
    smell, joints = capsys.readouterr().out.splitlines()
    assert "samples at" in smell and "R/R0" in smell and "could not open port" in joints
    with pytest.raises(DeviceError, match="could not open port"):
        gym.make(HAND, **polysense.load_config(tmp_path / "rig.toml"), streams=["joints", "smell"]).reset()


def recording(hand, tmp_path, *flags):
    port = hand.arguments("joints")["sources"]["joints"].port
    (tmp_path / "rig.toml").write_text(f"[sources.joints]\ndriver = 'lines'\nport = '{port}'\ntime_column = 0")
    return ["record", "TouchSmell-v0", "--config", str(tmp_path / "rig.toml"), "--out", str(tmp_path / "lab"), *flags]


def test_record_keeps_the_users_labels_and_never_the_simulators(hand, tmp_path):
    flags = "--streams", "joints,smell", "--engine", "mujoco", "--duration", "0.6"
    assert main(recording(hand, tmp_path, *flags, "--label", "kiwi", "--trials", "2", "--day", "4 Mar 2026")) == 0
    assert main(recording(hand, tmp_path, *flags, "--label", "mug", "--instance", "blue")) == 0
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
    assert main(recording(hand, tmp_path, *flags, "--label", "mug", "--day", "3/4/26")) == 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_kill_loses_less_than_a_second(hand, tmp_path, how):
    command = recording(hand, tmp_path, "--streams", "joints", "--label", "kiwi", "--duration", "100")
    with subprocess.Popen(
        [sys.executable, "-m", "polysense", *command],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=interruptible,
    ) as process:
        while not list(tmp_path.glob("lab/episodes/*.journal")):
            assert process.poll() is None
            time.sleep(0.01)
        started = time.monotonic()
        time.sleep(2)
        assert len(polysense.open_dataset(tmp_path / "lab")) == 0  # a trial that is still running is left alone
        process.send_signal(how)
        lasted = time.monotonic() - started
    (episode,) = polysense.open_dataset(tmp_path / "lab")
    assert episode.duration > lasted - 1 and episode.meta["cut_short"] and len(episode["joints"].times) > 25
