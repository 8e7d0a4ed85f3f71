"""What one of the NAO's explorations gave, cut out by its phases."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError

ARMS = slice(2, 14)  # of the NAO's fourteen joints
CLIP_SAMPLES = 44_100  # samples


class Exploration(NamedTuple):
    """Pictures are RGB. Angles and currents are of the twelve arm joints, and sounds are (44100, microphones)."""

    background: Array
    picture: Array
    enclosing: Array
    commanded: Array
    reached: Array
    currents: Array
    quiet: Array
    slide: Array
    taps: Array


def exploration_of(episode: Any) -> Exploration:
    """From an episode of `NaoExplore-v0` in a dataset, with its four usual streams and the scripted agent's phases."""
    limits = episode.manifest["actions"]
    targets = np.add(limits["low"], (episode.actions + 1) / 2 * np.subtract(limits["high"], limits["low"]))
    streams = {name: (episode[name].times, episode[name].values) for name in ("camera", "joints", "currents", "sound")}
    return segment_exploration(
        episode.phases, {**streams, "targets": (np.arange(1, len(targets) + 1) * episode.dt, targets)}
    )


def segment_exploration(
    phases: Sequence[tuple[str, float, float]], streams: dict[str, tuple[Array, Array]]
) -> Exploration:
    """From (name, start, stop) for each phase, and (times, values) for each stream and for the joints' `targets`."""
    spans = {name: (start, stop) for name, start, stop in phases}

    def during(phase: str, stream: str, last: int | None = None) -> Array:
        if phase not in spans:
            raise InputError(f"this episode has no {phase!r} phase; it needs a whole run of the NAO's scripted agent")
        times, values = streams[stream]
        found = values[slice(*np.searchsorted(times, np.add(spans[phase], (1e-7 if spans[phase][0] else -1, 1e-7))))]
        if len(found) < (last or 1):
            raise InputError(f"{stream} has {len(found)} good samples in the {phase} phase, and {last or 1} are needed")
        return found[-(last or len(found)) :]

    def steady(phase: str, stream: str) -> Array:
        values = during(phase, stream)
        return values[len(values) // 2 :, ARMS].mean(0)

    return Exploration(
        during("background", "camera")[-1],
        during("look", "camera")[-1],
        steady("feel", "joints"),
        *(steady("weigh", stream) for stream in ("targets", "joints", "currents")),
        *(during(phase, "sound", CLIP_SAMPLES) for phase in ("weigh", "slide", "tap")),
    )
