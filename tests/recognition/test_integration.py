"""The NAO paper's integration strategies, and fusion by reliability."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import PCA

from polysense import InputError
from polysense.recognition import Integration, ReliabilityFusion, Whitening, load_model, save_model
from polysense.recognition.nao.descriptors import PROPERTIES
from polysense.recognition.nao.integration import RANGES, STRATEGIES


@pytest.mark.parametrize("width", [5, 400])
def test_whitening_is_pca_then_standardising_and_learns_nothing_from_new_rows(width):
    rows, new = np.random.default_rng(0).normal(size=(2, 20, width)) * np.linspace(1, 3, width)
    actual = Whitening().fit({"a": rows}).transform({"a": new})["a"]
    expected = PCA(min(width, 19), whiten=True).fit(rows).transform(new) * (20 / 19) ** 0.5
    assert np.abs(actual) == pytest.approx(np.abs(expected), abs=1e-6)


def synthetic_descriptors(seed, count=8, noise=0.25):
    """Four classes: sight tells only odd from even, and the arms only low from high."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(range(4), count)
    cues = {name: rng.normal(0, noise, (len(labels), 2)) for name in PROPERTIES}
    for name, rows in cues.items():
        rows += np.outer(labels % 2 if "visual" in name or name == "colour" else labels // 2, (2, 1))
    return cues, np.array(list("abcd"))[labels]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_strategy_joins_what_no_one_sense_knows_and_can_be_saved(strategy, tmp_path):
    model = Integration(strategy).tune(*synthetic_descriptors(0), *synthetic_descriptors(1), trials=6)
    cues, labels = synthetic_descriptors(2, 40)
    assert set(model.networks_) == set(model.settings) == {*STRATEGIES[strategy], "top"}
    assert all(low <= each[name] <= high for each in model.settings.values() for name, (low, high) in RANGES.items())
    assert model.networks_["top"].nodes_.shape[1] == 14 and (model.predict(cues) == labels).mean() > 0.8
    if strategy == "modality_based":
        assert (model.predict(cues, "visual") == labels).mean() < 0.65
    save_model(model, tmp_path / "model.npz")
    assert (load_model(tmp_path / "model.npz").predict(cues) == model.predict(cues)).all()


def test_fusion_weighs_a_cue_by_its_reliability_and_discounts_an_outlier():
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 3

    def cues():
        spreads = {"sharp": 0.3, "fair": 0.45, "useless": 50}
        return {name: np.eye(3)[labels] + rng.normal(0, spread, (300, 3)) for name, spread in spreads.items()}

    fusion = ReliabilityFusion().fit(cues(), labels)
    new = cues()
    alone = {name: (fusion.predict({name: rows}) == labels).mean() for name, rows in new.items()}
    assert (fusion.predict(new) == labels).mean() > alone["sharp"] > alone["fair"] > 0.8 > 0.45 > alone["useless"]
    assert fusion.weights_["useless"] < 0.5 < fusion.weights_["sharp"]
    # A Gaussian would follow the sharp cue all the more surely for its being far out.
    assert (fusion.predict(new | {"sharp": new["sharp"] + (30, 0, 0)}) == labels).mean() > alone["fair"] - 0.03


def test_stored_networks_and_fusions_still_give_what_they_gave():
    folder = Path(__file__).parents[1] / "stored" / "model-1"
    given = json.loads((folder / "cues.json").read_text())
    for name in ("integration", "fusion"):
        assert load_model(folder / f"{name}.npz").predict(given).tolist() == list("abcd")


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda cues, y: Integration("hierarchical").fit(cues, y), "monolithic"),
        (lambda cues, y: Integration(["smell"]).fit(cues, y), "colour"),
        (lambda cues, y: Integration().fit(np.eye(32), y), "map each property"),
        (lambda cues, y: Integration().fit(cues | {"weight": cues["weight"][1:]}, y), "a row for each"),
        (lambda cues, y: Integration().fit(cues | {"weight": cues["weight"] * np.nan}, y), "weight"),
        (lambda cues, y: ReliabilityFusion().fit(cues, range(32)), "three rows"),
    ],
)
def test_misuse_is_named(use, cause):
    with pytest.raises(InputError, match=cause):
        use(*synthetic_descriptors(0))
