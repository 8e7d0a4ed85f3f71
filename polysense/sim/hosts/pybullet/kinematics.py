"""Link poses and twists, from base and joint states.

`getLinkState` lags a step behind `stepSimulation`. With `computeForwardKinematics` it does not, but that updates
Bullet's cache, and so changes what the host's own calls give. So the forward kinematics are done here.
"""

import math
import struct
from collections.abc import Sequence

import numpy as np

from polysense.core.arrays import Array, inlined, kernel
from polysense.core.errors import InputError
from polysense.core.vectors import rotate, translation
from polysense.sim.hosts.pybullet.records import BASE, MULTIBODY, BodyRecord, LinkRecord, make_pose
from polysense.sim.pybullet_library import bullet
from polysense.sim.state import POSITION, VELOCITY, velocity_at

_FLOATING = 0
_FIXED = 1
_REVOLUTE = 2
_PRISMATIC = 3
_SPHERICAL = 4
_KINDS = {
    bullet.JOINT_FIXED: _FIXED,
    bullet.JOINT_REVOLUTE: _REVOLUTE,
    bullet.JOINT_PRISMATIC: _PRISMATIC,
    bullet.JOINT_SPHERICAL: _SPHERICAL,
}
SCALAR_JOINTS = (bullet.JOINT_REVOLUTE, bullet.JOINT_PRISMATIC)
_BASE_SIZE = 13  # a position, a quaternion, a linear velocity and an angular velocity
_SPHERICAL_SIZE = 7  # a quaternion and an angular velocity
# A joint's moving frame is at its pivot, and has the axes of its link's inertial frame. A base's is its inertial frame.
_LINK = np.dtype(
    [
        ("kind", "i8"),
        ("parent", "i8"),  # its index in the layout
        ("joint", "i8"),  # likewise, for a revolute or prismatic joint
        ("position", "i8"),  # addresses in the state vector
        ("velocity", "i8"),
        ("effort", "i8"),
        ("axis", "f8", 3),  # in the moving frame
        ("pivot", "f8", (4, 4)),  # the moving frame in the parent's frame, when the joint is at zero
        ("frame", "f8", (4, 4)),  # the body's frame in the moving frame
    ]
)


