"""What the rig's calibrated cameras say of the object, and of the hand itself."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from polysense.assets.robots.capsule import nine_fingers as hand
from polysense.core.arrays import Array
from polysense.envs.env import RigEnv
from polysense.recognition.attitude import AttitudeFilter
from polysense.recognition.multiview import Carving, carve, spots, triangulate
from polysense.sim.sensors.vision import Camera

SPACE = (-0.1, -0.1, 0.0), (0.1, 0.1, 0.115)  # in which objects are looked for
_HUES = [marker.hue for marker in hand.MARKERS]
_PALM = np.array([marker.position for marker in hand.MARKERS[:3]])
_HINGES = np.column_stack([-np.sin(hand.BEARINGS), np.cos(hand.BEARINGS), np.zeros(9)])


class Sight:
    """It uses every fixed colour camera that is switched on."""

    def __init__(self, env: RigEnv) -> None:
        self.cameras = {
            name: each
            for name, each in env.setup.sensors.items()
            if name in env.specs and isinstance(each, Camera) and each.output == "colour" and each.on is None
        }
        self._matrices = [each.projection for each in self.cameras.values()]

    def _pictures(self, observation: Mapping[str, Array]) -> list[Array]:
        return [
            cv2.undistort(observation[name], each.lens.matrix, np.array(each.distortion))
            if any(each.distortion)
            else observation[name]
            for name, each in self.cameras.items()
        ]

    def object(self, observation: Mapping[str, Array]) -> Carving:
        """While the hand is out of the way."""
        return carve(self._pictures(observation), self._matrices, *SPACE)

    def markers(self, observation: Mapping[str, Array]) -> Array:
        """(21, 3): the palm's three, then two for each finger. NaN where one is not seen."""
        return triangulate(np.array([spots(each, _HUES) for each in self._pictures(observation)]), self._matrices)


def finger_rotations(markers: Array) -> Array:
    """(9, 3, 3) for the last links. Each has its length from its own two markers, and its hinge from the palm's."""
    seen = np.isfinite(markers[:3, 0])
    if seen.sum() < 2:
        return np.full((9, 3, 3), np.nan)
    # The wrist only turns about the vertical, so two of the palm's markers are enough.
    now, own = ((points[seen] - points[seen].mean(0)) @ (1, 1j, 0) for points in (markers[:3], _PALM))
    hinges = _HINGES @ (1, 1j, 0) * np.exp(1j * np.angle(now @ own.conj()))
    y = np.column_stack([hinges.real, hinges.imag, np.zeros(9)])
    x = np.cross(y, markers[3::2] - markers[4::2])
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    return np.stack([x, y, np.cross(x, y)], 2)


class Tracker:
    """The fingertips' orientations, from their gyroscopes, with the drift corrected whenever markers are seen."""

    def __init__(self, env: RigEnv) -> None:
        self._sight, self._filter = Sight(env), AttitudeFilter(len(hand.FINGERS))
        self._time = 0.0
        self.markers, self.seen = np.full((len(hand.MARKERS), 3), np.nan), np.full((9, 3, 3), np.nan)

    def update(self, observation: Mapping[str, Array], info: Mapping[str, Any]) -> Array:
        """Call it with what `reset` and each `step` give. It gives (9, 3, 3), NaN for a finger not yet seen.

        `markers` and `seen` are what the cameras alone found at this step."""
        time, cameras = info["time"], self._sight.cameras
        fresh = [name for name in cameras if info["valid"][name] and info["sample_time"][name] == time]
        self.markers = np.full_like(self.markers, np.nan)
        if len(fresh) >= 2:
            self.markers = self._sight.markers({name: observation[name] * (name in fresh) for name in cameras})
        self.seen, dt, self._time = finger_rotations(self.markers), time - self._time, time
        return self._filter.update(observation["gyro"], dt, self.seen)
