"""A robot: a tree of links, each moved by at most one servo."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from polysense.assets.geometry.inertia import Inertial
from polysense.assets.rigid_object import Object
from polysense.core import limits
from polysense.core.arrays import Array, Vector
from polysense.core.errors import InputError, check_positive, check_range, pick
from polysense.core.settings import describe
from polysense.core.streams import ActionSpec


@dataclass(frozen=True)
class Mimic:
    """A gearing: the joint that has it stays at `multiplier` x the position of `joint` + `offset`.

    An `elastic` one is a tendon instead. The joint's own gain and damping draw it towards where the leader's
    target would put it, so a finger can give way by itself. The leader's motor bears the load.
    """

    joint: str
    multiplier: float = 1.0
    offset: float = 0.0
    elastic: bool = False


@dataclass(frozen=True)
class Joint:
    """A joint and its servo, in radians and N m, or metres and N if it slides.

    The servo's set point moves towards the target at no more than `speed`. By default the servo is stiff, as
    an industrial arm's is: it holds the set point against any load up to `effort`. Given a `gain`, it is
    compliant, so that load shows as error; it pushes with
    bias + clip(gain * (set point - position) - damping * velocity, +-effort).
    That is stable while damping x the substep is below the joint's inertia, which `armature` adds to.
    """

    name: str
    kind: Literal["revolute", "prismatic"]
    axis: Vector
    limits: tuple[float, float]  # of its targets
    effort: float
    speed: float
    gain: float = math.inf
    damping: float = 0.0
    armature: float = 0.0  # the rotor's inertia, seen through the gears
    bias: float = 0.0  # a counterweight
    viscous_friction: float = 0.0  # the joint's own viscous loss
    friction: float = 0.0  # and dry loss
    home: float = 0.0
    travel: tuple[float, float] | None = None  # its hard stops, if they lie beyond `limits`
    mimic: Mimic | None = None  # then it has no servo and no action

    def __post_init__(self) -> None:
        pick(f"kind of joint for {self.name}", self.kind, ("revolute", "prismatic"))
        check_positive(f"the range of {self.name}", self.limits[1] - self.limits[0])
        check_positive(f"the length of the axis of {self.name}", math.hypot(*self.axis))
        check_range(f"the home of {self.name}", self.home, *self.limits)
        for name in ("effort", "speed"):
            check_positive(f"the {name} of {self.name}", getattr(self, name))
        if self.mimic and self.mimic.elastic and math.isinf(self.gain):
            raise InputError(f"{self.name} is an elastic mimic, so it needs a gain")
        object.__setattr__(self, "axis", tuple(float(part) / math.hypot(*self.axis) for part in self.axis))

    @property
    def gearing(self) -> Mimic | None:
        """Its mimic, if that is rigid."""
        return self.mimic if self.mimic and not self.mimic.elastic else None

    @property
    def stops(self) -> tuple[float, float]:
        return self.travel or self.limits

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
    spread: Inertial | None = None  # centre of mass and inertia per kilogram; by default the solid's

    @property
    def inertial(self) -> Inertial:
        return self.spread or (self.solid.inertial if self.solid else Inertial(0.0, np.zeros(3), 1e-4 * np.eye(3)))

    @cached_property
    def principal(self) -> tuple[Array, Array]:
        return self.inertial.principal(self.mass)


@dataclass(frozen=True, eq=False)
class Robot:
    """A tree of links, whose root is fixed to the world. Its links do not collide with each other.

    `links` are put in depth-first order, and that numbers the bodies and the joints. `files` are those that
    it was read from, which datasets keep.
    """

    name: str
    links: tuple[Link, ...]
    files: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        limits.LINKS.check(self.name, len(self.links))
        joint_names = [link.joint.name for link in self.links if link.joint]
        for kind, names in (("link", [link.name for link in self.links]), ("joint", joint_names)):
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"{self.name} has two {kind}s called {twice[0]!r}")
        roots = [link for link in self.links if link.parent is None]
        if len(roots) != 1 or roots[0].joint:
            found = ", ".join(link.name for link in roots) or "none"
            raise InputError(f"{self.name} needs one root link, with no parent and no joint, but has: {found}")

        def below(link: Link) -> list[Link]:
            return [link, *(each for child in self.links if child.parent == link.name for each in below(child))]

        ordered = below(roots[0])
        if adrift := [link for link in self.links if link not in ordered]:
            raise InputError(f"link {adrift[0].name!r}, under {adrift[0].parent!r}, does not hang from the root")
        object.__setattr__(self, "links", tuple(ordered))
        for joint in self.joints:
            if joint.mimic and self.joints[self.joint_index(joint.mimic.joint)].mimic:
                raise InputError(f"joint {joint.name!r} mimics {joint.mimic.joint!r}, which is itself a mimic")

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def describe(self) -> dict[str, str]:
        content = json.dumps(describe(self.links)).encode()
        return {"name": self.name, "content": hashlib.sha256(content).hexdigest()[:16]}

    @cached_property
    def link_names(self) -> list[str]:
        return [link.name for link in self.links]

    @cached_property
    def joints(self) -> tuple[Joint, ...]:
        return tuple(link.joint for link in self.links if link.joint)

    @cached_property
    def driven(self) -> list[int]:
        """The joints that take actions: all but mimics."""
        return [i for i, joint in enumerate(self.joints) if not joint.mimic]

    @cached_property
    def actions(self) -> ActionSpec:
        """One position target for each driven joint."""
        joints = [self.joints[i] for i in self.driven]
        return ActionSpec(
            names=tuple(joint.name for joint in joints),
            units=tuple(joint.unit for joint in joints),
            low=tuple(joint.limits[0] for joint in joints),
            high=tuple(joint.limits[1] for joint in joints),
        )

    @property
    def home(self) -> Array:
        """Of every joint."""
        return np.array([joint.home for joint in self.joints], float)

    def index(self, link: str) -> int:
        """A link's place in `links`, which is also its body number in a world."""
        return self.link_names.index(pick("link", link, self.link_names))

    def joint_index(self, joint: str) -> int:
        names = [each.name for each in self.joints]
        return names.index(pick("joint", joint, names))

    def chain(self, link: int) -> list[int]:
        """The joints that move a link, from the root outwards."""
        parent, joint = self.links[link].parent, self.links[link].joint
        above = self.chain(self.index(parent)) if parent else []
        return [*above, self.joint_index(joint.name)] if joint else above

    def coupled(self, positions: Array) -> Array:
        """Positions of all the joints, with each mimic put where its leader has it."""
        positions = positions.copy()
        for i, joint in enumerate(self.joints):
            if mimic := joint.mimic:
                positions[i] = mimic.multiplier * positions[self.joint_index(mimic.joint)] + mimic.offset
        return positions
