"""A robot: a tree of links, each moved by at most one servo."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from polysense.arrays import Array, Vector
from polysense.assets.inertia import Bulk
from polysense.assets.objects import Object
from polysense.errors import InputError, pick
from polysense.streams import ActionSpec


@dataclass(frozen=True)
class Joint:
    """A joint and its servo, in radians and N m, or metres and N if it slides.

    The servo's set point moves towards the target at no more than `speed`, and it pushes with
    bias + clip(gain * (set point - position) - damping * velocity, +-effort). So load shows as error.
    """

    name: str
    kind: Literal["revolute", "prismatic"]
    axis: Vector
    limits: tuple[float, float]
    gain: float
    damping: float
    effort: float
    speed: float
    armature: float = 0.0  # the rotor's inertia, seen through the gears
    bias: float = 0.0  # a counterweight
    home: float = 0.0

    @property
    def unit(self) -> str:
        return "rad" if self.kind == "revolute" else "m"


@dataclass(frozen=True, eq=False)
class Link:
    """A rigid part of a robot. One with no `solid` is only a frame with some mass."""

    name: str
    parent: str | None = None
    origin: Array = field(default_factory=lambda: np.eye(4))  # in the parent's frame, or the world's
    joint: Joint | None = None
    solid: Object | None = None
    mass: float = 0.01
    spread: Bulk | None = None  # centre of mass and inertia per kilogram; by default the solid's

    @property
    def bulk(self) -> Bulk:
        return self.spread or (self.solid.bulk if self.solid else Bulk(0.0, np.zeros(3), 1e-4 * np.eye(3)))


@dataclass(frozen=True, eq=False)
class Robot:
    """Links, parents first. The first is fixed to the world. Its links do not collide with each other."""

    name: str
    links: tuple[Link, ...]

    def __post_init__(self) -> None:
        seen: list[str] = []
        for link in self.links:
            if link.name in seen:
                raise InputError(f"{self.name} has two links called {link.name!r}")
            if seen and link.parent not in seen:
                raise InputError(f"link {link.name!r} must come after its parent, {link.parent!r}")
            seen.append(link.name)
        if not self.links or self.links[0].joint or self.links[0].parent:
            raise InputError(f"the first link of {self.name} must have no parent and no joint")

    @cached_property
    def joints(self) -> tuple[Joint, ...]:
        return tuple(link.joint for link in self.links if link.joint)

    @cached_property
    def actions(self) -> ActionSpec:
        """One position target for each joint."""
        return ActionSpec(
            names=tuple(joint.name for joint in self.joints),
            units=tuple(joint.unit for joint in self.joints),
            low=tuple(joint.limits[0] for joint in self.joints),
            high=tuple(joint.limits[1] for joint in self.joints),
        )

    def index(self, link: str) -> int:
        """A link's place in `links`, which is also its body number in a world."""
        names = [each.name for each in self.links]
        return names.index(pick("link", link, names))
