"""The classifiers of the padded shapes, on arrays whose right answers are known, and on the authors' recordings."""

import numpy as np
import pytest
from scipy.special import softmax

from polysense import InputError, PolysenseError
from polysense.experiments.shapes import touch
from polysense.experiments.shapes.recordings import read_pads, read_series
from polysense.recognition import CONFUSION, IGNORANCE, OneAgainstAll, PadNetwork, StateBayes, backbone, verdicts

SMALL = {"units": 16, "first_units": 32, "steps": 400, "layers": 3, "window": 16}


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
    a = 3 / 6 * 2 / 6
    b = 1 / 5 * 2 / 5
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


@pytest.mark.slow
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
    probabilities = np.array([[0.9, 0.1, 0.2], [0.6, 0.7, 0.1], [0.6, 0.7, 0.1], [0.4, 0.3, 0.1]])
    assert verdicts(probabilities).tolist() == [0, CONFUSION, CONFUSION, IGNORANCE]
    assert verdicts(probabilities, 0.65).tolist() == [0, 1, 1, IGNORANCE]
    assert verdicts(probabilities, touch=np.array([1, 0, 2, 0])).tolist() == [0, 0, CONFUSION, IGNORANCE]


def test_each_class_has_its_own_network():
    model = OneAgainstAll().fit(*blobs(0))
    features, labels = blobs(1)
    assert (verdicts(model.predict_proba(features)) == labels).mean() > 0.97
    model.weights_["hidden.weight"][0::3] = 0  # all the first class's weights
    assert (model.predict_proba(features)[:, 1:] == OneAgainstAll().fit(*blobs(0)).predict_proba(features)[:, 1:]).all()


def test_retraining_learns_what_contradicts_the_old_and_keeps_the_old_too():
    model = OneAgainstAll(epochs=60).fit(*blobs(0))
    features, labels = blobs(2)
    marked = 3 * np.eye(6)[5]
    assert (model.predict(blobs(3)[0] + marked) == (labels + 1) % 3).mean() < 0.1
    model.partial_fit(features + marked, (labels + 1) % 3)
    assert (model.predict(blobs(3)[0] + marked) == (labels + 1) % 3).mean() > 0.9
    assert (model.predict(features) == labels).mean() > 0.97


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