class Kinematics:
    """Reads a client's state as one vector, and says where its bodies are in that.

    Args:
        client: The client's id.
        bodies: Its bodies, without any soft ones. Their links, in order, are the layout's bodies.
        inertial_frames: (4, 4) for each of those links: Bullet's inertial frame in the layout's frame for it.

    Attributes:
        links: A record for each link, for `write_state`.
        body_indices: By Bullet's body id and its link index + 1: the index in the layout, or -1.
        joint_indices: By Bullet's body id and link index: a revolute or prismatic joint's index in the layout.
        velocities: The address of every velocity in the state vector.
        integrated: (2, n): the addresses of the positions that one step advances by just their new velocity times the
            time step, and those of the velocities.
    """

    def __init__(self, client: int, bodies: Sequence[BodyRecord], inertial_frames: Sequence[Array]) -> None:
        self._client = client
        self._trees: list[tuple[int, list[int], list[int]]] = []
        self._size = 0
        self._velocities: list[int] = []
        self._integrated: list[tuple[int, int]] = []
        self.joint_indices: dict[tuple[int, int], int] = {}
        self.links = np.zeros(len(inertial_frames), _LINK)
        id_count = max((body.id + 1 for body in bodies), default=0)
        self.body_indices = np.full((id_count, max((len(body.links) for body in bodies), default=0)), -1, np.int64)
        first = 0
        for body in bodies:
            indices = range(first, first + len(body.links))
            self.body_indices[body.id, : len(indices)] = indices
            for index, link in zip(indices, body.links, strict=True):
                self._place_link(index, link, inertial_frames)
            self._assign_addresses(body, self.links[first : indices.stop])
            first = indices.stop
        self._pack = struct.Struct(f"{self._size}d").pack  # far quicker than numpy at taking tuples
        self.velocities = np.array(self._velocities, np.int64)
        self.integrated = np.array(self._integrated, np.int64).reshape(-1, 2).T

    def _place_link(self, index: int, link: LinkRecord, inertial_frames: Sequence[Array]) -> None:
        record = self.links[index]
        record["frame"] = np.linalg.inv(inertial_frames[index])
        joint = link.joint
        if joint is None:
            return
        if joint.type not in _KINDS:
            raise InputError(
                f"PyBullet does not give the axes of the planar joint {joint.name}, so it cannot be followed; make it "
                "from two prismatic joints and a revolute one"
            )
        parent = self.body_indices[link.body, joint.parent + 1]
        x, y, z, w = joint.parent_orientation
        inertial_in_link = make_pose(link.dynamics.position, link.dynamics.orientation)
        centre_of_mass = np.eye(4)
        centre_of_mass[:3, 3] = inertial_in_link[:3, :3].T @ inertial_in_link[:3, 3]
        record["kind"] = _KINDS[joint.type]
        record["parent"] = parent
        record["axis"] = joint.axis
        record["pivot"] = inertial_frames[parent] @ make_pose(joint.pivot, (x, y, z, -w))
        record["frame"] = centre_of_mass @ record["frame"]

    def _assign_addresses(self, body: BodyRecord, records: Array) -> None:
        """In the order in which `read_state` reads them."""
        base = records[0]
        base["position"] = self._size
        base["velocity"] = self._size + 7
        self._velocities += range(self._size + 7, self._size + _BASE_SIZE)
        dynamics = body.links[0].dynamics
        if dynamics.mass > 0 and dynamics.body_type == MULTIBODY:  # a rigid body is also pushed out of overlaps
            self._integrated += [(self._size + k, self._size + 7 + k) for k in range(3)]
        self._size += _BASE_SIZE
        scalar = [link.link for link in body.links if link.joint and link.joint.type in SCALAR_JOINTS]
        for address, link in enumerate(scalar, self._size):
            record = records[link - BASE]
            record["joint"] = len(self.joint_indices)
            record["position"] = address
            record["velocity"] = address + len(scalar)
            record["effort"] = address + 2 * len(scalar)
            self.joint_indices[body.id, link] = len(self.joint_indices)
            self._velocities.append(address + len(scalar))
            self._integrated.append((address, address + len(scalar)))
        self._size += 3 * len(scalar)
        spherical = [link.link for link in body.links if link.joint and link.joint.type == bullet.JOINT_SPHERICAL]
        for link in spherical:
            records[link - BASE]["position"] = self._size
            records[link - BASE]["velocity"] = self._size + 4
            self._velocities += range(self._size + 4, self._size + _SPHERICAL_SIZE)
            self._size += _SPHERICAL_SIZE
        self._trees.append((body.id, scalar, spherical))

    def read_state(self) -> Array:
        """The state vector now, with the efforts that the motors reported for the last step."""
        client = self._client
        values: list[float] = []
        for body, scalar, spherical in self._trees:
            position, orientation = bullet.getBasePositionAndOrientation(body, client)
            linear, angular = bullet.getBaseVelocity(body, client)
            values += position + orientation + linear + angular
            if scalar:
                positions, velocities, _, efforts = zip(*bullet.getJointStates(body, scalar, client), strict=True)
                values += positions + velocities + efforts
            for link in spherical:
                orientation, angular, *_ = bullet.getJointStateMultiDof(body, link, client)
                values += orientation + angular
        return np.frombuffer(self._pack(*values))

    def read_poses(self) -> Array:
        """Where each body is now, (bodies, 4, 4)."""
        poses = np.tile(np.eye(4), (1, len(self.links), 1, 1))
        twists = np.zeros((1, len(self.links), 6))
        write_state(self.links, self.read_state(), 0, poses, twists, np.zeros((1, 2, len(self.joint_indices))))
        return poses[0]


@inlined
def _write_rotation(x: float, y: float, z: float, w: float, out: Array) -> None:
    scale = 2 / (x * x + y * y + z * z + w * w)
    out[0, 0] = 1 - scale * (y * y + z * z)
    out[0, 1] = scale * (x * y - z * w)
    out[0, 2] = scale * (x * z + y * w)
    out[1, 0] = scale * (x * y + z * w)
    out[1, 1] = 1 - scale * (x * x + z * z)
    out[1, 2] = scale * (y * z - x * w)
    out[2, 0] = scale * (x * z - y * w)
    out[2, 1] = scale * (y * z + x * w)
    out[2, 2] = 1 - scale * (x * x + y * y)


