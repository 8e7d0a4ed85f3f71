"""What one of the NAO's explorations measured, cut out of its streams by phase."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError

ARM_JOINTS = slice(2, 14)  # of the NAO's fourteen joints
CLIP_SAMPLES = 44_100  # one second of audio
TIME_TOLERANCE = 1e-7  # s, for rounding in the times of samples


class Exploration(NamedTuple):
    """The raw measurements of one object. For a real robot, fill one in yourself.

    Attributes:
        background: (height, width, 3) uint8 RGB image without the object.
        picture: The same view with the object.
        enclosing: (12,) angles of the arm joints round the object, in rad.
        commanded: (12,) their setpoints with the object held up, in rad.
        reached: (12,) their measured angles then, in rad.
        currents: (12,) their motors' currents then, in A.
        quiet: (44100, microphones) audio of the robot's own noise.
        slide: (44100, microphones) audio of the object sliding.
        taps: (44100, microphones) audio of the object being tapped.
    """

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
    """Extract the measurements from a recorded episode.

    Args:
        episode: One of `NaoExplore-v0` in a dataset, with its four usual streams and the scripted agent's phases.

    Returns:
        Its measurements.

    Raises:
        InputError: If a phase is missing, or has too few samples.
    """
    streams = {name: (episode[name].times, episode[name].values) for name in ("camera", "joints", "currents", "sound")}
    limits = episode.manifest["actions"]
    setpoints = np.add(limits["low"], (episode.actions + 1) / 2 * np.subtract(limits["high"], limits["low"]))
    streams["targets"] = (np.arange(1, len(setpoints) + 1) * episode.dt, setpoints)
    return segment_exploration(episode.phases, streams)


def segment_exploration(
    phases: Sequence[tuple[str, float, float]], streams: dict[str, tuple[Array, Array]]
) -> Exploration:
    """Extract the measurements from streams.

    Args:
        phases: The name, start and stop of each phase, in s.
        streams: Times in s and values, for `camera`, `joints`, `currents`, `sound`, and the joints' setpoints as
            `targets`.

    Returns:
        The measurements.

    Raises:
        InputError: If a phase is missing, or has too few samples.
    """
    intervals = {name: (start, stop) for name, start, stop in phases}

    def select(phase: str, stream: str, needed: int = 1) -> Array:
        """The samples after the phase's start, up to its stop. The episode's first phase has its start too."""
        if phase not in intervals:
            raise InputError(f"this episode has no {phase!r} phase; it needs a whole run of the NAO's scripted agent")
        start, stop = intervals[phase]
        times, values = streams[stream]
        first, end = np.searchsorted(times, (start + TIME_TOLERANCE if start else -1, stop + TIME_TOLERANCE))
        selected = values[first:end]
        if len(selected) < needed:
            raise InputError(f"{stream} has {len(selected)} good samples in the {phase} phase, and {needed} are needed")
        return selected

    def average_steady_state(phase: str, stream: str) -> Array:
        values = select(phase, stream)
        return values[len(values) // 2 :, ARM_JOINTS].mean(0)

    def select_clip(phase: str) -> Array:
        return select(phase, "sound", CLIP_SAMPLES)[-CLIP_SAMPLES:]

    return Exploration(
        background=select("background", "camera")[-1],
        picture=select("look", "camera")[-1],
        enclosing=average_steady_state("feel", "joints"),
        commanded=average_steady_state("weigh", "targets"),
        reached=average_steady_state("weigh", "joints"),
        currents=average_steady_state("weigh", "currents"),
        quiet=select_clip("weigh"),
        slide=select_clip("slide"),
        taps=select_clip("tap"),
    )
