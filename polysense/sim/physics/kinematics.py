"""Every body's pose and velocity from joint and free-body states, written once for all engines."""

import math

import numpy as np

from polysense.core.arrays import Array, Vector, inlined, kernel
from polysense.core.vectors import add_scaled, cross, rotate, translation
from polysense.sim.physics.scene import Scene
from polysense.sim.state import POSITION, VELOCITY, velocity_at

FIXED, REVOLUTE, PRISMATIC, FREE = range(4)
NODE = np.dtype([("parent", "i8"), ("kind", "i8"), ("index", "i8"), ("axis", "f8", 3), ("origin", "f8", (4, 4))])


def tree(scene: Scene) -> Array:
    """A `NODE` for each body. A free body's `origin` is its frame within its principal frame."""
    robot, nodes, still = scene.robot, [], (0.0, 0.0, 0.0)
    for link in robot.links:
        parent = robot.index(link.parent) if link.parent else -1
        if joint := link.joint:
            kind = REVOLUTE if joint.kind == "revolute" else PRISMATIC
            nodes.append((parent, kind, robot.joint_index(joint.name), joint.axis, link.origin))
        else:
            nodes.append((parent, FIXED, 0, still, link.origin))
    for body, placement in enumerate(scene.placements, len(robot.links)):
        if placement.fixed:
            nodes.append((-1, FIXED, 0, still, placement.pose))
        else:
            nodes.append((-1, FREE, scene.free.index(body), still, np.linalg.inv(scene.principal(body)[0])))
    return np.array(nodes, NODE)


def link_poses(nodes: Array, positions: Array) -> Array:
    """(..., links, 4, 4) for a robot's `tree` at joint positions (..., joints). It needs no engine."""
    rows = math.prod(positions.shape[:-1])
    poses, state = np.tile(np.eye(4), (rows, len(nodes), 1, 1)), np.zeros((rows, 2, positions.shape[-1]))
    state[:, POSITION] = positions.reshape(state[:, POSITION].shape)
    place_bodies(nodes, state, np.zeros((rows, 0, 13)), poses, np.zeros((rows, len(nodes), 6)))
    return poses.reshape(*positions.shape[:-1], len(nodes), 4, 4)


@inlined
def _compose(first: Array, second: Array, out: Array) -> None:
    for i in range(3):
        a, b, c, d = first[i, 0], first[i, 1], first[i, 2], first[i, 3]
        for j in range(4):
            out[i, j] = a * second[0, j] + b * second[1, j] + c * second[2, j] + d * second[3, j]


@inlined
def _set_pose(w: float, x: float, y: float, z: float, position: Vector, out: Array) -> None:
    out[0, 0], out[0, 1], out[0, 2] = 1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)
    out[1, 0], out[1, 1], out[1, 2] = 2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)
    out[2, 0], out[2, 1], out[2, 2] = 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)
    out[0, 3], out[1, 3], out[2, 3] = position


@kernel
def place_bodies(nodes: Array, joints: Array, free: Array, poses: Array, twists: Array) -> None:
    """Fill in `poses` (rows, bodies, 4, 4) and `twists` (rows, bodies, 6: velocity, then spin)."""
    move, zero = np.eye(4), (0.0, 0.0, 0.0)
    for s in range(len(poses)):
        for body in range(len(nodes)):
            node, pose = nodes[body], poses[s, body]
            velocity = spin = zero
            if node.kind == FREE:
                state = free[s, node.index]
                centre, spin = (state[0], state[1], state[2]), (state[10], state[11], state[12])
                _set_pose(state[3], state[4], state[5], state[6], centre, move)
                _compose(move, node.origin, pose)
                velocity = add_scaled(
                    (state[7], state[8], state[9]), cross(spin, add_scaled(translation(pose), centre, -1.0)), 1.0
                )
            elif node.parent < 0:
                _set_pose(1.0, 0.0, 0.0, 0.0, zero, move)
                _compose(move, node.origin, pose)
            else:
                _compose(poses[s, node.parent], node.origin, pose)
                carried = twists[s, node.parent]
                spin = (carried[3], carried[4], carried[5])
                if node.kind != FIXED:
                    position, rate = joints[s, POSITION, node.index], joints[s, VELOCITY, node.index]
                    if node.kind == REVOLUTE:
                        x, y, z = add_scaled(zero, node.axis, np.sin(position / 2))
                        _set_pose(np.cos(position / 2), x, y, z, zero, move)
                        spin = add_scaled(spin, rotate(pose, node.axis), rate)
                    else:
                        _set_pose(1.0, 0.0, 0.0, 0.0, add_scaled(zero, node.axis, position), move)
                        velocity = add_scaled(zero, rotate(pose, node.axis), rate)
                    _compose(pose, move, pose)
                velocity = add_scaled(velocity, velocity_at(poses[s, node.parent], carried, translation(pose)), 1.0)
            for k in range(3):
                twists[s, body, k], twists[s, body, 3 + k] = velocity[k], spin[k]
