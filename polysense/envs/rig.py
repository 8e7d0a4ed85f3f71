"""A rig: a robot, sensors on it, objects and a task. The built-in ones use nothing that yours cannot."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from polysense.assets.objects.table import table
from polysense.assets.resting import resting_pose
from polysense.assets.rigid_object import Family, Object
from polysense.assets.robot import Robot
from polysense.sim.conditions import Conditions
from polysense.sim.physics.scene import Placement, Scene
from polysense.sim.physics.world import World
from polysense.sim.sensors.sensor import Sensor
from polysense.sim.sensors.vision import Camera


class Outcome(NamedTuple):
    """A task's verdict on one step. `success` and any `facts` go into `info` when the episode ends."""

    reward: float = 0.0
    terminated: bool = False
    success: bool = False
    facts: Mapping[str, float | bool] | None = None


class Task(ABC):
    """Reward and ending. A task may read the world's truth, which observations never hold.

    Each of its `signals` is one more action, from -1 to 1, that moves nothing. It reads them in `world.signals`.
    """

    signals: tuple[str, ...] = ()

    @abstractmethod
    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        """A judge for one episode, called after every step. `target` is the object's body number."""


@dataclass(frozen=True)
class OnTable:
    """Lays the episode's object on a table, turned any way, within `scatter` metres of `centre`."""

    centre: tuple[float, float] = (0.0, 0.0)
    scatter: float = 0.01
    tallest: float = np.inf  # m: a taller object is laid on its side

    def __call__(self, robot: Robot, thing: Object, rng: np.random.Generator) -> Scene:
        x, y = self.centre + rng.uniform(-self.scatter, self.scatter, 2)
        lying = resting_pose(thing, (x, y), rng.uniform(-np.pi, np.pi), self.tallest)
        return Scene(robot, (Placement(thing, lying), Placement(table(), fixed=True)))


@dataclass(frozen=True)
class Rig:
    """Everything that makes one environment differ from another."""

    robot: Robot
    sensors: Mapping[str, Sensor]
    task: Task
    objects: Sequence[str | Object | Family]  # one is chosen for each episode
    arrange: Callable[[Robot, Object, np.random.Generator], Scene] = OnTable()  # places that one first
    streams: Sequence[str] | None = None  # those that are on by default; None is all
    sizes: tuple[float, float] = (0.002, 3.0)  # m: objects that make sense here
    rate: float = 50.0  # control steps a second
    substeps: int = 4
    duration: float = 10.0  # s
    conditions: Conditions = field(default_factory=Conditions)
    view: Camera = field(default_factory=lambda: Camera((1.2, 1.0, 0.9), (0, 0, 0.2), width=640, height=480))
    agent: str | Callable[..., Any] | None = None  # its scripted agent's class, or "module:Class"
    randomize: Mapping[str, Sequence[float]] = field(default_factory=dict)  # ranges that it draws from unasked
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by name, fields to replace
    most_bodies: int = 0  # if their number varies; true poses are padded to it, for vector environments to stack
