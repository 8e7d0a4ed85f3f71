"""Cross-modal fault detection and repair.

A monitor watches two senses of one object. It notices when they stop agreeing, isolates the one that has failed, and
retrains it on the other's labels.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError, check_positive, pick
from polysense.recognition import molyneux
from polysense.recognition.lag_estimation import Aligner
from polysense.recognition.novelty import NoveltyDetector
from polysense.recognition.senses import Claims, OnlineClassifier, Sense

Observation = Mapping[str, Array]

# All are assumed.
FAST_ALARM_TIME = 0.25  # s of mismatches that raise the alarm while a stream is novel
MIN_PATIENCE = 2.0  # s of mismatches that raise it otherwise, at least
PATIENCE_MARGIN = 1.5  # times the worst disagreement in the healthy episodes
SUSPICION_TIME_CONSTANT = 4.0  # s for which a novel sample counts against its stream
MIN_SUSPICION = FAST_ALARM_TIME / SUSPICION_TIME_CONSTANT / 2  # half of what the fastest alarm leaves
BLAME_RATIO = 3  # by which one stream must be more suspect than the other
MAX_REPAIRS_REMEMBERED = 4  # for each stream, whose conditions then count as normal


class Status(NamedTuple):
    """What the monitor makes of one moment.

    Attributes:
        claims: By stream, the classes that its classifier claims.
        match: Whether they share a class. None while a sample is invalid, or a window is under half full.
        level: The detector's output, from 1, in agreement, towards 0.
        alarm: Whether the alarm is raised.
        failed: The stream to blame for the alarm, if one can be named.
        label: The best guess: the class that they agree on, or the healthy sense's. None if there is none.
        strangeness: By stream, its novelty score. Above 1 is outside anything healthy.
        lag: Seconds by which the second stream is late. It has been compensated for.
        lessons: Batches of retraining so far.
    """

    claims: dict[str, Claims]
    match: bool | None
    level: float
    alarm: bool
    failed: str | None
    label: Any
    strangeness: dict[str, float]
    lag: float
    lessons: int


@dataclass
class _Repair:
    """The retraining of one sense, while it is under way."""

    stream: str
    initial_state: dict[str, Any]  # the classifier's attributes before it
    rows: list[Array] = field(default_factory=list)
    # For each row, the teacher's votes on its object. They go on being counted while that object is handled.
    votes: list[Counter[Any]] = field(default_factory=list)


@dataclass(eq=False)
class Monitor:
    """Detects, isolates and repairs a fault in either of two senses.

    Attributes:
        senses: Two, by the names of their streams. Their classifiers know the same classes.
        rate: Of the observations, in Hz.
        detector: `cusum`, or the paper's `butterworth`.
        trusted: A stream that is never blamed: every alarm is blamed on the other, as the paper blames vision.
        batch: Seconds of samples in each batch of retraining.
        batches: In one repair, which changes the failed classifier in place. With 0 it is left alone.
        lessons: Batches of retraining so far.
        durations: After `calibrate`, the length of each healthy run of mismatches, in samples.
        cutoff: After `calibrate`, that of the Butterworth detector, in Hz.
        patience: After `calibrate`, the seconds of mismatches that raise the CUSUM's alarm when nothing is novel.
    """

    senses: Mapping[str, Sense]
    rate: float
    detector: Literal["cusum", "butterworth"] = "cusum"
    trusted: str | None = None
    batch: float = 8.0
    batches: int = 7
    lessons: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        if len(self.senses) != 2 or not all(isinstance(sense, Sense) for sense in self.senses.values()):
            raise InputError("a monitor needs two senses, as {stream: Sense(classifier), ...}")
        first, second = (np.asarray(sense.classifier.classes_).tolist() for sense in self.senses.values())
        if set(first) != set(second):
            raise InputError(f"the two classifiers must know the same classes, not {first} and {second}")
        check_positive("the monitor's rate", self.rate)
        check_positive("a batch in seconds", self.batch)
        self.detector = pick("detector", self.detector, ("cusum", "butterworth"))  # type: ignore[assignment]
        self.trusted = self.trusted and pick("trusted stream", self.trusted, self.senses)
        self._streams = list(self.senses)
        self._warm_up_samples = max(sense.window for sense in self.senses.values()) // 2
        # For each stream, what is normal: first as calibrated, and then as each recent repair found it.
        self._novelty_detectors: dict[str, list[NoveltyDetector]] = {}
        self._repair: _Repair | None = None

    def calibrate(self, episodes: Iterable[Iterable[Observation]]) -> Self:
        """Learn what healthy streams are like. This sets `durations`, `cutoff` and `patience`.

        Args:
            episodes: Observations of every class, which the classifiers were not trained on. A minute of each class
                is enough.

        Returns:
            This monitor.
        """
        features = []
        matches = []
        for episode in episodes:
            pairs = [self._extract_features(observation) for observation in episode]
            if len(pairs) > self._warm_up_samples + 1:
                first, second = (np.array(rows) for rows in zip(*pairs, strict=True))
                features.append((first, second))
                matches.append(self._check_episode(first, second))
        if not features:
            raise InputError(f"calibration needs episodes of more than {self._warm_up_samples + 1} observations each")
        self.durations = np.concatenate([molyneux.measure_mismatch_durations(each) for each in matches])
        self.cutoff = molyneux.choose_cutoff(self.durations, self.rate)
        worst_excess = max(molyneux.measure_worst_excess(each) for each in matches)
        self.patience = max(PATIENCE_MARGIN * worst_excess / self.rate, MIN_PATIENCE)
        for stream, healthy in zip(self._streams, zip(*features, strict=True), strict=True):
            self._novelty_detectors[stream] = [NoveltyDetector(healthy, self.rate)]
        self._aligner = Aligner(features, self.rate)
        self.reset()
        return self

    def reset(self) -> None:
        """Begin on a new object. A repair that is under way goes on."""
        self._check_calibrated()
        self._steps = 0
        self._classifiers = {stream: OnlineClassifier(sense) for stream, sense in self.senses.items()}
        self._votes: dict[str, Counter[Any]] = {stream: Counter() for stream in self._streams}
        # (2, streams): the recent fraction of samples that were novel to every detector, and to the calibrated one.
        self._suspicion = np.zeros((2, 2))
        self._detector: molyneux.Butterworth | molyneux.Cusum
        if self.detector == "cusum":
            self._detector = molyneux.Cusum(FAST_ALARM_TIME * self.rate, self.patience * self.rate)
        else:
            self._detector = molyneux.Butterworth(self.cutoff, self.rate)
        self._aligner.reset()
        for detectors in self._novelty_detectors.values():
            for detector in detectors:
                detector.reset()
        self._status = Status(
            claims={stream: frozenset() for stream in self._streams},
            match=None,
            level=1.0,
            alarm=False,
            failed=None,
            label=None,
            strangeness=dict.fromkeys(self._streams, 0.0),
            lag=0.0,
            lessons=self.lessons,
        )

    def update(self, observation: Observation, valid: Mapping[str, bool] | None = None) -> Status:
        """Take in one observation. A batch of retraining may run inside this call, and take several seconds.

        Args:
            observation: By stream, its latest sample.
            valid: The environment's `info["valid"]`. An observation with an invalid sample is no evidence.

        Returns:
            The state of both senses.
        """
        self._check_calibrated()
        if valid and not all(valid.get(stream, True) for stream in self._streams):
            return self._status._replace(match=None, label=None)
        aligned = self._aligner.update(*self._extract_features(observation))
        rows = dict(zip(self._streams, aligned, strict=True))
        claims = {stream: self._classifiers[stream](row) for stream, row in rows.items()}
        novelty = self._update_novelty(rows)

        self._steps += 1
        match = molyneux.claims_match(*claims.values()) if self._steps > self._warm_up_samples else None
        if match is not None:
            self._detector.update(match, max(novelty.values()))
            self._count_votes(claims, novelty)

        failed = (self._isolate_fault() or self._status.failed) if self._detector.alarm else None
        if failed and self.batches and not (self._repair and self._repair.stream == failed):
            self._begin_repair(failed)
        if self._repair and match is not None:
            self._continue_repair(self._repair, rows[self._repair.stream])

        believed = claims[self._other_stream(failed)] if failed else frozenset.intersection(*claims.values())
        self._status = Status(
            claims=claims,
            match=match,
            level=self._detector.level,
            alarm=self._detector.alarm,
            failed=failed,
            label=next(iter(believed)) if len(believed) == 1 else None,
            strangeness=novelty,
            lag=self._aligner.lag / self.rate,
            lessons=self.lessons,
        )
        return self._status

    def _check_calibrated(self) -> None:
        if not self._novelty_detectors:
            raise PolysenseError("call calibrate() before using the monitor")

    def _extract_features(self, observation: Observation) -> list[Array]:
        return [
            sense.extract_features(observation[pick("stream", stream, observation)])
            for stream, sense in self.senses.items()
        ]

    def _other_stream(self, stream: str) -> str:
        first, second = self._streams
        return second if stream == first else first

    def _check_episode(self, first: Array, second: Array) -> list[bool]:
        """Whether the senses match at each sample after the warm-up, given each one's (samples, features)."""
        classify_first, classify_second = (OnlineClassifier(sense) for sense in self.senses.values())
        claims = zip(map(classify_first, first), map(classify_second, second), strict=True)
        return [molyneux.claims_match(*pair) for pair in claims][self._warm_up_samples :]

    def _update_novelty(self, rows: Mapping[str, Array]) -> dict[str, float]:
        """Each stream's novelty, by the detector to which it is most familiar. This also updates the suspicion."""
        novelty = {}
        novel_since_calibration = []
        for stream, row in rows.items():
            scores = [detector.update(row) for detector in self._novelty_detectors[stream]]
            novelty[stream] = min(scores)
            novel_since_calibration.append(scores[0] > 1)
        novel = [[score > 1 for score in novelty.values()], novel_since_calibration]
        self._suspicion += (novel - self._suspicion) / (SUSPICION_TIME_CONSTANT * self.rate + 1)
        return novelty

    def _count_votes(self, claims: Mapping[str, Claims], novelty: Mapping[str, float]) -> None:
        """A sense votes on the object's class when it claims just one, and its input is familiar or it is trusted."""
        for stream in self._streams:
            if len(claims[stream]) == 1 and (novelty[stream] <= 1 or stream == self.trusted):
                self._votes[stream].update(claims[stream])

    def _isolate_fault(self) -> str | None:
        """The stream that has lately been novel far more often than the other.

        If neither has been novel, what a repair has made familiar counts as novel again.
        """
        if self.trusted:
            return self._other_stream(self.trusted)
        for suspicion in self._suspicion:
            if suspicion.max() > MIN_SUSPICION:
                return self._streams[suspicion.argmax()] if suspicion.max() > BLAME_RATIO * suspicion.min() else None
        return None

    def _begin_repair(self, failed: str) -> None:
        """A repair that was under way had a faulty teacher, so it ends where it stands."""
        classifier = self.senses[failed].classifier
        self._repair = _Repair(failed, deepcopy(vars(classifier))) if hasattr(classifier, "partial_fit") else None

    def _continue_repair(self, repair: _Repair, row: Array) -> None:
        """Collect a sample, and retrain when a batch is full."""
        teacher_votes = self._votes[self._other_stream(repair.stream)]
        if not teacher_votes:
            return
        repair.rows.append(row)
        repair.votes.append(teacher_votes)
        batch_size = max(round(self.batch * self.rate), 2)
        if len(repair.rows) % batch_size:
            return
        rows = np.array(repair.rows)
        self._retrain(repair, rows)
        if len(rows) >= batch_size * self.batches:
            calibrated, *repaired = self._novelty_detectors[repair.stream]
            repaired.append(NoveltyDetector(np.split(rows, self.batches), self.rate))
            self._novelty_detectors[repair.stream] = [calibrated, *repaired[-MAX_REPAIRS_REMEMBERED:]]
            self._repair = None

    def _retrain(self, repair: _Repair, rows: Array) -> None:
        """Each row's pseudo-label is the teacher's majority vote on its object."""
        sense = self.senses[repair.stream]
        pseudo_labels = np.array([votes.most_common(1)[0][0] for votes in repair.votes])
        # Each batch starts again from where the repair began, since the teacher may have changed its mind.
        vars(sense.classifier).update(deepcopy(repair.initial_state))
        sense.classifier.partial_fit(rows, pseudo_labels)
        self.lessons += 1
        # Refill the window, or evidence from the old weights would outlast them.
        classify = OnlineClassifier(sense)
        for row in rows[-min(sense.window, self._steps) :]:
            classify(row)
        self._classifiers[repair.stream] = classify
