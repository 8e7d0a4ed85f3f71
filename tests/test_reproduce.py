"""`polysense reproduce`, at a scale far too small for its figures to mean much."""

import json
from functools import partial

import pytest

from polysense.cli import main
from polysense.experiments import capsule, nao, shapes, star_nose
from polysense.recognition import PadNetwork


def reproduced(out, *arguments):
    assert main(["reproduce", *map(str, arguments), "--out", str(out), "--workers", "1"]) == 0
    results, page = json.loads((out / "results.json").read_text()), (out / "report.html").read_text()
    for each in results:
        assert list(each) == ["metric", "data", "paper", "value", "low", "high"]
        assert each["data"] in ("real", "simulated") and each["low"] <= each["value"] <= each["high"]
    found = {(each["metric"], each["data"]): each for each in results}
    assert len(found) == len(results) and 'src="http' not in page
    return found, page


def test_shapes(real_data, tmp_path, monkeypatch):
    tiny = {"series": 20, "training": 24, "calibration": 10, "test": 16, "batch": 1, "trial": 4, "stride": 8}
    monkeypatch.setattr(shapes, "Scale", partial(shapes.Scale, **tiny, network=PadNetwork(steps=60)))
    found, page = reproduced(tmp_path, "shapes", "--real", real_data)
    bayes = found["Naive Bayes at 8 s on series 4, %", "real"]
    assert (round(bayes["value"], 1), bayes["paper"]) == (90.4, 89.63)
    assert all(f"Figure {number}" in page for number in ("2c", "4a", "5", "7"))
    assert found["Our detector: delay, s", "simulated"]["value"] < 2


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
    said = capsys.readouterr().err
    assert cause in said and said.count("\n") == 1 and not list(tmp_path.iterdir())


def test_star_nose(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr(star_nose, "Scale", partial(star_nose.Scale, 55, 5, 2, 60, 1, ("MuJoCo",)))
    monkeypatch.setattr(star_nose.rescues, "FRAME", 10.0)
    found, page = reproduced(tmp_path, "star-nose", "--real", real_data)
    assert found["BOT-M, eleven classes, %", "simulated"]["paper"] == 96.9
    assert found["Warned of ammonia, by name, %", "simulated"]["value"] == 100
    assert found["Control: each trial's baseline alone, %", "real"]["value"] > 100 / 11
    assert 8 < found["Seconds for a gas sensor to settle, to 95%", "simulated"]["value"] < 12
    assert all(number in page for number in ("2c", "2g", "2h", "3b", "3d", "3f", "4c", "4e", "4g", "4j", "t-SNE"))
    assert "data:image/webp" in page


def test_capsule(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr(capsule, "Scale", partial(capsule.Scale, (96, 16, 96), 20, 8, 8, 1, (2, 1), 3.0))
    monkeypatch.setattr(capsule.tracking, "find_imu_files", lambda folder: [])
    found, page = reproduced(tmp_path, "capsule", "--real", real_data)
    assert found["Capsule network, average accuracy, %", "simulated"]["paper"] == 89.6
    assert found["Eq. 8's force over the engine's, in this grasp", "simulated"]["value"] == pytest.approx(1, abs=0.1)
    assert ("ResNet, 5 real a class, gain, points", "real") in found
    assert all(name in page for name in ("Figures 3 and 4", "Figure 6", "Table 2, real", "Table 3, simulated"))


def test_nao(tmp_path, monkeypatch):
    tiny = nao.Scale(
        trials=2,
        honest_trials=1,
        trainings=1,
        training=(3, 0),
        their_test=(1, 0),
        validation=(1, 0),
        test=(1, 1),
        width=160,
    )
    monkeypatch.setattr(nao, "Scale", lambda: tiny)
    found, page = reproduced(tmp_path, "nao")
    assert found["Table 6, modality based, the paper's protocol, %", "simulated"]["paper"] == 86.4
    assert found["Fusion by reliability, controlled, %", "simulated"]["value"] > 50
    assert all(name in page for name in ("Table 3", "Table 4", "Table 5", "Table 6", "Figure 6", "Figure 7"))
