"""The monitor, on scikit-learn's classifiers and synthetic streams whose faults are known."""

import pickle

import numpy as np
import pytest
from scipy import signal
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid

from polysense import InputError, PolysenseError
from polysense.recognition import Monitor, Sense, molyneux

RATE = 20
CLASSES = np.array(["cup", "key", "pen"])


def streams(kind, seconds, seed):
    """Two views of one class. Both are shaken by the same bursts of activity."""
    rng = np.random.default_rng([seed, kind])
    count = round(seconds * RATE)
    busy = np.repeat(rng.uniform(0.05, 0.5, count), 4)[:count, None]
    return [np.eye(8)[kind] * 2 + busy * rng.normal(size=(count, 8)) for _ in range(2)]


def observations(left, right):
    return [{"left": a, "right": b} for a, b in zip(left, right, strict=False)]


def fogged(values):
    return np.roll(values, 1, axis=1) + 2


def calibrated_monitor(second=None, **settings):
    left, right = np.concatenate([streams(kind, 30, 0) for kind in range(3)], axis=1)
    labels = CLASSES.repeat(30 * RATE)
    second = second or SGDClassifier(random_state=0, learning_rate="constant", eta0=0.02, max_iter=20, tol=None)
    senses = {"left": Sense(GaussianNB().fit(left, labels), window=5), "right": Sense(second.fit(right, labels))}
    return Monitor(senses, RATE, **settings).calibrate(observations(*streams(kind, 30, 1)) for kind in range(3))


def run(monitor, left, right):
    monitor.reset()
    return [monitor.update(each) for each in observations(left, right)]


def test_the_check_counts_ignorance_against_and_a_confusion_for():
    assert molyneux.claims_match({1}, {1}) and molyneux.claims_match({1}, {1, 2})
    assert not (
        molyneux.claims_match({1}, {2}) or molyneux.claims_match({1}, set()) or molyneux.claims_match({1}, {2, 3})
    )


def test_the_papers_durations_give_its_cutoff():
    assert molyneux.measure_mismatch_durations([0, 1, 1, 0, 0, 0, 1, 0, 0]).tolist() == [1, 3, 2]
    assert molyneux.choose_cutoff([3.3 - 9.1, 3.3 + 9.1], 40) == pytest.approx(0.32, abs=0.005)
    assert molyneux.measure_worst_excess([1, 0, 0, 1, 0, 0, 1, 1, 1, 0]) == 3


def test_the_filter_is_a_causal_butterworth_with_hysteresis_and_the_papers_delay():
    matches = np.repeat([1, 0, 1, 0, 1], [100, 12, 200, 300, 300])
    detector = molyneux.Butterworth(0.32, 40)
    alarms, levels = np.array([(detector.update(bool(each)), detector.level) for each in matches]).T
    assert levels == pytest.approx(
        1 + signal.sosfilt(signal.butter(6, 0.32, fs=40, output="sos"), matches - 1), abs=1e-6
    )
    rises, falls = np.flatnonzero(np.diff(alarms)) + 1
    assert levels[rises] < 0.2 <= levels[rises - 1] and levels[falls - 1] <= 0.8 < levels[falls]
    assert (rises - 312) / 40 == pytest.approx(2.13, abs=0.5)


def test_healthy_streams_raise_no_alarm_and_are_named():
    monitor = calibrated_monitor()
    for kind in range(3):
        statuses = run(monitor, *streams(kind, 40, 2))
        assert not any(each.alarm or each.lag for each in statuses) and statuses[0].match is None
        assert np.mean([each.label == CLASSES[kind] for each in statuses]) > 0.95
    assert monitor.lessons == 0


@pytest.mark.parametrize("failing", ["left", "right"])
def test_either_sense_is_blamed_within_a_second_and_the_other_is_believed(failing):
    both = dict(zip(("left", "right"), streams(0, 6, 2), strict=True))
    both[failing][60:] = fogged(both[failing][60:])
    statuses = run(calibrated_monitor(batches=0), **both)
    assert not statuses[59].alarm and statuses[60 + RATE].alarm
    assert {each.failed for each in statuses if each.alarm} == {failing} and statuses[-1].label == "cup"


