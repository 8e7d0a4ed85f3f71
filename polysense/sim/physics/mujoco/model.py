"""A scene as a MuJoCo model."""

import hashlib
from functools import lru_cache
from typing import Any

import mujoco
import numpy as np

from polysense.assets.geometry.colliders import Collider
from polysense.assets.robot import Joint, Robot
from polysense.core.arrays import Array
from polysense.core.transforms import quaternion
from polysense.sim.physics.mujoco.quirks import avoid_quirks
from polysense.sim.physics.scene import Scene

CONTACT_MARGIN = 0.001  # m: contacts are found this early, so that a body does not sink in before it is stopped
_HARD_SOLIMP = (0.9999, 0.9999, 0.001, 0.5, 2)
_ARENA_BYTES = 2**20  # for each free body, and four times that for the robot


def compile_scene(scene: Scene, dt: float) -> tuple[Any, Array]:
    """Build a scene in MuJoCo.

    Args:
        scene: The robot and the objects.
        dt: The time step, in seconds.

    Returns:
        The `MjModel`, whose bodies are named by their indices; and the body index of each of its geoms.
    """
    spec = _make_robot_spec(scene.robot, dt).copy()
    spec.memory = _ARENA_BYTES * (4 + len(scene.free))
    spec.option.gravity = (0, 0, -scene.gravity)
    for index, placement in enumerate(scene.placements, len(scene.robot.links)):
        frame = np.eye(4) if placement.fixed else scene.principal(index)[0]
        body = _add_body(spec, spec.worldbody, scene, index, placement.pose, frame)
        if not placement.fixed:
            body.add_freejoint()
    model = spec.compile()
    return model, model.geom_bodyid.astype(np.int64) - 1  # MuJoCo too numbers them depth first, after its world


@lru_cache(maxsize=8)
def _make_robot_spec(robot: Robot, dt: float) -> Any:
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.compiler.usethread = False
    spec.option.timestep = dt
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    # Islands would copy the constraint rows before the engine has rewritten them.
    off = mujoco.mjtDisableBit
    spec.option.disableflags = off.mjDSBL_ISLAND | off.mjDSBL_SENSOR | off.mjDSBL_ACTUATION | off.mjDSBL_EULERDAMP
    # Several points for each pair of hulls. Later versions have that on by default, and no such flag.
    spec.option.enableflags = getattr(mujoco.mjtEnableBit, "mjENBL_MULTICCD", 0)
    scene = Scene(robot, ())
    bodies: dict[str | None, Any] = {None: spec.worldbody}
    for index, link in enumerate(robot.links):
        bodies[link.name] = _add_body(spec, bodies[link.parent], scene, index, link.origin, np.eye(4))
        if link.joint:
            _add_joint(spec, bodies[link.name], link.joint, dt)
    return spec


def _add_body(spec: Any, parent: Any, scene: Scene, index: int, pose: Array, frame: Array) -> Any:
    """The body is at `pose` in its parent, and MuJoCo's frame for it is at `frame` in its own."""
    principal_frame, moments = scene.principal(index)
    origin = pose @ frame
    inertial_frame = np.linalg.inv(frame) @ principal_frame
    body = parent.add_body(name=str(index), pos=origin[:3, 3], quat=quaternion(origin))
    body.explicitinertial = True
    body.mass = scene.masses[index]
    body.inertia = moments
    body.ipos = inertial_frame[:3, 3]
    body.iquat = quaternion(inertial_frame)
    is_link = index < len(scene.robot.links)
    for collider in scene.colliders(index, frame):
        geom = _add_geom(spec, body, avoid_quirks(collider, is_link))
        geom.conaffinity = 0 if is_link else 1  # links collide with all but each other
    return body


def _add_joint(spec: Any, body: Any, joint: Joint, dt: float) -> None:
    kind = mujoco.mjtJoint.mjJNT_HINGE if joint.kind == "revolute" else mujoco.mjtJoint.mjJNT_SLIDE
    added = body.add_joint(name=joint.name, type=kind, axis=joint.axis, range=joint.stops, armature=joint.armature)
    hard_solref = (2 * dt, 1)
    added.solref_limit = hard_solref
    added.solimp_limit = _HARD_SOLIMP
    if mimic := joint.gearing:
        gear = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=joint.name, name2=mimic.joint)
        gear.data[:5] = (mimic.offset, mimic.multiplier, 0, 0, 0)
        gear.solref = hard_solref
        gear.solimp = _HARD_SOLIMP
    elif np.isinf(joint.gain):
        added.frictionloss = joint.effort  # makes the row that a stiff servo works through


def _add_geom(spec: Any, body: Any, collider: Collider) -> Any:
    geom = body.add_geom(pos=collider.pose[:3, 3], quat=quaternion(collider.pose))
    if collider.kind == "hull":
        geom.type = mujoco.mjtGeom.mjGEOM_MESH
        geom.meshname = hashlib.sha256(collider.size.tobytes()).hexdigest()
        if spec.mesh(geom.meshname) is None:
            spec.add_mesh(name=geom.meshname, uservert=collider.size.ravel())
    else:
        geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{collider.kind.upper()}")
        geom.margin = CONTACT_MARGIN
        geom.size = (1, 1, 1) if collider.kind == "plane" else (*collider.size, 0, 0)[:3]
    return geom
