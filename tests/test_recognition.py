"""Recognisers on arrays whose right answers are known, and on the authors' recordings."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.special import softmax

from polysense import InputError, PolysenseError
from polysense.experiments.shapes import touch
from polysense.experiments.shapes.recordings import read_pads, read_series
from polysense.recognition import (
    CONFUSION,
    IGNORANCE,
    OneAgainstAll,
    PadNetwork,
    StateBayes,
    backbone,
    load_model,
    save_model,
    verdicts,
)
from tests.helpers import python

SMALL = {"units": 16, "first_units": 32, "steps": 400, "layers": 3, "window": 16}
STORED = Path(__file__).parent / "stored" / "model-1"


def flickering(rate, seed, samples=3000):
    """Eight switches that are each on half the time, and differ only in how often they flip."""
    return (np.random.default_rng(seed).random((samples, 8)) < rate).cumsum(0) % 2


def blobs(seed):
    labels = np.arange(600) % 3
    return np.random.default_rng(seed).normal(0, 0.3, (600, 6)) + np.eye(6)[labels] * 2, labels


@pytest.fixture(scope="module")
def network():
    return PadNetwork(**SMALL).fit([flickering(0.05, 0), flickering(0.3, 1)], ["slow", "quick"])


def test_naive_bayes_is_the_product_of_smoothed_counts():
    model = StateBayes().fit([[[0, 0], [0, 0], [0, 1]], [[0, 1], [1, 1]]], ["a", "b"])
    a, b = 3 / 6 * 2 / 6, 1 / 5 * 2 / 5  # three states were seen
    assert model.predict_proba([[[0, 0], [0, 1]]])[0] == pytest.approx(np.array([a, b]) / (a + b))
    assert model.predict_proba([[[1, 0]]])[0] == pytest.approx([0.5, 0.5])
    assert model.predict([[[1, 1]], [[0, 0]]]).tolist() == ["b", "a"]


def test_naive_bayes_gives_the_known_figures_on_the_real_recordings(real_data):
    series = read_series(real_data)
    found = [
        np.mean([*map(np.mean, touch.score_windows(touch.fit_without_series(StateBayes(), series, n), series[n]))])
        for n in series
    ]
    assert 100 * np.array(found) == pytest.approx([83.1, 91.2, 88.8, 90.4], abs=0.05)


def test_even_a_briefly_trained_network_beats_it_there(real_data):
    series = read_series(real_data)
    model = touch.fit_without_series(PadNetwork(steps=500), series)
    assert np.mean([*map(np.mean, touch.score_windows(model, series[4], 160))]) > 0.85  # naive Bayes has 0.813


@pytest.mark.parametrize("length", [1, 3, 8, 40])
@pytest.mark.parametrize("kind", ["bayes", "network"])
def test_streams_sliding_windows_and_single_windows_agree(network, kind, length):
    model = network if kind == "network" else StateBayes().fit([flickering(0.1, 0), flickering(0.1, 1)], [0, 1])
    sequence = flickering(0.15, 2, 90)
    alone = model.predict_proba([sequence[max(end - length, 0) : end] for end in range(1, 91)])
    assert np.array([*map(model.stream(length), sequence)]) == pytest.approx(alone, abs=1e-4)
    assert softmax(model.running_scores(sequence, length), 1) == pytest.approx(alone, abs=1e-4)
    assert softmax(model.window_scores(sequence, length), 1) == pytest.approx(alone[length - 1 :], abs=1e-4)


def test_the_network_reads_change_which_naive_bayes_cannot(network):
    bayes = StateBayes().fit([flickering(0.05, 0), flickering(0.3, 1)], ["slow", "quick"])
    windows = np.concatenate([flickering(0.05, 2), flickering(0.3, 3)]).reshape(-1, 30, 8)
    truth = np.repeat(["slow", "quick"], 100)
    assert (network.predict(windows) == truth).mean() > 0.97 > 0.7 > (bayes.predict(windows) == truth).mean()


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda: StateBayes().predict([[[0, 1]]]), r"fit\(\)"),
        (lambda: StateBayes().fit([[[0, 2]]], [0]), "only 0 and 1"),
        (lambda: StateBayes().fit([[0, 1], [1, 1]], [0, 1]), r"shape \(samples"),
        (lambda: StateBayes().fit([[[0, 1]]], [0, 1]), "one label for each"),
        (lambda: StateBayes().fit([np.zeros((2, 64))], [0]), "at most 63"),
        (lambda: StateBayes().fit([[[0, 1]]], [0]).predict([[[0, 1, 1]]]), r"\(samples, 2\)"),
        (lambda: StateBayes().fit([[[0, 1]]], [0]).window_scores([[0, 1]], 2), "from 1 to 1"),
        (lambda: StateBayes().fit([[[0, 1]]], [0]).partial_fit([[0, 1]], [7]), "one label"),
        (lambda: PadNetwork().fit([np.zeros((9, 4))], [0]), "at least"),
        (lambda: OneAgainstAll().fit(np.zeros((4, 9, 9, 3)), range(4)), "backbone"),
        (lambda: OneAgainstAll().fit([[np.nan]], [0]), "finite"),
        (lambda: OneAgainstAll().predict([[1]]), r"fit\(\)"),
        (lambda: backbone()(np.zeros((9, 9, 3))), "uint8"),
        (lambda: backbone("inception"), "unknown backbone"),
    ],
)
def test_misuse_is_named(use, cause):
    with pytest.raises(PolysenseError, match=cause):
        use()


def test_verdicts_have_confusion_and_ignorance_and_touch_settles_only_a_confusion_that_it_is_part_of():
    chances = np.array([[0.9, 0.1, 0.2], [0.6, 0.7, 0.1], [0.6, 0.7, 0.1], [0.4, 0.3, 0.1]])
    assert verdicts(chances).tolist() == [0, CONFUSION, CONFUSION, IGNORANCE]
    assert verdicts(chances, 0.65).tolist() == [0, 1, 1, IGNORANCE]
    assert verdicts(chances, touch=np.array([1, 0, 2, 0])).tolist() == [0, 0, CONFUSION, IGNORANCE]


def test_each_class_has_its_own_say():
    model = OneAgainstAll().fit(*blobs(0))
    features, labels = blobs(1)
    assert (verdicts(model.predict_proba(features)) == labels).mean() > 0.97
    model.weights_[0][:, 0::3] = 0  # all the first class's weights
    assert (model.predict_proba(features)[:, 1:] == OneAgainstAll().fit(*blobs(0)).predict_proba(features)[:, 1:]).all()


def test_retraining_learns_what_contradicts_the_old_and_keeps_the_old_too():
    model, (features, labels), marked = OneAgainstAll(epochs=60).fit(*blobs(0)), blobs(2), 3 * np.eye(6)[5]
    assert (model.predict(blobs(3)[0] + marked) == (labels + 1) % 3).mean() < 0.1
    model.partial_fit(features + marked, (labels + 1) % 3)
    assert (model.predict(blobs(3)[0] + marked) == (labels + 1) % 3).mean() > 0.9
    assert (model.predict(features) == labels).mean() > 0.97


def test_polar_features_ignore_turning_and_shifting_but_not_shape():
    def picture(sides, turn=0.0, shift=0):
        corners = 150 + shift + 80 * np.exp(1j * (turn + np.arange(sides) * 2 * np.pi / sides)).view(float)
        return cv2.fillPoly(np.full((299, 299, 3), 200, np.uint8), [corners.reshape(-1, 2).astype(int)], (200, 30, 30))

    square, turned, five = backbone()(np.array([picture(4), picture(4, 0.6, 15), picture(5)]))
    assert np.linalg.norm(square - turned) < 0.4 * np.linalg.norm(square - five)
    assert np.isfinite(backbone()(np.zeros((40, 60, 3), np.uint8))).all()


def test_inception_gives_pretrained_features():
    try:
        see = backbone("timm/inception_v3.tv_in1k")
    except PolysenseError as error:
        assert "cannot fetch" in str(error)
        pytest.skip(str(error))
    from skimage import data

    cat, mirrored, rocket = (
        see(np.ascontiguousarray(each)) for each in (data.cat(), data.cat()[:, ::-1], data.rocket())
    )
    assert cat.shape == (2048,) and np.corrcoef(cat, mirrored)[0, 1] > 0.8 > 0.5 > np.corrcoef(cat, rocket)[0, 1]


def test_models_come_back_the_same_and_run_without_torch(network, tmp_path):
    words = np.array(["a", "b", "c"], object)[blobs(0)[1]]
    cases = [
        (network, [flickering(0.1, 5, 20)]),
        (StateBayes(0.5).fit([flickering(0.1, 0), flickering(0.1, 1)], [3, 4]), [flickering(0.1, 5, 20)]),
        (OneAgainstAll(threshold=0.6).fit(blobs(0)[0], words), blobs(1)[0]),
    ]
    for i, (model, given) in enumerate(cases):
        save_model(model, tmp_path / f"{i}.npz")
        again = load_model(tmp_path / f"{i}.npz")
        assert repr(again) == repr(model) and (again.predict_proba(given) == model.predict_proba(given)).all()
    again.partial_fit(blobs(2)[0], words)
    code = """import sys; from polysense.recognition import load_model
