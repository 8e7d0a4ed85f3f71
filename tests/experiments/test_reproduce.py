"""`polysense reproduce`, at a scale far too small for its figures to mean much."""

import json
import sys

import pytest

from polysense.cli import main
from polysense.experiments import capsule, nao, shapes, star_nose
from polysense.recognition import PadNetwork
from polysense.sim.physics.engines import installed_engines


def reproduce(out, *arguments):
    """The entries of results.json by metric and source, and the page."""
    assert main(["reproduce", *map(str, arguments), "--out", str(out), "--workers", "1"]) == 0
    entries = json.loads((out / "results.json").read_text())
    page = (out / "report.html").read_text(encoding="utf-8")
    for entry in entries:
        assert list(entry) == ["metric", "data", "paper", "value", "low", "high"]
        assert entry["data"] in ("real", "simulated")
        assert entry["low"] <= entry["value"] <= entry["high"]
    results = {(entry["metric"], entry["data"]): entry for entry in entries}
    assert len(results) == len(entries)
    assert 'src="http' not in page
    return results, page


@pytest.fixture
def without_pybullet(monkeypatch):
    monkeypatch.setitem(sys.modules, "pybullet", None)  # it can be neither found nor imported


@pytest.fixture
def tiny_capsule(monkeypatch):
    scale = capsule.Scale(
        images=(96, 16, 96),
        image_size=20,
        steps=8,
        real_steps=8,
        few_shot_steps=1,
        mujoco_lifts=2,
        pybullet_lifts=1,
        tracking_duration=3.0,
    )
    monkeypatch.setattr(capsule, "Scale", lambda: scale)
    monkeypatch.setattr(capsule.tracking, "find_imu_files", lambda folder: [])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["miralles"], "invalid choice"),
        (["shapes", "--real", "nowhere"], "not a folder"),
        (["shapes", "--real", "."], "lat00_1.txt"),
        (["nao", "--real", "."], "simulated throughout"),
        (["star-nose", "--real", "."], "orange_1.csv"),
        (["capsule", "--real", "."], "15 JPEGs"),
        (["shapes", "--workers", "0"], "--workers"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["reproduce", *arguments]) == 2
    message = capsys.readouterr().err
    assert cause in message and message.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_shapes(real_data, tmp_path, monkeypatch):
    network = PadNetwork(steps=60)
    scale = shapes.Scale(series=20, training=24, calibration=10, test=16, batch=1, trial=4, stride=8, network=network)
    monkeypatch.setattr(shapes, "Scale", lambda: scale)
    results, page = reproduce(tmp_path, "shapes", "--real", real_data)
    bayes = results["Naive Bayes at 8 s on series 4, %", "real"]
    assert (round(bayes["value"], 1), bayes["paper"]) == (90.4, 89.63)
    assert all(f"Figure {number}" in page for number in ("2c", "4a", "5", "7"))
    assert results["Our detector: delay, s", "simulated"]["value"] < 2


@pytest.mark.slow
def test_star_nose_without_pybullet(real_data, without_pybullet, tmp_path, monkeypatch):
    scale = star_nose.Scale(episodes=55, samples_per_episode=5, hazard_episodes=2, steps=60, scenes=1)
    monkeypatch.setattr(star_nose, "Scale", lambda: scale)
    monkeypatch.setattr(star_nose.rescues, "FRAME_INTERVAL", 10.0)
    results, page = reproduce(tmp_path, "star-nose", "--real", real_data)
    assert results["BOT-M, eleven classes, %", "simulated"]["paper"] == 96.9
    assert results["Warned of ammonia, by name, %", "simulated"]["value"] == 100
    assert results["Control: each trial's baseline alone, %", "real"]["value"] > 100 / 11
    assert 8 < results["Seconds for a gas sensor to settle, to 95%", "simulated"]["value"] < 12
    assert all(number in page for number in ("2c", "2g", "2h", "3b", "3d", "3f", "4c", "4e", "4g", "4j", "t-SNE"))
    assert "data:image/webp" in page
    assert ("Rescue, MuJoCo: success, %", "simulated") in results
    assert not any("PyBullet" in metric for metric, _ in results)
    assert "the rescues on PyBullet were left out" in page


@pytest.mark.slow
def test_capsule(real_data, tiny_capsule, tmp_path):
    results, page = reproduce(tmp_path, "capsule", "--real", real_data)
    assert results["Capsule network, average accuracy, %", "simulated"]["paper"] == 89.6
    assert results["Eq. 8's force over the engine's, in this grasp", "simulated"]["value"] == pytest.approx(1, abs=0.1)
    assert ("ResNet, 5 real a class, gain, points", "real") in results
    assert all(name in page for name in ("Figures 3 and 4", "Figure 6", "Table 2, real", "Table 3, simulated"))
    has_pybullet = "pybullet" in installed_engines()
    assert (("Volume, median error on PyBullet, %", "simulated") in results) == has_pybullet
    assert ("were left out" in page) != has_pybullet


@pytest.mark.slow
def test_capsule_without_pybullet_or_real_data(tiny_capsule, without_pybullet, tmp_path):
    results, page = reproduce(tmp_path, "capsule")
    assert ("Volume, median error on MuJoCo, %", "simulated") in results
    assert not any("PyBullet" in metric or source == "real" for metric, source in results)
    assert "the lifts on PyBullet were left out" in page


@pytest.mark.slow
def test_nao(tmp_path, monkeypatch):
    scale = nao.Scale(
        paper_trials=2,
        honest_trials=1,
        training_sets=1,
        training=(3, 0),
        paper_test=(1, 0),
        validation=(1, 0),
        test=(1, 1),
        image_width=160,
    )
    monkeypatch.setattr(nao, "Scale", lambda: scale)
    results, page = reproduce(tmp_path, "nao")
    assert results["Table 6, modality based, the paper's protocol, %", "simulated"]["paper"] == 86.4
    assert results["Fusion by reliability, controlled, %", "simulated"]["value"] > 50
    assert all(name in page for name in ("Table 3", "Table 4", "Table 5", "Table 6", "Figure 6", "Figure 7"))
