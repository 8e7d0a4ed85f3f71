"""A watch on two senses of one thing: it notices when they stop agreeing, finds which has failed, and has the
other teach it again."""

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError, check_positive, pick
from polysense.recognition import molyneux
from polysense.recognition.alignment import Aligner
from polysense.recognition.novelty import Novelty
from polysense.recognition.senses import Claims, Reader, Sense

Observation = Mapping[str, Array]
HASTE, LEAST_PATIENCE = 0.25, 2.0  # s
GRUDGE = 4.0  # s for which a strange sample counts against its stream
CAUTION = 1.5  # times the worst disagreement in the healthy episodes


class Status(NamedTuple):
    """What the monitor makes of one moment. Mappings are by stream."""

    claims: dict[str, Claims]
    match: bool | None  # None while a sample is invalid, or a window is under half full
    level: float  # from 1, in agreement, towards 0
    alarm: bool
    failed: str | None  # the stream to blame for the alarm, if one can be named
    label: Any  # the best guess: the class that they agree on, or the sound sense's. None if there is none
    strangeness: dict[str, float]  # above 1 is outside anything healthy
    lag: float  # s by which the second stream is late. It has been made good
    lessons: int  # batches of retraining so far


@dataclass(eq=False)
class Monitor:
    """`senses` are two, by the names of their streams, which come `rate` times a second.

    `detector="butterworth"` is the paper's. If a stream is `trusted`, every alarm is blamed on the other, as the
    paper blames vision. A failed classifier is retrained in place, in `batches` of `batch` seconds each;
    `batches=0` leaves it alone.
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
        self._names, self._settling = list(self.senses), max(sense.window for sense in self.senses.values()) // 2
        self._normal: dict[str, list[Novelty]] = {}  # as calibrated, then as each repair left it
        self._pupil: str | None = None
        self._notes: list[tuple[Array, Counter[Any]]] = []

    def calibrate(self, episodes: Iterable[Iterable[Observation]]) -> Self:
        """Learn what health is like, from episodes of every class that the classifiers were not trained on.

        A minute of each class is enough. It sets `durations`, `cutoff` and `patience`.
        """
        rows, matches = [], []
        for episode in episodes:
            pairs = [self._rows(observation) for observation in episode]
            if len(pairs) > self._settling + 1:
                rows.append([np.array(each) for each in zip(*pairs, strict=True)])
                readers = [Reader(sense) for sense in self.senses.values()]
                claims = zip(*map(map, readers, rows[-1]), strict=True)
                matches.append([molyneux.agree(*pair) for pair in claims][self._settling :])
        if not rows:
            raise InputError(f"calibration needs episodes of more than {self._settling + 1} observations each")
        self.durations = np.concatenate([molyneux.mismatch_durations(each) for each in matches])
        self.cutoff = molyneux.cutoff(self.durations, self.rate)
        self.patience = max(CAUTION * max(map(molyneux.worst_excess, matches)) / self.rate, LEAST_PATIENCE)
        self._normal = {name: [Novelty([each[i] for each in rows], self.rate)] for i, name in enumerate(self._names)}
        self._aligner = Aligner([(first, second) for first, second in rows], self.rate)
        self.reset()
        return self

    def reset(self) -> None:
        """Call this when the object is changed. A repair that is under way goes on."""
        if not self._normal:
            raise PolysenseError("call calibrate() before using the monitor")
        self._readers, self._count = [Reader(sense) for sense in self.senses.values()], 0
        self._votes: dict[str, Counter[Any]] = {name: Counter() for name in self._names}
        self._suspicion = np.zeros((2, 2))
        self._detector: molyneux.Butterworth | molyneux.Cusum = (
            molyneux.Cusum(HASTE * self.rate, self.patience * self.rate)
            if self.detector == "cusum"
            else molyneux.Butterworth(self.cutoff, self.rate)
        )
        self._aligner.reset()
        for novelty in chain(*self._normal.values()):
            novelty.reset()
        nothing: dict[str, Any] = dict.fromkeys(self._names, frozenset())
        self._status = Status(nothing, None, 1.0, False, None, None, dict.fromkeys(self._names, 0.0), 0.0, self.lessons)

    def update(self, observation: Observation, valid: Mapping[str, bool] | None = None) -> Status:
        """Take in one observation. `valid` is the environment's `info["valid"]`."""
        if not self._normal:
            self.reset()
        if valid and not all(valid.get(name, True) for name in self._names):
            return self._status._replace(match=None, label=None)
        rows = dict(zip(self._names, self._aligner.update(*self._rows(observation)), strict=True))
        claims = {name: read(rows[name]) for name, read in zip(self._names, self._readers, strict=True)}
        scores = {name: [novelty.update(rows[name]) for novelty in self._normal[name]] for name in self._names}
        strangeness, detector = {name: min(each) for name, each in scores.items()}, self._detector
        self._count += 1
        match = molyneux.agree(*claims.values()) if self._count > self._settling else None
        if match is not None:
            detector.update(match, max(strangeness.values()))
            for name in self._names:
                if len(claims[name]) == 1 and (strangeness[name] <= 1 or name == self.trusted):
                    self._votes[name].update(claims[name])
        strange = [[min(each) > 1 for each in scores.values()], [each[0] > 1 for each in scores.values()]]
        self._suspicion += (strange - self._suspicion) / (GRUDGE * self.rate + 1)
        failed = (self._blame() or self._status.failed) if detector.alarm else None
        if failed and failed != self._pupil and self.batches:
            self._enrol(failed)
        if self._pupil and match is not None:
            self._teach(self._pupil, rows[self._pupil])
        believed = claims[self._other(failed)] if failed else frozenset.intersection(*claims.values())
        label, lag = next(iter(believed)) if len(believed) == 1 else None, self._aligner.lag / self.rate
        self._status = Status(
            claims, match, detector.level, detector.alarm, failed, label, strangeness, lag, self.lessons
        )
        return self._status

    def _rows(self, observation: Observation) -> list[Array]:
        return [sense.row(observation[pick("stream", name, observation)]) for name, sense in self.senses.items()]

    def _other(self, name: str) -> str:
        return self._names[name == self._names[0]]

    def _blame(self) -> str | None:
        """The stream that has lately been far the more often strange. If neither has, what a repair has made
        familiar counts as strange again."""
        if self.trusted:
            return self._other(self.trusted)
        for suspicion in self._suspicion:
            if suspicion.max() > HASTE / GRUDGE / 2:
                return self._names[suspicion.argmax()] if suspicion.max() > 3 * suspicion.min() else None
        return None

    def _enrol(self, failed: str) -> None:
        """Begin a repair. One that was under way had an unsound teacher, so it ends where it stands."""
        model, self._notes = self.senses[failed].classifier, []
        self._pupil = failed if hasattr(model, "partial_fit") else None
        self._before = deepcopy(vars(model)) if self._pupil else {}

    def _teach(self, pupil: str, row: Array) -> None:
        """Note a sample, and retrain when a batch is full. Its label is the teacher's commonest verdict on that
        object, leaving out those that the teacher gave while it was strange itself."""
        if not (votes := self._votes[self._other(pupil)]):
            return
        self._notes.append((row, votes))
        size = max(round(self.batch * self.rate), 2)
        if len(self._notes) % size:
            return
        rows, sense = np.array([row for row, _ in self._notes]), self.senses[pupil]
        # Each lesson starts again from where the repair began, since the teacher may have changed its mind.
        vars(sense.classifier).update(deepcopy(self._before))
        sense.classifier.partial_fit(rows, np.array([each.most_common(1)[0][0] for _, each in self._notes]))
        self.lessons += 1
        # Evidence from before the lesson would outlast it by a window.
        read = self._readers[self._names.index(pupil)] = Reader(sense)
        for each in rows[-min(sense.window, self._count) :]:
            read(each)
        if len(rows) >= size * self.batches:
            self._normal[pupil][1:] = [*self._normal[pupil][1:][-3:], Novelty(np.split(rows, self.batches), self.rate)]
            self._pupil, self._notes = None, []