def test_a_failed_sense_is_taught_by_the_other_until_it_agrees_again():
    monitor = calibrated_monitor(batch=2, batches=18)

    def right(seed):
        found = [monitor.senses["right"].classifier.predict(fogged(streams(kind, 10, seed)[1])) for kind in range(3)]
        return (found == CLASSES[:, None]).mean()

    assert right(9) < 0.4
    for turn in range(30):
        left, seen = streams(turn % 3, 1.6, turn)
        run(monitor, left, fogged(seen))
    assert monitor.lessons == 18 and right(9) > 0.9
    left, seen = streams(1, 10, 99)
    assert not run(monitor, left, fogged(seen))[-1].alarm


def test_a_harmless_change_raises_the_alarm_only_if_it_is_extreme():
    left, right = streams(0, 10, 2)
    mild, extreme = (run(calibrated_monitor(), left, gain * right) for gain in (1.15, 5))
    assert max(each.strangeness["right"] for each in mild) > 1 and not any(each.alarm for each in mild)
    assert extreme[RATE].match and extreme[RATE].failed == "right"


@pytest.mark.parametrize(
    ("settings", "failed"), [({}, None), ({"trusted": "LEFT", "detector": "butterworth"}, "right")]
)
def test_when_both_look_healthy_and_differ_nobody_is_retrained_unless_one_is_trusted(settings, failed):
    monitor = calibrated_monitor(batch=1, **settings)
    statuses = run(monitor, streams(0, 12, 2)[0], streams(1, 12, 2)[1])
    assert {each.failed for each in statuses if each.alarm} == {failed} and (monitor.lessons > 0) == bool(failed)


def test_a_classifier_that_cannot_be_retrained_is_still_watched():
    monitor = pickle.loads(pickle.dumps(calibrated_monitor(NearestCentroid())))
    left, right = streams(0, 12, 2)
    assert run(monitor, left, fogged(right))[-1].failed == "right" and monitor.lessons == 0


@pytest.mark.parametrize("late", [-25, 7])
def test_a_lag_between_the_streams_is_compensated(late):
    monitor = calibrated_monitor()
    left, right = streams(2, 50, 2)
    assert run(monitor, left[max(late, 0) :], right[max(-late, 0) :])[-1].lag == late / RATE
    ticks = np.arange(99)[:, None] + np.zeros(8)
    pairs = [monitor._aligner.update(each + late, each) for each in ticks]
    assert all((a == b).all() for a, b in pairs[30:60])
    assert run(monitor, *streams(2, 50, 3))[-1].lag == 0


def test_an_invalid_sample_is_no_evidence():
    monitor = calibrated_monitor()
    left, right = streams(0, 10, 2)
    statuses = [monitor.update(each, {"right": False}) for each in observations(left, fogged(right))]
    assert {(each.match, each.alarm, each.label) for each in statuses} == {(None, False, None)}


def test_misuse_is_named():
    monitor = calibrated_monitor()
    senses = monitor.senses
    other = Sense(GaussianNB().fit(np.eye(2), [0, 1]))
    for use, cause in [
        (lambda: Sense(GaussianNB()), "fitted"),
        (lambda: Monitor({"left": senses["left"]}, RATE), "two senses"),
        (lambda: Monitor({**senses, "right": other}, RATE), "same classes"),
        (lambda: Monitor(senses, RATE, trusted="nose"), "left, right"),
        (lambda: Monitor(senses, RATE).calibrate([]), "calibration needs"),
        (lambda: monitor.update({"left": np.zeros(8)}), "right"),
    ]:
        with pytest.raises(InputError, match=cause):
            use()
    with pytest.raises(PolysenseError, match="calibrate"):
        Monitor(senses, RATE).update({})
