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
    """A soft support, as cupped palms are. It bears an object's weight, draws it back to where it started and
    damps its spin. Once the object is pushed `reach` metres away it has rolled off, and falls."""

    frequency: float = 40.0  # rad/s at which the object would bob, were that not critically damped
    spin_time: float = 0.05  # s in which a spin dies away
    reach: float = 0.05

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            check_positive(f"a cradle's {name}", value)


@dataclass(frozen=True, eq=False)
class Arrival:
    """At `time` seconds, someone sets the object down at `pose`, at rest."""

    time: float
    pose: Array

    def __post_init__(self) -> None:
        check_range("the time of an arrival", self.time, 0)


@dataclass(frozen=True, eq=False)
class Placement:
    """An object and where it starts. A `fixed` one never moves, and gas has to go round it."""

    object: Object
    pose: Array = field(default_factory=lambda: np.eye(4))
    fixed: bool = False
    velocity: tuple[float, float, float] = (0.0, 0.0, 0.0)
    cradle: Cradle | None = None
    arrival: Arrival | None = None
    fastened_to: int | None = None  # another fixed placement, by its position in the scene, that its sound reaches
    exposed: bool = False  # water and mud coat it even though it is fixed

    def __post_init__(self) -> None:
        if self.fixed and (self.cradle or self.arrival):
            raise InputError(f"{self.object.name} is fixed, so it can have no cradle and no arrival")

    @property
    def is_ground(self) -> bool:
        """Whether it is a plane without end, like the table."""
        return self.fixed and self.object.shape.colliders[0].kind == "plane"


@dataclass(frozen=True, eq=False)
class Scene:
    """A robot among objects. Bodies are numbered: the robot's links first, then the placements."""

    robot: Robot
    placements: tuple[Placement, ...]
    joints: Array | None = None  # where the joints start; by default at home
    gravity: float = 9.81

    def __post_init__(self) -> None:
        fixed = {i for i, each in enumerate(self.placements) if each.fixed}
        for i, each in enumerate(self.placements):
            if each.fastened_to is not None and (i not in fixed or each.fastened_to not in fixed - {i}):
                raise InputError(f"to be fastened, {each.object.name} must be fixed and name another fixed placement")

    @cached_property
    def solids(self) -> tuple[Object | None, ...]:
        return (*(link.solid for link in self.robot.links), *(each.object for each in self.placements))

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*(link.name for link in self.robot.links), *(each.object.name for each in self.placements))

    @cached_property
    def free(self) -> tuple[int, ...]:
        """The bodies that only contact holds."""
        return tuple(self.body(i) for i, each in enumerate(self.placements) if not each.fixed)

    @cached_property
    def grounds(self) -> tuple[int, ...]:
        return tuple(self.body(i) for i, each in enumerate(self.placements) if each.is_ground)

    @cached_property
    def start(self) -> Array:
        """The joints' first positions."""
        return self.robot.coupled(self.robot.home if self.joints is None else np.array(self.joints, dtype=float))

    @cached_property
    def masses(self) -> Array:
        links, placed = self.robot.links, self.placements
        return np.array([link.mass for link in links] + [each.object.kilograms for each in placed])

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
        """A placement's body number."""
        return len(self.robot.links) + placement

    def placement(self, body: int) -> Placement:
        return self.placements[body - len(self.robot.links)]

    def inertial(self, body: int) -> Inertial:
        links = self.robot.links
        return links[body].inertial if body < len(links) else self.placement(body).object.inertial

    def principal(self, body: int) -> tuple[Array, Array]:
        """A body's frame at its centre of mass, along its principal axes, and its moments about them."""
        links = self.robot.links
        return links[body].principal if body < len(links) else self.placement(body).object.principal

    def colliders(self, body: int, frame: Array | None = None) -> list[Collider]:
        """A body's convex pieces in metres, in its own frame or in a `frame` given in that."""
        solid, into = self.solids[body], np.eye(4) if frame is None else np.linalg.inv(frame)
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
