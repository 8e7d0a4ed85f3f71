"""Episodes of the scripted handler, as the experiments need them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polysense import agents
from polysense.assets.rigid_object import Object
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.errors import PolysenseError
from polysense.core.signals.faults import Blur
from polysense.datasets.generation.job import make_env
from polysense.envs.shapes.shape_handling import CAMERA
from polysense.experiments.shapes.recordings import RATE
from polysense.recognition import backbone

HANDLER_STREAMS = ("pads", "orientation", "joints")
MAX_EPISODE_DURATION = 60  # s, within a series of pads
BLUR_SIZE = 20  # pixels a side of the box filter
DEFAULT_BACKBONE = "polar"


def _run_episode(
    shape: str | Object, duration: float, seed: int, policy: agents.Policy | None = None, **arguments: Any
) -> Iterator[dict[str, Array]]:
    """Each observation of one episode. `arguments` are the environment's."""
    defaults = {"engine": "mujoco", "streams": HANDLER_STREAMS, "objects": [shape], "duration": duration}
    env = make_env("ShapeHandling-v0", defaults | arguments)
    seed = seeding.derive("shapes", seed, shape if isinstance(shape, str) else shape.name)
    observation, info = env.reset(seed=seed)
    agent = agents.scripted(env, seed, policy)
    while "is_success" not in info:
        observation, _, dropped, _, info = env.step(agent.act(observation))
        if dropped:
            raise PolysenseError(f"the handler dropped {info['object']} after {info['time']:g} s")
        yield observation
    env.close()


def simulate_pads(shape: str | Object, duration: float, seed: int, **arguments: Any) -> Array:
    """Simulate one series: episodes of up to a minute, end to end. The handler begins each knowing nothing.

    Args:
        shape: The shape, or its name.
        duration: Seconds in all.
        seed: Of the series.
        **arguments: For the environment, and `policy` for another handler.

    Returns:
        (samples, 24), True where a pad is touched.

    Raises:
        PolysenseError: If the handler drops the shape.
    """
    count = math.ceil(duration / MAX_EPISODE_DURATION)
    pads = []
    for i in range(count):
        episode = _run_episode(shape, duration / count, seeding.derive(seed, i), **arguments)
        pads += [observation["pads"] for observation in episode]
    return np.array(pads, bool)


@dataclass(frozen=True)
class Video:
    """One episode, with its images reduced to a backbone's features.

    Attributes:
        pads: (samples, 24) booleans.
        features: (frames, features) by view.
        strides: Samples of the pads for each frame, by view.
        last_frames: The last RGB image, by view.
    """

    pads: Array
    features: dict[str, Array]
    strides: dict[str, int]
    last_frames: dict[str, Array]

    def select_at_frames(self, view: str, values: Array) -> Array:
        """Downsample to a view's frame rate.

        Args:
            view: The view.
            values: (samples, ...), one for each sample of the pads.

        Returns:
            (frames, ...): those at the times of its frames.
        """
        stride = self.strides[view]
        return values[stride - 1 :: stride]


def simulate_video(
    shape: str, duration: float, seed: int, strides: dict[str, int], backbone_name: str = DEFAULT_BACKBONE
) -> Video:
    """Simulate one episode in several views at once.

    Args:
        shape: The shape's name.
        duration: Seconds.
        seed: Of the episode.
        strides: Samples of the pads for each frame, by view: `clear`, `blurred`, or with the `hands` in the image.
        backbone_name: What computes each frame's features.

    Returns:
        The episode.

    Raises:
        PolysenseError: If the handler drops the shape.
    """
    extract_features = backbone(backbone_name)
    cameras = {
        view: replace(CAMERA, rate=RATE / stride, show_robot=view == "hands") for view, stride in strides.items()
    }
    faults = [Blur("blurred", BLUR_SIZE)] if "blurred" in strides else []
    streams = [*HANDLER_STREAMS, *cameras]

    pads = []
    rows: dict[str, list[Array]] = {view: [] for view in strides}
    for observation in _run_episode(shape, duration, seed, sensors=cameras, streams=streams, faults=faults):
        pads.append(observation["pads"])
        for view, stride in strides.items():
            if len(pads) % stride == 0:
                rows[view].append(extract_features(observation[view]).astype(np.float16))
    features = {view: np.array(rows[view]) for view in strides}
    last_frames = {view: observation[view] for view in strides}
    return Video(np.array(pads, bool), features, strides, last_frames)
