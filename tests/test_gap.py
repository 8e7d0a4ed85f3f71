"""Calibration recovers what was hidden in a simulation, and validation finds what was planted in one."""

import json
from dataclasses import asdict
from pathlib import Path, PurePath

import gymnasium as gym
import numpy as np
import pytest

import polysense
from polysense import InputError, Placement, StreamSpec, Transducer, calibrate_material, calibrate_sensor, pose
from polysense.cli import main
from polysense.core.signals.transducer import Instrument
from polysense.datasets.importing import write_takes
from polysense.datasets.importing.series import Series
from validation import bench, sound

HAND = "polysense/TouchSmell-v0"


def stored(folder, takes):
    rows = [
        (PurePath(str(i)), take, {"label": "x", "fingerprint": f"{folder.name}{i}"}) for i, take in enumerate(takes)
    ]
    return write_takes(folder, rows)


def through(hidden, true, rate, seed):
    spec = StreamSpec("s", true.shape[1:], "float32", "", rate, -1e9, 1e9)
    return Instrument(hidden, spec, np.random.default_rng(seed))(true)


def recovered(profile, stream, hidden, *names):
    found = profile.sensors[stream]["transducer"]
    assert {name: found[name] for name in names} == pytest.approx(
        {name: asdict(hidden)[name] for name in names}, rel=0.05
    )


def test_a_sensor_is_recovered_beside_a_reference(tmp_path):
    hidden = Transducer(1.3, -0.4, noise=0.02, drift=0.03, drift_time=1.5, rise_time=0.4, fall_time=0.9, response=0.8)
    truths = np.repeat(np.random.default_rng(0).uniform(0.5, 6, (6, 100, 3)), 60, 1)
    takes = [
        {"s": Series(through(hidden, x, 20, i), rate=20), "true": Series(x, rate=20)} for i, x in enumerate(truths)
    ]
    profile = calibrate_sensor(stored(tmp_path, takes), "s", reference="true")
    recovered(profile, "s", hidden, "gain", "offset", "noise", "drift", "rise_time", "fall_time", "response")
    assert profile.sensors["s"]["transducer"]["drift_time"] == pytest.approx(1.5, rel=0.1)


@pytest.mark.parametrize("step", [0.03, 0.0])
def test_a_converters_step_is_found_and_taken_out_of_the_noise(tmp_path, step):
    hidden = Transducer(noise=0.02, step=step)
    takes = [{"s": Series(through(hidden, np.zeros((3000, 6)), 20, i), rate=20)} for i in range(5)]
    found = calibrate_sensor(stored(tmp_path, takes), "s").sensors["s"]["transducer"]
    assert (found.get("step", 0), found["noise"]) == pytest.approx((step, 0.02), rel=0.05)


def test_noise_drift_bias_and_lag_are_recovered_with_no_reference(tmp_path):
    hidden = Transducer(noise=0.02, drift=0.015, drift_time=0.5, offset_spread=0.2)
    takes = [{"s": Series(through(hidden, np.zeros((3000, 60)), 20, i), rate=20)} for i in range(15)]
    recovered(
        calibrate_sensor(stored(tmp_path / "a", takes), "s", rest=0),
        "s",
        hidden,
        "noise",
        "drift",
        "drift_time",
        "offset_spread",
    )
    hidden, pulse = Transducer(noise=0.003, rise_time=25, fall_time=70), np.repeat([0, 1, 0], [30, 50, 40])[:, None]
    takes = [{"s": Series(through(hidden, 1 - pulse * [0.6, 0.2, 0.05 * i], 1 / 6, i), rate=1 / 6)} for i in range(5)]
    recovered(calibrate_sensor(stored(tmp_path / "b", takes), "s", pulses=True), "s", hidden, "rise_time", "fall_time")


def test_the_whole_way_from_a_simulated_recording_to_an_environment(tmp_path, capsys):
    hidden = Transducer(0.85, 0.06, noise=0.004, rise_time=1.2, fall_time=0.7, response=1.3)
    settings = {"streams": ["smell"], "engine": "mujoco", "truth": ["clean"], "objects": ["orange", "arm"]}
    polysense.generate("TouchSmell-v0", tmp_path / "d", 6, sensors={"smell": {"transducer": hidden}}, **settings)
    flags = ["--stream", "smell", "--reference", "clean", "--split", "all", "--out", str(tmp_path / "p.json")]
    assert main(["calibrate", str(tmp_path / "d"), *flags]) == 0
    recovered(
        polysense.load_profile(tmp_path / "p.json"),
        "smell",
        hidden,
        "gain",
        "offset",
        "noise",
        "rise_time",
        "fall_time",
        "response",
    )
    for name in (HAND, "polysense/RubbleRescue-v0"):
        assert gym.make(name, profile=tmp_path / "p.json").unwrapped.setup.sensors[
            "smell"
        ].transducer.response == pytest.approx(1.3, rel=0.05)
    with pytest.raises(InputError, match="profile is for smell"):
        gym.make("polysense/ShapeHandling-v0", profile=tmp_path / "p.json")
    assert main(["validate", str(tmp_path / "d"), str(tmp_path / "d"), "--profile", str(tmp_path / "p.json")]) == 2
    assert "not fitted" in capsys.readouterr().err


