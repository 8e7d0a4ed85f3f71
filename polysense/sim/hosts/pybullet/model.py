"""The bodies and joints of a PyBullet client."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from polysense.assets.geometry.inertia import Inertial
from polysense.core.arrays import Array
from polysense.sim.hosts.engine_host import TOP_ANGULAR_SPEED, TOP_LINEAR_SPEED, Description
from polysense.sim.hosts.pybullet.geoms import read_geoms
from polysense.sim.hosts.pybullet.kinematics import SCALAR_JOINTS, Kinematics
from polysense.sim.hosts.pybullet.names import name_bodies, name_joints, name_links
from polysense.sim.hosts.pybullet.records import RIGID_BODY, BodyRecord, DynamicsInfo, JointInfo, Parameters
from polysense.sim.layout import Body, JointSpec
from polysense.sim.pybullet_library import bullet

Mobility = Literal["free", "jointed", "fixed"]
_HIDDEN_LINKS = "any further links of {}, which PyBullet does not report in maximal coordinates"


def describe_model(
    client: int, parameters: Parameters, records: Sequence[BodyRecord], given_names: Mapping[int, str]
) -> tuple[Description, Kinematics]:
    """Make a body of each link, in its URDF's link frame.

    PyBullet gives every joint a motor. So each is taken to be driven, and each tree that has one to be a robot.

    Args:
        client: The client's id.
        parameters: Its settings.
        records: Its bodies.
        given_names: By body id, the names that the user or the environment has chosen.
    """
    trees = [record for record in records if record.links]
    tree_names = name_bodies(trees, given_names)
    names, aliases = name_links(trees, tree_names)
    joint_names = name_joints(trees, tree_names)
    inertial_poses = Kinematics(client, trees, [np.eye(4)] * len(names)).read_poses()
    bodies: list[Body] = []
    geoms = []
    joints = []
    inertial_frames = []
    lacking: dict[str, list[str]] = {}  # by what is left out: the bodies that it is left out of
    for tree, tree_name in zip(trees, tree_names, strict=True):
        base = len(bodies)
        is_robot = any(link.joint and link.joint.type != bullet.JOINT_FIXED for link in tree.links)
        is_drawn = any(link.visuals for link in tree.links)
        for index, link in enumerate(tree.links, base):
            parent = base + link.joint.parent + 1 if link.joint else None
            mobility = _find_mobility(
                link.joint, link.dynamics, bodies[parent] if parent is not None else None, is_robot
            )
            geometry = read_geoms(client, link, inertial_poses[index], mobility == "fixed", is_drawn)
            inertial = _describe_inertia(link.dynamics, geometry.inertial_frame)
            bodies.append(Body(names[index], None, mobility, parent, link.dynamics.mass or None, inertial, is_robot))
            # Under the tree's name, so that one entry of `materials` covers all of its links.
            geoms.append([replace(geom, name=tree_name, friction=link.dynamics.friction) for geom in geometry.geoms])
            inertial_frames.append(geometry.inertial_frame)
            for omission in dict.fromkeys(geometry.omissions):
                lacking.setdefault(omission, []).append(names[index])
            if link.dynamics.body_type == RIGID_BODY:
                lacking.setdefault(_HIDDEN_LINKS, []).append(names[index])
            if link.joint and link.joint.type in SCALAR_JOINTS:
                joints.append(_describe_joint(link.joint, joint_names[index], index))
    omissions = [omission.format(", ".join(owners)) for omission, owners in lacking.items()]
    omissions += _list_omissions(parameters, records)
    description = Description(bodies, geoms, joints, parameters.gravity, parameters.timestep, omissions, aliases)
    return description, Kinematics(client, trees, inertial_frames)


def _find_mobility(joint: JointInfo | None, dynamics: DynamicsInfo, parent: Body | None, is_robot: bool) -> Mobility:
    if joint and parent:
        return parent.mobility if joint.type == bullet.JOINT_FIXED else "jointed"
    if dynamics.mass == 0:
        return "fixed"
    return "jointed" if is_robot else "free"


def _describe_inertia(dynamics: DynamicsInfo, inertial_frame: Array) -> Inertial | None:
    if dynamics.mass <= 0 or min(dynamics.inertia) <= 0:
        return None
    axes = inertial_frame[:3, :3]
    gyration = axes @ np.diag(dynamics.inertia) @ axes.T / dynamics.mass
    return Inertial(0.0, inertial_frame[:3, 3].copy(), gyration)


def _describe_joint(joint: JointInfo, name: str, body: int) -> JointSpec:
    is_revolute = joint.type == bullet.JOINT_REVOLUTE
    lower, upper = joint.limits
    assumed_speed = TOP_ANGULAR_SPEED if is_revolute else TOP_LINEAR_SPEED
    return JointSpec(
        name=name,
        body=body,
        unit="rad" if is_revolute else "m",
        limits=joint.limits if lower < upper else (-math.inf, math.inf),
        effort=joint.max_force if joint.max_force > 0 else math.inf,
        speed=joint.max_velocity if joint.max_velocity > 0 else assumed_speed,
    )


def _list_omissions(parameters: Parameters, records: Sequence[BodyRecord]) -> list[str]:
    omissions = []
    if soft_bodies := sum(not record.links for record in records):
        omissions.append(f"{soft_bodies} soft body(s) and their contacts")
    joint_types = [link.joint.type for record in records for link in record.links if link.joint]
    if spherical_joints := joint_types.count(bullet.JOINT_SPHERICAL):
        omissions.append(f"{spherical_joints} spherical joint(s) from encoders and currents")
    if parameters.substeps > 1:
        omissions.append(
            f"the contacts and efforts of all but the last of each step's {parameters.substeps} substeps "
            "(numSubSteps), so impacts may be missed or too loud; a shorter time step keeps them"
        )
    return omissions
