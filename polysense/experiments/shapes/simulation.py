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

FELT = ("pads", "orientation", "joints")


def handled(
    shape: str | Object, seconds: float, seed: int, policy: agents.Policy | None = None, **arguments: Any
) -> Iterator[dict[str, Array]]:
    """Each observation of one episode. `arguments` are the environment's."""
    usual = {"engine": "mujoco", "streams": FELT, "objects": [shape], "duration": seconds}
    env = make_env("ShapeHandling-v0", usual | arguments)
    seed = seeding.derive("shapes", seed, shape if isinstance(shape, str) else shape.name)
    observation, info = env.reset(seed=seed)
    agent = agents.scripted(env, seed, policy)
    while "is_success" not in info:
        observation, _, dropped, _, info = env.step(agent.act(observation))
        if dropped:
            raise PolysenseError(f"the handler dropped {info['object']} after {info['time']:g} s")
        yield observation
    env.close()


def simulate_pads(shape: str | Object, seconds: float, seed: int, **arguments: Any) -> Array:
    """(samples, 24): the pads of episodes of up to a minute, end to end. The handler begins each knowing nothing."""
    count = math.ceil(seconds / 60)
    episodes = (handled(shape, seconds / count, seeding.derive(seed, i), **arguments) for i in range(count))
    return np.array([observation["pads"] for episode in episodes for observation in episode], bool)


@dataclass(frozen=True)
class Filmed:
    """An episode's pads, and the features of every `strides[view]`th picture in each view."""

    pads: Array
    features: dict[str, Array]
    strides: dict[str, int]
    stills: dict[str, Array]  # the last picture in each view

    def at_frames(self, view: str, values: Array) -> Array:
        """Of values for every sample, those that go with a view's pictures."""
        return values[self.strides[view] - 1 :: self.strides[view]]


def filmed(shape: str, seconds: float, seed: int, strides: dict[str, int], seeing: str = "polar") -> Filmed:
    """The views are `clear`, `blurred` by a 20 x 20 box, and with the `hands` in the picture."""
    usual, describe = CAMERA, backbone(seeing)
    cameras = {view: replace(usual, rate=RATE / stride, show_robot=view == "hands") for view, stride in strides.items()}
    faults = [Blur("blurred", 20)] * ("blurred" in strides)
    pads, features = [], {view: list[Array]() for view in strides}
    for observation in handled(shape, seconds, seed, sensors=cameras, streams=[*FELT, *cameras], faults=faults):
        pads.append(observation["pads"])
        for view, stride in strides.items():
            if len(pads) % stride == 0:
                features[view].append(describe(observation[view]).astype(np.float16))
    stills = {view: observation[view] for view in strides}
    return Filmed(np.array(pads, bool), {view: np.array(rows) for view, rows in features.items()}, strides, stills)