@inlined
def _compose(first: Array, second: Array, out: Array) -> None:
    """The top three rows of the product of two poses."""
    for i in range(3):
        for j in range(4):
            out[i, j] = first[i, 0] * second[0, j] + first[i, 1] * second[1, j] + first[i, 2] * second[2, j]
        out[i, 3] += first[i, 3]


@inlined
def _write_joint_motion(kind: int, axis: Array, positions: Array, velocities: Array, pose: Array, twist: Array) -> None:
    """What a joint adds to its parent's pose and twist, in its moving frame."""
    _write_rotation(0.0, 0.0, 0.0, 1.0, pose)
    for k in range(3):
        pose[k, 3] = axis[k] * positions[0] if kind == _PRISMATIC else 0.0
        twist[k] = axis[k] * velocities[0] if kind == _PRISMATIC else 0.0
        twist[3 + k] = axis[k] * velocities[0] if kind == _REVOLUTE else 0.0
    if kind == _REVOLUTE:
        sine = math.sin(positions[0] / 2) / math.sqrt(axis[0] ** 2 + axis[1] ** 2 + axis[2] ** 2)
        _write_rotation(sine * axis[0], sine * axis[1], sine * axis[2], math.cos(positions[0] / 2), pose)
    elif kind == _SPHERICAL:
        _write_rotation(positions[0], positions[1], positions[2], positions[3], pose)
        for k in range(3):
            twist[3 + k] = velocities[k]


@kernel
def write_state(links: Array, state: Array, row: int, poses: Array, twists: Array, joints: Array) -> None:
    """Write the poses, twists and joint states that follow from a state vector.

    Args:
        links: Those of a `Kinematics`.
        state: From its `read_state`.
        row: Which row to write.
        poses: (rows, bodies, 4, 4), whose last rows are already (0, 0, 0, 1).
        twists: (rows, bodies, 6).
        joints: (rows, 2, joints).
    """
    pivot = np.empty((3, 4))
    motion = np.empty((3, 4))
    moving = np.empty((3, 4))
    twist = np.empty(6)  # of the moving frame
    for body, link in enumerate(links):
        positions = state[link.position :]
        velocities = state[link.velocity :]
        if link.kind == _FLOATING:
            _write_rotation(positions[3], positions[4], positions[5], positions[6], moving)
            for k in range(3):
                moving[k, 3] = positions[k]
                twist[k] = velocities[k]
                twist[3 + k] = velocities[3 + k]
        else:
            parent_pose = poses[row, link.parent]
            parent_twist = twists[row, link.parent]
            _write_joint_motion(link.kind, link.axis, positions, velocities, motion, twist)
            _compose(parent_pose, link.pivot, pivot)
            _compose(pivot, motion, moving)
            carried = velocity_at(parent_pose, parent_twist, translation(moving))
            sliding = rotate(moving, twist[:3])
            turning = rotate(moving, twist[3:])
            for k in range(3):
                twist[k] = carried[k] + sliding[k]
                twist[3 + k] = parent_twist[3 + k] + turning[k]
        _compose(moving, link.frame, poses[row, body])
        velocity = velocity_at(moving, twist, translation(poses[row, body]))
        for k in range(3):
            twists[row, body, k] = velocity[k]
            twists[row, body, 3 + k] = twist[3 + k]
        if link.kind == _REVOLUTE or link.kind == _PRISMATIC:
            joints[row, POSITION, link.joint] = positions[0]
            joints[row, VELOCITY, link.joint] = velocities[0]


@kernel
def write_efforts(links: Array, state: Array, substeps: int, torques: Array, out: Array) -> None:
    """Write the joints' efforts in the step that led to a state.

    Args:
        links: Those of a `Kinematics`.
        state: From its `read_state`.
        substeps: The solver's steps in one step. Bullet divides the last one's impulse by the whole step's time.
        torques: (joints,): what was commanded under torque control, in N m or N. It is set to zero, as Bullet's is.
        out: (joints,), in N m or N.
    """
    for link in links:
        if link.kind == _REVOLUTE or link.kind == _PRISMATIC:
            out[link.joint] = substeps * state[link.effort] + torques[link.joint]
            torques[link.joint] = 0.0