def test_a_materials_give_is_recovered_from_a_press(tmp_path, engine):
    foam = bench.block((0.06, 0.06, 0.04), "foam", stiffness=900.0, relaxation=0.3, relaxation_time=0.8)
    world = bench.world_of(
        bench.gantry(bench.ball(0.01), 0.052), Placement(foam, pose((0, 0, 0.02)), fixed=True), engine=engine
    )
    probes = lambda: world.joints[-1, 0, 1:], lambda: world.forces[bench.TOOL].sum(keepdims=True)
    travel, force = bench.run(world, 4, bench.ramp((0, 0), (0, -0.012), 0.6), *probes)
    data = stored(tmp_path, [{"force": Series(force, rate=50), "travel": Series(travel, rate=50)}])
    found = calibrate_material(data, "fruit", "force", travel="travel")
    assert found.materials["fruit"] == pytest.approx(
        {"stiffness": 900, "relaxation": 0.3, "relaxation_time": 0.8}, rel=0.05
    )
    found.save(tmp_path / "p.json")
    env = gym.make(HAND, objects=["orange"], streams=["joints"], profile=tmp_path / "p.json").unwrapped
    assert env.reset() and env.object.stiffness == pytest.approx(900, rel=0.05)


def test_a_materials_damping_is_recovered_from_knocks(tmp_path):
    hidden = bench.made_of("steel", alpha=30.0, loss=0.002, beta=0.0)
    bars = [bench.block((length, 0.02, 0.006), hidden) for length in (0.3, 0.2)]
    data = stored(
        tmp_path, [{"sound": Series(sound.strike(each, "mujoco")[:, None], rate=44_100, kind="audio")} for each in bars]
    )
    found = calibrate_material(data, "steel", "sound").materials["steel"]
    assert [found["alpha"], found["loss"]] == pytest.approx([30, 0.002], rel=0.05) and found["beta"] < 3e-9


def test_an_echo_has_the_decay_and_energy_asked_for():
    pitted = bench.block((0.3, 0.02, 0.006), "steel", alpha=2000.0)
    ears = [polysense.AirMicrophones((polysense.Mount("stand", (0, 0, 0.3)),), echo=echo) for echo in (0, 0.08)]
    dry, wet = (sound.strike(pitted, "mujoco", ear=ear).astype(float) for ear in ears)
    assert ((wet - dry) ** 2).sum() / (dry**2).sum() == pytest.approx(0.5, rel=0.5)
    assert wet[8820:13_230].std() / wet[17_640:22_050].std() == pytest.approx(np.exp(0.2 / 0.08), rel=0.3)


def test_a_profile_of_format_1_opens_and_a_newer_or_damaged_one_says_so(tmp_path):
    kept = Path(__file__).with_name("stored") / "profile-1.json"
    env = gym.make(HAND, profile=kept, objects=["stone"], streams=["smell"]).unwrapped
    assert env.reset() and env.object.material.loss == 0.02 and env.setup.sensors["smell"].transducer.fall_time == 90
    for text, cause in [(kept.read_text().replace('"version": 1', '"version": 9'), "upgrade"), ("[]", "damaged")]:
        (tmp_path / "p.json").write_text(text)
        with pytest.raises(InputError, match=cause):
            polysense.load_profile(tmp_path / "p.json")


@pytest.fixture(scope="module")
def grasps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gap")
    settings = {"streams": ["touch", "smell"], "engine": "mujoco", "objects": ["orange", "towel", "arm"], "duration": 6}
    faults = {"a": [], "b": [], "noisy": ["noise:stream=smell,level=0.004", "dropout:stream=touch,probability=0.05"]}
    for seed, (name, own) in enumerate(faults.items()):
        polysense.generate("TouchSmell-v0", folder / name, 24, seed=seed, faults=own, **settings)
    return folder


class Nearest:
    def fit(self, recordings, labels):
        self.rows, self.labels = np.log([each.min(0) + 0.01 for each in recordings]), np.array(labels)

    def predict(self, recordings):
        return [self.labels[((self.rows - np.log(each.min(0) + 0.01)) ** 2).sum(1).argmin()] for each in recordings]


def test_two_halves_are_near_the_floor(grasps, tmp_path):
    flags = ["--out", str(tmp_path), "--max-gap", "15"]
    assert main(["validate", str(grasps / "a"), str(grasps / "b"), *flags]) == 0
    found = {each["metric"]: each["value"] for each in json.loads((tmp_path / "results.json").read_text())}
    assert (
        35 < found["touch: real told from real, the floor, %"] < 65
        and "as alike as real" in (tmp_path / "report.html").read_text()
    )
    assert found["touch: objects named when trained on simulated, tested on real, %"] > 80
    assert found["smell: objects named by chance, %"] == pytest.approx(100 / 3)


def test_planted_faults_are_caught_named_and_fail_a_pipeline(grasps, tmp_path):
    both = [polysense.open_dataset(grasps / name) for name in ("a", "noisy")]
    gaps = polysense.validate(*both, tmp_path)
    assert all(gap.points > 30 for gap in gaps.values())
    assert (gaps["smell"].causes[0].family, gaps["touch"].causes[0].family) == ("noise", "timing")
    flags = ["--streams", "smell", "--model", "tests.test_gap:Nearest", "--out", str(tmp_path), "--max-gap", "15"]
    assert main(["validate", str(grasps / "a"), str(grasps / "noisy"), *flags]) == 1
    found = {each["metric"]: each["value"] for each in json.loads((tmp_path / "results.json").read_text())}
    assert found["smell: objects named when trained on simulated, tested on real, %"] > 90


def test_a_setting_with_no_formula_is_tuned_by_simulating(grasps, tmp_path):
    flags = [
        "--stream",
        "smell",
        "--tune",
        "transducer.noise=0.0005:0.0165",
        "--like",
        "TouchSmell-v0",
        "--split",
        "all",
    ]
    assert main(["calibrate", str(grasps / "noisy"), *flags, "--out", str(tmp_path / "p.json")]) == 0
    # The planted 0.004 and the sensor's own 0.002 together.
    assert polysense.load_profile(tmp_path / "p.json").sensors["smell"]["transducer"]["noise"] == 0.0045