print(load_model(sys.argv[1]).predict([[[0] * 8] * 20])[0], {'torch', 'numba', 'polysense.sim'} & set(sys.modules))"""
    assert python(code, tmp_path / "0.npz") == "slow set()\n"


def test_models_of_format_1_still_give_what_they_gave():
    for name, case in json.loads((STORED / "answers.json").read_text()).items():
        assert load_model(STORED / f"{name}.npz").predict_proba(case["given"]) == pytest.approx(
            np.array(case["gives"]), abs=1e-5
        )


def test_a_file_that_is_not_a_model_is_refused_unrun(network, tmp_path):
    save_model(network, path := tmp_path / "model.npz")
    whole = path.read_bytes()
    header = {"format": 1, "model": {"load_model": {}}}
    for write, cause in [
        (lambda: path.write_bytes(whole[:500]), "damaged"),
        (lambda: path.write_bytes(whole[:300] + bytes(200) + whole[500:]), "damaged"),
        (lambda: np.savez(path, header=np.array([print], object)), "not a model"),
        (lambda: np.savez(path, header=json.dumps(header)), "not a model"),
        (lambda: np.savez(path, header=json.dumps(header | {"format": 99})), "upgrade"),
        (path.unlink, "cannot read"),
    ]:
        write()
        with pytest.raises(InputError, match=cause):
            load_model(path)


def test_a_missing_extra_gives_its_command():
    code = """import sys, types
def refuse(name, *_):
    if name == 'torch':
        raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, types.SimpleNamespace(find_spec=refuse))
from polysense.cli import main; sys.stderr = sys.stdout; print(main(['reproduce', 'shapes']))"""
    assert python(code).endswith('pip install ".[learn]"\n1\n')


@pytest.mark.parametrize(
    "saved",
    [
        "{}\n{}\n",
        "\ufeff{}\r\n{}",
        "Pads, lat00\n\n{}\n\n{}\n\n",
        lambda *rows: "\n".join(";".join(row) for row in rows),
    ],
)
def test_pad_files_are_read_however_they_were_saved(tmp_path, saved):
    rows = "0" + "1" * 23, "1" * 22 + "00"
    (path := tmp_path / "pads.txt").write_text(saved(*rows) if callable(saved) else saved.format(*rows), "utf-8")
    assert np.argwhere(read_pads(path)).tolist() == [[0, 0], [1, 22], [1, 23]]


@pytest.mark.parametrize(("text", "cause"), [("", "no samples"), ("1" * 23, "line 1"), ("1" * 24 + "\nend", "line 2")])
def test_a_bad_pad_file_is_named(tmp_path, text, cause):
    (tmp_path / "pads.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_pads(tmp_path / "pads.txt")
