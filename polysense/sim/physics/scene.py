"""What is in a world at the start of an episode."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from polysense.assets.geometry.colliders import Collider
from polysense.assets.geometry.inertia import Inertial
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Robot
from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive, check_range
from polysense.sim.layout import Body, JointSpec, Layout


@dataclass(frozen=True)
class Cradle:
    """A compliant support, as cupped palms are. It bears an object's weight and draws it back to where it started.

    Attributes:
        frequency: The natural frequency, in rad/s, at which the object would bob were that not critically damped.
        spin_time: The seconds in which its angular velocity dies away.
        reach: The metres by which it can be pushed away before it has rolled off, and falls.
    """

    frequency: float = 40.0
    spin_time: float = 0.05
    reach: float = 0.05

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_positive(f"a cradle's {name}", value)


@dataclass(frozen=True, eq=False)
class Arrival:
    """Someone sets an object down, at rest, in the middle of an episode.

    Attributes:
        time: Seconds since the episode began.
        pose: (4, 4), in the world.
    """

    time: float
    pose: Array

    def __post_init__(self) -> None:
        check_range("the time of an arrival", self.time, 0)


@dataclass(frozen=True, eq=False)
class Placement:
    """An object and where it starts.

    Attributes:
        object: What is placed.
        pose: (4, 4), in the world, in metres.
        fixed: Whether it never moves. Gas then has to go round it.
        velocity: Its first linear velocity, in m/s.
        cradle: A compliant support that it lies in.
        arrival: A later time and pose at which it is set down.
        fastened_to: Another fixed placement, by its position in the scene, that its sound reaches.
        exposed: Whether water and mud coat it even though it is fixed.
    """

    object: Object
    pose: Array = field(default_factory=lambda: np.eye(4))
    fixed: bool = False
    velocity: tuple[float, float, float] = (0.0, 0.0, 0.0)
    cradle: Cradle | None = None
    arrival: Arrival | None = None
    fastened_to: int | None = None
    exposed: bool = False

    def __post_init__(self) -> None:
        if self.fixed and (self.cradle or self.arrival):
            raise InputError(f"{self.object.name} is fixed, so it can have no cradle and no arrival")

    @property
    def is_ground(self) -> bool:
        """Whether it is a plane without end, like the table."""
        return self.fixed and self.object.shape.colliders[0].kind == "plane"


@dataclass(frozen=True, eq=False)
class Scene:
    """A robot among objects. Its body indices run through the robot's links, and then the placements.

    Attributes:
        robot: The robot.
        placements: The objects. A rig's episode is about the first, which mounts call `"object"`.
        joints: (joints,): where they start, in rad or m. By default at home.
        gravity: m/s², along -z.
    """

    robot: Robot
    placements: tuple[Placement, ...]
    joints: Array | None = None
    gravity: float = 9.81

    def __post_init__(self) -> None:
        fixed = {i for i, each in enumerate(self.placements) if each.fixed}
        for i, each in enumerate(self.placements):
            if each.fastened_to is not None and (i not in fixed or each.fastened_to not in fixed - {i}):
                raise InputError(f"to be fastened, {each.object.name} must be fixed and name another fixed placement")

    @cached_property
    def solids(self) -> tuple[Object | None, ...]:
        """Each body's geometry and material, or None."""
        return (*(link.solid for link in self.robot.links), *(each.object for each in self.placements))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each body's name."""
        return (*(link.name for link in self.robot.links), *(each.object.name for each in self.placements))

    @cached_property
    def free(self) -> tuple[int, ...]:
        """The indices of the bodies that only contact holds."""
        return tuple(self.body(i) for i, each in enumerate(self.placements) if not each.fixed)

    @cached_property
    def grounds(self) -> tuple[int, ...]:
        """The indices of the planes without end."""
        return tuple(self.body(i) for i, each in enumerate(self.placements) if each.is_ground)

    @cached_property
    def start(self) -> Array:
        """The joints' first positions, (joints,), in rad or m."""
        return self.robot.coupled(self.robot.home if self.joints is None else np.array(self.joints, dtype=float))

    @cached_property
    def masses(self) -> Array:
        """Each body's mass in kg, (bodies,)."""
        return self.layout.masses

    @cached_property
    def layout(self) -> Layout:
        """The scene as sensors know it. `"object"` names the first placement, whose label counts only if no other
        body has it."""
        bodies, joints = _describe_robot(self.robot)
        objects = tuple(self._describe_placement(placement) for placement in self.placements)
        aliases = {"object": self.body(0)} if objects else {}
        for index in reversed(range(len(self.names))):
            if index != self.body(0):
                aliases[self.names[index]] = index
        return Layout(bodies + objects, joints, (0.0, 0.0, -self.gravity), aliases)

    def _describe_placement(self, placement: Placement) -> Body:
        return Body(
            placement.object.name,
            placement.object,
            "fixed" if placement.fixed else "free",
            exposed=placement.exposed,
            fastened_to=None if placement.fastened_to is None else self.body(placement.fastened_to),
        )

    def body(self, placement: int) -> int:
        """A placement's body index.

        Args:
            placement: Its position in `placements`.
        """
        return len(self.robot.links) + placement

    def placement(self, body: int) -> Placement:
        """The placement of a body that is no link.

        Args:
            body: Its index.
        """
        return self.placements[body - len(self.robot.links)]

    def inertial(self, body: int) -> Inertial:
        """A body's centre of mass and its inertia per kilogram, in its own frame.

        Args:
            body: Its index.
        """
        return self.layout.inertial(body)

    def principal(self, body: int) -> tuple[Array, Array]:
        """A body's principal frame, (4, 4) in its own, and its principal moments of inertia, (3,) in kg m².

        Args:
            body: Its index.
        """
        links = self.robot.links
        return links[body].principal if body < len(links) else self.placement(body).object.principal

    def colliders(self, body: int, frame: Array | None = None) -> list[Collider]:
        """A body's convex pieces, in metres.

        Args:
            body: Its index.
            frame: (4, 4), in the body's frame: the one to give them in. By default the body's own.
        """
        solid = self.solids[body]
        into = np.eye(4) if frame is None else np.linalg.inv(frame)
        return [piece.placed(into, solid.scale) for piece in solid.shape.colliders] if solid else []


@lru_cache(maxsize=8)
def _describe_robot(robot: Robot) -> tuple[tuple[Body, ...], tuple[JointSpec, ...]]:
    bodies: list[Body] = []
    joints = []
    for index, link in enumerate(robot.links):
        parent = None if link.parent is None else robot.index(link.parent)
        moves = link.joint is not None or (parent is not None and bodies[parent].mobility == "jointed")
        mobility: Literal["jointed", "fixed"] = "jointed" if moves else "fixed"
        bodies.append(Body(link.name, link.solid, mobility, parent, link.mass, link.inertial, is_robot=True))
        if joint := link.joint:
            unit: Literal["rad", "m"] = "rad" if joint.kind == "revolute" else "m"
            driven = joint.mimic is None
            joints.append(
                JointSpec(joint.name, index, unit, joint.limits, joint.effort, joint.speed, driven, joint.bias)
            )
    return tuple(bodies), tuple(joints)
