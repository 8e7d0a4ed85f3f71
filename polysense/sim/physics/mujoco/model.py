"""A scene as a MuJoCo model."""

import hashlib
import os
from functools import lru_cache
from importlib import import_module
from typing import Any
from unittest.mock import patch

import numpy as np

from polysense.assets.geometry.colliders import Collider
from polysense.assets.robot import Joint, Robot
from polysense.core.arrays import Array
from polysense.core.transforms import quaternion
from polysense.sim.physics.scene import Scene

try:
    mujoco: Any = import_module("mujoco")
except AttributeError:
    # MUJOCO_GL is egl or osmesa, and the PyOpenGL that pyrender pins is too old for that. None is needed here.
    with patch.dict(os.environ, MUJOCO_GL="disable"):
        mujoco = import_module("mujoco")

REACH = 0.001  # m: contacts are found this early, so that a body does not sink in before it is stopped
_FIRM = (0.9999, 0.9999, 0.001, 0.5, 2)  # solimp


def compile_scene(scene: Scene, dt: float) -> tuple[Any, Array]:
    """The model, and the body number of each of its geoms. Bodies are named by number."""
    spec = _robot_spec(scene.robot, dt).copy()
    spec.memory, spec.option.gravity = 2**20 * (4 + len(scene.free)), (0, 0, -scene.gravity)
    for number, placement in enumerate(scene.placements, len(scene.robot.links)):
        shift = np.eye(4) if placement.fixed else scene.principal(number)[0]
        body = _add_body(spec, spec.worldbody, scene, number, placement.pose, shift)
        if not placement.fixed:
            body.add_freejoint()
    model = spec.compile()
    return model, model.geom_bodyid.astype(int) - 1  # MuJoCo too numbers them depth first, after its world


@lru_cache(maxsize=8)
def _robot_spec(robot: Robot, dt: float) -> Any:
    spec, off, scene = mujoco.MjSpec(), mujoco.mjtDisableBit, Scene(robot, ())
    spec.compiler.degree = spec.compiler.usethread = False
    spec.option.timestep, spec.option.cone = dt, mujoco.mjtCone.mjCONE_ELLIPTIC
    # Islands would copy the constraint rows before the engine has rewritten them.
    spec.option.disableflags = off.mjDSBL_ISLAND | off.mjDSBL_SENSOR | off.mjDSBL_ACTUATION | off.mjDSBL_EULERDAMP
    made: dict[str | None, Any] = {None: spec.worldbody}
    for number, link in enumerate(robot.links):
        made[link.name] = body = _add_body(spec, made[link.parent], scene, number, link.origin, np.eye(4))
        if link.joint:
            _add_joint(spec, body, link.joint, dt)
    return spec


def _add_body(spec: Any, parent: Any, scene: Scene, number: int, at: Array, shift: Array) -> Any:
    """MuJoCo's frame for the body is at `shift` in its own."""
    (frame, moments), origin = scene.principal(number), at @ shift
    body, inner = (
        parent.add_body(name=str(number), pos=origin[:3, 3], quat=quaternion(origin)),
        np.linalg.inv(shift) @ frame,
    )
    body.explicitinertial, body.mass, body.inertia = True, scene.masses[number], moments
    body.ipos, body.iquat = inner[:3, 3], quaternion(inner)
    for piece in scene.colliders(number, shift):
        # Links collide with everything but each other.
        _add_geom(spec, body, piece).conaffinity = int(number >= len(scene.robot.links))
    return body


def _add_joint(spec: Any, body: Any, joint: Joint, dt: float) -> None:
    kind = mujoco.mjtJoint.mjJNT_HINGE if joint.kind == "revolute" else mujoco.mjtJoint.mjJNT_SLIDE
    added = body.add_joint(name=joint.name, type=kind, axis=joint.axis, range=joint.stops, armature=joint.armature)
    added.solref_limit, added.solimp_limit = (2 * dt, 1), _FIRM
    if mimic := joint.gearing:
        gear = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=joint.name, name2=mimic.joint)
        gear.data[:5], gear.solref, gear.solimp = ((mimic.offset, mimic.multiplier, 0, 0, 0), (2 * dt, 1), _FIRM)
    elif np.isinf(joint.gain):
        added.frictionloss = joint.effort  # makes the row that a stiff servo works through


def _add_geom(spec: Any, body: Any, piece: Collider) -> Any:
    geom = body.add_geom(pos=piece.pose[:3, 3], quat=quaternion(piece.pose))
    if piece.kind == "hull":
        geom.type, geom.meshname = mujoco.mjtGeom.mjGEOM_MESH, hashlib.sha256(piece.size.tobytes()).hexdigest()
        if spec.mesh(geom.meshname) is None:
            spec.add_mesh(name=geom.meshname, uservert=piece.size.ravel())
    else:
        geom.type, geom.margin = getattr(mujoco.mjtGeom, f"mjGEOM_{piece.kind.upper()}"), REACH
        geom.size = (1, 1, 1) if piece.kind == "plane" else (*piece.size, 0, 0)[:3]
    return geom
