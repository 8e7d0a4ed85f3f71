"""Multi-view perception with the rig's calibrated cameras: the object's shape, and the hand's own markers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from polysense.assets.robots.capsule import nine_fingers as hand
from polysense.core.arrays import Array
from polysense.envs.env import RigEnv
from polysense.recognition.attitude import AttitudeFilter
from polysense.recognition.multiview import Carving, carve, spots, triangulate
from polysense.sim.sensors.vision import Camera
from polysense.sim.sensors.vision.distortion import undistort_image

# m: the corners of the box in which objects are looked for.
WORKSPACE_LOWER = (-0.1, -0.1, 0.0)
WORKSPACE_UPPER = (0.1, 0.1, 0.115)

FINGER_COUNT = len(hand.FINGERS)
# Indices into `hand.MARKERS`.
PALM_MARKERS = slice(0, 3)
UPPER_MARKERS = slice(3, None, 2)
LOWER_MARKERS = slice(4, None, 2)

_MARKER_HUES = [marker.hue for marker in hand.MARKERS]
_PALM_MARKER_POSITIONS = np.array([marker.position for marker in hand.MARKERS[PALM_MARKERS]])
_HINGE_AXES = -np.sin(hand.BEARINGS) + 1j * np.cos(hand.BEARINGS)  # in the palm's plane, as complex numbers


class Sight:
    """Space carving and marker triangulation, with every fixed colour camera that is switched on.

    Args:
        env: The unwrapped environment.

    Attributes:
        cameras: Those cameras, by stream name.
    """

    def __init__(self, env: RigEnv) -> None:
        self.cameras = {
            name: sensor
            for name, sensor in env.setup.sensors.items()
            if name in env.specs and isinstance(sensor, Camera) and sensor.output == "colour" and sensor.on is None
        }
        self._projections = [camera.projection for camera in self.cameras.values()]

    def object(self, observation: Mapping[str, Array]) -> Carving:
        """Carve the object's visual hull.

        Args:
            observation: One with every camera's image, taken while the hand is out of the way.

        Returns:
            The hull, in the world frame.

        Raises:
            PolysenseError: If the cameras do not show an object.
        """
        return carve(self._undistort_images(observation), self._projections, WORKSPACE_LOWER, WORKSPACE_UPPER)

    def markers(self, observation: Mapping[str, Array]) -> Array:
        """Triangulate the hand's coloured markers.

        Args:
            observation: One with every camera's image.

        Returns:
            (21, 3) positions in m: the palm's three, then two for each finger. NaN where one is not seen.
        """
        pixels = np.array([spots(image, _MARKER_HUES) for image in self._undistort_images(observation)])
        return triangulate(pixels, self._projections)

    def _undistort_images(self, observation: Mapping[str, Array]) -> list[Array]:
        images = []
        for name, camera in self.cameras.items():
            image = observation[name]
            if any(camera.distortion):
                image = undistort_image(image, camera.lens, tuple(camera.distortion))
            images.append(image)
        return images


def estimate_fingertip_rotations(markers: Array) -> Array:
    """Find each distal link's orientation: its long axis from its own two markers, and its hinge from the palm's.

    Args:
        markers: (21, 3) as `Sight.markers` gives them.

    Returns:
        (9, 3, 3) rotations in the world frame. NaN where too few markers are seen.
    """
    visible = np.isfinite(markers[PALM_MARKERS, 0])
    if visible.sum() < 2:
        return np.full((FINGER_COUNT, 3, 3), np.nan)
    # The wrist only turns about the vertical, so two of the palm's markers are enough to find its yaw.
    measured = _centre_in_plane(markers[PALM_MARKERS][visible])
    nominal = _centre_in_plane(_PALM_MARKER_POSITIONS[visible])
    yaw = np.angle(measured @ nominal.conj())
    hinges = _HINGE_AXES * np.exp(1j * yaw)
    y_axes = np.column_stack([hinges.real, hinges.imag, np.zeros(FINGER_COUNT)])
    x_axes = np.cross(y_axes, markers[UPPER_MARKERS] - markers[LOWER_MARKERS])
    x_axes /= np.linalg.norm(x_axes, axis=1, keepdims=True)
    return np.stack([x_axes, y_axes, np.cross(x_axes, y_axes)], axis=2)


def _centre_in_plane(points: Array) -> Array:
    """Return points (n, 3) as complex numbers x + iy about their centroid."""
    return (points - points.mean(0)) @ (1, 1j, 0)


class Tracker:
    """Attitude estimation for the fingertips: their gyroscopes, with the drift corrected whenever markers are seen.

    Args:
        env: The unwrapped environment, with `gyro` and at least two cameras on.

    Attributes:
        markers: (21, 3) the markers' positions in m, as the cameras alone found them at this step, or NaN.
        seen: (9, 3, 3) the rotations that those give, or NaN.
    """

    def __init__(self, env: RigEnv) -> None:
        self.markers = np.full((len(hand.MARKERS), 3), np.nan)
        self.seen = np.full((FINGER_COUNT, 3, 3), np.nan)
        self._sight = Sight(env)
        self._filter = AttitudeFilter(FINGER_COUNT)
        self._time = 0.0

    def update(self, observation: Mapping[str, Array], info: Mapping[str, Any]) -> Array:
        """Take in one step. Call it after `reset` and after each `step`.

        Args:
            observation: What that call returned.
            info: Its `info`, which says which images are new.

        Returns:
            (9, 3, 3) the fingertips' rotations in the world frame. NaN for a finger that has not yet been seen.
        """
        time = info["time"]
        cameras = self._sight.cameras
        fresh = [name for name in cameras if info["valid"][name] and info["sample_time"][name] == time]
        if len(fresh) >= 2:
            images = {name: observation[name] * (name in fresh) for name in cameras}  # a stale one is blacked out
            self.markers = self._sight.markers(images)
        else:
            self.markers = np.full_like(self.markers, np.nan)
        self.seen = estimate_fingertip_rotations(self.markers)
        dt = time - self._time
        self._time = time
        return self._filter.update(observation["gyro"], dt, self.seen)
