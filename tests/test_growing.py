"""The Growing When Required network, the strategies built from it, and fusion by reliability."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from polysense import InputError
from polysense.recognition import (
    GrowingWhenRequired,
    Integration,
    ReliabilityFusion,
    Whitening,
    growing,
    load_model,
    save_model,
)
from polysense.recognition.gwr import DISTANCES
from polysense.recognition.nao.descriptors import PROPERTIES
from polysense.recognition.nao.integration import RANGES, STRATEGIES


def algorithm_1(X, y, order, distance, a_t, h_t, e_b, e_n, t_b, t_n, oldest):
    """The paper's lines, one by one."""
    w, label, h, ages = {n: X[order[n]].copy() for n in (0, 1)}, {n: y[order[n]] for n in (0, 1)}, {0: 1, 1: 1}, {}
    for step, i in enumerate(order, 2):
        d = cdist(X[i : i + 1], list(w.values()), {"l1": "cityblock", "l2": "euclidean"}.get(distance, distance))[0]
        d = np.degrees(np.arccos(np.clip(1 - d, -1, 1))) if distance == "cosine" else d
        b, s = np.array(list(w))[np.argsort(d, kind="stable")[:2]]
        ages[frozenset((b, s))] = 0
        if np.exp(-d.min()) < a_t and h[b] < h_t:
            w[step], h[step], label[step] = (X[i] + w[b]) / 2, 1, y[i]
            del ages[frozenset((b, s))]
            ages |= {frozenset((step, b)): 0, frozenset((step, s)): 0}
        else:
            w[b] += e_b * h[b] * (X[i] - w[b])
            h[b], label[b] = h[b] + t_b * (1.05 * (1 - h[b]) - 1), y[i]
            for edge in [edge for edge in ages if b in edge]:
                (n,) = edge - {b}
                w[n] += e_n * h[n] * (X[i] - w[n])
                h[n], ages[edge] = h[n] + t_n * (1.05 * (1 - h[n]) - 1), ages[edge] + 1
        w = {n: w[n] for n in w if n in frozenset().union(*ages)}
        ages = {edge: age for edge, age in ages.items() if age <= oldest}
    return np.array(list(w.values())), np.array([label[n] for n in w])


@pytest.mark.parametrize(("remembered", "oldest"), [(40, 100), (40, 3), (15, 20)])
@pytest.mark.parametrize("distance", DISTANCES)
def test_it_grows_the_same_nodes_as_the_papers_algorithm(distance, remembered, oldest):
    rng, settings = np.random.default_rng(0), (0.7, 0.15, 0.3, 0.1, 0.4, 0.15, oldest)
    X, y = rng.normal(size=(40, 7)), rng.integers(3, size=40)
    order = np.concatenate([rng.permutation(40) for _ in range(20)])
    theirs = algorithm_1(X, y, order, distance, *settings)
    ours = growing.grow(X, y, order, DISTANCES.index(distance), np.array(settings), remembered)
    (a, a_labels), (b, b_labels) = ((w[w[:, 0].argsort()], labels[w[:, 0].argsort()]) for w, labels in (theirs, ours))
    assert len(a) > 30 and a.shape == b.shape and np.allclose(a, b) and (a_labels == b_labels).all()


@parametrize_with_checks([GrowingWhenRequired(distance, epochs=30) for distance in DISTANCES])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_growth_has_no_cap_and_stops_below_the_floor_of_habituation():
    X, y = np.random.default_rng(0).normal(size=(99, 98)), np.arange(99) % 11
    grown = GrowingWhenRequired("cosine", habituation=0.15).fit(X, y)
    assert len(grown.nodes_) > 2 * 99 and grown.score(X, y) == 1
    assert len(GrowingWhenRequired(habituation=0.04).fit(X, y).nodes_) == 2


@pytest.mark.parametrize("bad", [{"distance": "hamming"}, {"activity": 2}, {"epochs": 0}, {"max_age": 0}])
def test_a_bad_setting_is_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        GrowingWhenRequired(**bad).fit(np.eye(3), range(3))


@pytest.mark.parametrize("width", [5, 400])
def test_whitening_is_pca_then_standardising_and_learns_nothing_from_new_rows(width):
    rows, new = np.random.default_rng(0).normal(size=(2, 20, width)) * np.linspace(1, 3, width)
    ours = Whitening().fit({"a": rows}).transform({"a": new})["a"]
    theirs = PCA(min(width, 19), whiten=True).fit(rows).transform(new) * (20 / 19) ** 0.5
    assert np.abs(ours) == pytest.approx(np.abs(theirs), abs=1e-6)


def made_up(seed, count=8, noise=0.25):
    """Four classes: sight tells only odd from even, and the arms only low from high."""
    rng, labels = np.random.default_rng(seed), np.repeat(range(4), count)
    cues = {name: rng.normal(0, noise, (len(labels), 2)) for name in PROPERTIES}
    for name, rows in cues.items():
        rows += np.outer(labels % 2 if "visual" in name or name == "colour" else labels // 2, (2, 1))
    return cues, np.array(list("abcd"))[labels]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_strategy_joins_what_no_one_sense_knows_and_can_be_saved(strategy, tmp_path):
    model, (cues, labels) = Integration(strategy).tune(*made_up(0), *made_up(1), trials=6), made_up(2, 40)
    assert set(model.networks_) == set(model.settings) == {*STRATEGIES[strategy], "top"}
    assert all(low <= each[name] <= high for each in model.settings.values() for name, (low, high) in RANGES.items())
    assert model.networks_["top"].nodes_.shape[1] == 14 and (model.predict(cues) == labels).mean() > 0.8
    if strategy == "modality_based":
        assert (model.predict(cues, "visual") == labels).mean() < 0.65
    save_model(model, tmp_path / "model.npz")
    assert (load_model(tmp_path / "model.npz").predict(cues) == model.predict(cues)).all()


def test_fusion_trusts_a_cue_by_its_worth_and_shrugs_off_one_that_is_far_from_everything():
    rng, labels = np.random.default_rng(0), np.arange(300) % 3

    def cues():
        spreads = {"sharp": 0.3, "fair": 0.45, "useless": 50}
        return {name: np.eye(3)[labels] + rng.normal(0, spread, (300, 3)) for name, spread in spreads.items()}

    fusion, new = ReliabilityFusion().fit(cues(), labels), cues()
    alone = {name: (fusion.predict({name: rows}) == labels).mean() for name, rows in new.items()}
    assert (fusion.predict(new) == labels).mean() > alone["sharp"] > alone["fair"] > 0.8 > 0.45 > alone["useless"]
    assert fusion.weights_["useless"] < 0.5 < fusion.weights_["sharp"]
    # A Gaussian would follow the sharp cue all the more surely for its being far out.
    assert (fusion.predict(new | {"sharp": new["sharp"] + (30, 0, 0)}) == labels).mean() > alone["fair"] - 0.03


def test_stored_networks_and_fusions_still_give_what_they_gave():
    folder = Path(__file__).parent / "stored" / "model-1"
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
        use(*made_up(0))
