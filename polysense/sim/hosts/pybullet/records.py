"""What a PyBullet client says of its model, under PyBullet's own names.

Records are plain values, so two readings are equal if the model has not changed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from polysense.core.arrays import Array, Vector
from polysense.core.errors import InputError, PolysenseError
from polysense.sim.pybullet_library import STDOUT, bullet, silence_output

Quaternion = tuple[float, float, float, float]  # xyzw
BASE = -1  # the link index of a body's base
RIGID_BODY = 1  # the body type of one that was made with `useMaximalCoordinates`
MULTIBODY = 2
_MJCF_MARGINS = (0.0, 0.04)  # m that `loadMJCF` leaves on a compound and on a capsule; other loaders set their own
UNKNOWN_FILE = b"unknown_file"  # a collision mesh that Bullet has kept no path for


class Parameters(NamedTuple):
    """From `getPhysicsEngineParameters`.

    Attributes:
        timestep: The seconds in one `stepSimulation`.
        substeps: How many steps of the solver that takes.
        gravity: m/s², in the world.
    """

    timestep: float
    substeps: int
    gravity: Vector


class JointInfo(NamedTuple):
    """From `getJointInfo`.

    Attributes:
        name: The joint's name.
        type: Such as `JOINT_REVOLUTE`, which a continuous joint also is.
        limits: In rad or m. The lower is above the upper if it has none.
        max_force: The URDF's effort limit in N m or N, or 0.
        max_velocity: The URDF's velocity limit in rad/s or m/s, or 0.
        link_name: That of the link that it moves.
        axis: In that link's inertial frame.
        pivot: In the parent's inertial frame, in metres.
        parent_orientation: The parent's inertial frame in the link's, when the joint is at zero.
        parent: The parent's link index.
    """

    name: str
    type: int
    limits: tuple[float, float]
    max_force: float
    max_velocity: float
    link_name: str
    axis: Vector
    pivot: Vector
    parent_orientation: Quaternion
    parent: int


class DynamicsInfo(NamedTuple):
    """From `getDynamicsInfo`.

    Attributes:
        mass: kg; 0 for a fixed base.
        friction: The link's lateral friction.
        inertia: The principal moments, in kg m².
        position: Of the inertial frame in the link frame, in metres.
        orientation: Likewise.
        body_type: `RIGID_BODY`, `MULTIBODY`, or another number for a soft body.
        margin: The collision margin of its outermost shape, in metres.
    """

    mass: float
    friction: float
    inertia: Vector
    position: Vector
    orientation: Quaternion
    body_type: int
    margin: float


class ShapeData(NamedTuple):
    """From `getCollisionShapeData` or `getVisualShapeData`.

    Attributes:
        type: Such as `GEOM_BOX`.
        dimensions: A box's extents, a sphere's radius, or a length and a radius, in metres; a mesh's scale; or a
            plane's normal.
        file: A mesh's path.
        position: In metres: in the inertial frame for a collision shape, and in the link frame for a visual one.
        orientation: Likewise.
        rgba: A visual shape's colour.
    """

    type: int
    dimensions: Vector
    file: bytes
    position: Vector
    orientation: Quaternion
    rgba: tuple[float, float, float, float] = (0.7, 0.7, 0.7, 1.0)


class LinkRecord(NamedTuple):
    """One link, or a base.

    Attributes:
        body: Its body's id.
        link: Its link index.
        joint: The joint to its parent, or None for a base.
        dynamics: Its mass and friction.
        colliders: Its collision shapes. PyBullet gives none for a height field. None if it cannot be asked.
        hulls: For each of those: the vertices of its convex hulls in the inertial frame, if it has any. For an OBJ
            file they are those of all the link's hulls.
        visuals: Its visual shapes. PyBullet makes them from the collision shapes if it was given none.
        is_from_mjcf: Whether it seems to be from `loadMJCF`.
    """

    body: int
    link: int
    joint: JointInfo | None
    dynamics: DynamicsInfo
    colliders: tuple[ShapeData, ...] | None
    hulls: tuple[tuple[Vector, ...], ...]
    visuals: tuple[ShapeData, ...]
    is_from_mjcf: bool


class BodyRecord(NamedTuple):
    """What PyBullet calls a body: a tree of links.

    Attributes:
        id: Its unique id.
        name: Its URDF's robot name. In maximal coordinates it is its link's. One from `createMultiBody` has none.
        base_name: The name of its base link.
        links: The base, and then the others in order, each after its parent. A soft body has none.
    """

    id: int
    name: str
    base_name: str
    links: tuple[LinkRecord, ...]


def make_pose(position: Sequence[float], orientation: Sequence[float]) -> Array:
    """A (4, 4) pose.

    Args:
        position: (3,), in metres.
        orientation: (4,), xyzw.
    """
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_quat(orientation).as_matrix()
    pose[:3, 3] = position
    return pose


def is_obj_file(file: bytes) -> bool:
    """Whether a mesh is an OBJ, the one format of which Bullet makes several hulls.

    Args:
        file: The path that PyBullet gives.
    """
    return file.lower().endswith(b".obj")


def read_parameters(client: int) -> Parameters:
    """A client's time step and gravity.

    Args:
        client: Its id.

    Raises:
        PolysenseError: It is not connected.
        InputError: It steps itself in real time.
    """
    if not bullet.isConnected(client):
        raise PolysenseError("the PyBullet client is not connected: connect it first, and close its senses before it")
    found = bullet.getPhysicsEngineParameters(client)
    if found["useRealTimeSimulation"]:
        raise InputError(
            "PyBullet's real-time simulation takes steps that cannot be seen; call setRealTimeSimulation(0), and step "
            "it with stepSimulation"
        )
    gravity = (found["gravityAccelerationX"], found["gravityAccelerationY"], found["gravityAccelerationZ"])
    return Parameters(found["fixedTimeStep"], max(found["numSubSteps"], 1), gravity)


def read_dynamics(client: int, body: int, link: int) -> DynamicsInfo:
    """A link's mass, inertia and friction.

    Args:
        client: The client's id.
        body: The body's id.
        link: The link's index.
    """
    mass, friction, inertia, position, orientation, *_, body_type, margin = bullet.getDynamicsInfo(body, link, client)
    if body_type != MULTIBODY:  # Bullet leaves these unwritten, so they hold some earlier reply
        position = (0.0, 0.0, 0.0)
        orientation = (0.0, 0.0, 0.0, 1.0)
    return DynamicsInfo(mass, friction, inertia, position, orientation, body_type, margin)


def read_bodies(client: int) -> tuple[BodyRecord, ...]:
    """Every body of a client, in order of id.

    Args:
        client: Its id.
    """
    ids = sorted(bullet.getBodyUniqueId(index, client) for index in range(bullet.getNumBodies(client)))
    with silence_output(STDOUT):  # Bullet prints a line for each shape that it cannot describe
        return tuple(_read_body(client, body) for body in ids)


def _read_body(client: int, body: int) -> BodyRecord:
    base_name, name = (_decode(text) for text in bullet.getBodyInfo(body, client))
    body_type = read_dynamics(client, body, BASE).body_type
    if body_type not in (RIGID_BODY, MULTIBODY):
        return BodyRecord(body, name, base_name, ())
    if body_type == RIGID_BODY and name == "link0":
        name = ""
    visuals: dict[int, list[ShapeData]] = {}
    for _, link, *fields in bullet.getVisualShapeData(body, physicsClientId=client):
        visuals.setdefault(link, []).append(ShapeData(*fields))
    indices = range(BASE, bullet.getNumJoints(body, client) if body_type == MULTIBODY else 0)
    links = tuple(_read_link(client, body, link, visuals.get(link, ()), is_from_file=bool(name)) for link in indices)
    return BodyRecord(body, name, base_name, links)


def _read_link(client: int, body: int, link: int, visuals: Sequence[ShapeData], is_from_file: bool) -> LinkRecord:
    dynamics = read_dynamics(client, body, link)
    joint = None if link == BASE else _parse_joint(bullet.getJointInfo(body, link, client))
    is_from_mjcf = is_from_file and dynamics.margin in _MJCF_MARGINS
    # `getCollisionShapeData` takes an MJCF capsule that has `fromto` for another class, and crashes the process.
    may_crash = is_from_mjcf and (not visuals or any(shape.type == bullet.GEOM_CAPSULE for shape in visuals))
    if may_crash or dynamics.body_type == RIGID_BODY:
        return LinkRecord(body, link, joint, dynamics, None, (), tuple(visuals), is_from_mjcf)
    colliders = tuple(ShapeData(*shape[2:]) for shape in bullet.getCollisionShapeData(body, link, client))
    hulls = []
    for index, collider in enumerate(colliders):
        # An OBJ is a compound itself, as a link's only shape may be, and an index would pick among its hulls too.
        child = -1 if len(colliders) == 1 or is_obj_file(collider.file) else index
        is_mesh = collider.type == bullet.GEOM_MESH
        hulls.append(bullet.getMeshData(body, link, child, physicsClientId=client)[1] if is_mesh else ())
    return LinkRecord(body, link, joint, dynamics, colliders, tuple(hulls), tuple(visuals), is_from_mjcf)


def _parse_joint(info: tuple[Any, ...]) -> JointInfo:
    _, name, joint_type, *_, lower, upper, max_force, max_velocity, link_name, axis, pivot, orientation, parent = info
    limits = (lower, upper)
    return JointInfo(
        _decode(name), joint_type, limits, max_force, max_velocity, _decode(link_name), axis, pivot, orientation, parent
    )


def _decode(name: bytes) -> str:
    return name.decode(errors="replace")
