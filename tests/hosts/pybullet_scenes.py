"""Small PyBullet simulations, written as a user would write them."""

import os

import numpy as np
import pytest

import polysense as ps

if not os.environ.get("CI"):
    pytest.importorskip("pybullet")

import pybullet as p
import pybullet_data
from pybullet_utils.bullet_client import BulletClient

UPRIGHT = (0, 0, 0, 1)
TIMESTEP = 0.002


def connect(ground="plane.urdf", **parameters):
    client = BulletClient(p.DIRECT)
    client.setAdditionalSearchPath(pybullet_data.getDataPath())
    client.setGravity(0, 0, -9.81)
    client.setPhysicsEngineParameter(fixedTimeStep=TIMESTEP, **parameters)
    if ground:
        client.loadURDF(ground)
    return client


def add_box(client, half_extents, position, mass=0.1, **options):
    shape = client.createCollisionShape(p.GEOM_BOX, halfExtents=half_extents)
    return client.createMultiBody(mass, shape, basePosition=position, **options)


def add_chain(client, joint_types, position, base_mass=0):
    """Links whose joint and inertial frames are all offset and turned, and whose motors are off."""
    count = len(joint_types)
    shape = client.createCollisionShape(p.GEOM_BOX, halfExtents=(0.01, 0.01, 0.01))
    body = client.createMultiBody(
        base_mass,
        shape,
        basePosition=position,
        baseInertialFramePosition=(0.01, 0.02, 0.0),
        baseInertialFrameOrientation=p.getQuaternionFromEuler((0.2, 0.1, 0.5)),
        linkMasses=[0.1] * count,
        linkCollisionShapeIndices=[shape] * count,
        linkVisualShapeIndices=[-1] * count,
        linkPositions=[(0.05, 0.01, 0.02)] * count,
        linkOrientations=[p.getQuaternionFromEuler((0.3, -0.4, 0.2))] * count,
        linkInertialFramePositions=[(0.004, -0.002, 0.003)] * count,
        linkInertialFrameOrientations=[p.getQuaternionFromEuler((-0.5, 0.2, 0.7))] * count,
        linkParentIndices=list(range(count)),
        linkJointTypes=joint_types,
        linkJointAxis=[(0.6, 0.0, 0.8)] * count,
    )
    for link, joint_type in enumerate(joint_types):
        if joint_type == p.JOINT_SPHERICAL:
            client.setJointMotorControlMultiDof(body, link, p.POSITION_CONTROL, UPRIGHT, force=(0, 0, 0))
        elif joint_type != p.JOINT_FIXED:
            client.setJointMotorControl2(body, link, p.VELOCITY_CONTROL, force=0)
    return body


def press(**parameters):
    """A cube (body 1) on the ground, under a 0.1 kg finger on a vertical slide (body 2) whose motor is off."""
    client = connect(**parameters)
    add_box(client, (0.02, 0.02, 0.02), (0, 0, 0.02))
    finger = client.createMultiBody(
        0,
        basePosition=(0, 0, 0.052),
        linkMasses=[0.1],
        linkCollisionShapeIndices=[client.createCollisionShape(p.GEOM_BOX, halfExtents=(0.01, 0.01, 0.01))],
        linkVisualShapeIndices=[-1],
        linkPositions=[(0, 0, 0)],
        linkOrientations=[UPRIGHT],
        linkInertialFramePositions=[(0, 0, 0)],
        linkInertialFrameOrientations=[UPRIGHT],
        linkParentIndices=[0],
        linkJointTypes=[p.JOINT_PRISMATIC],
        linkJointAxis=[(0, 0, 1)],
    )
    client.setJointMotorControl2(finger, 0, p.VELOCITY_CONTROL, force=0)
    return client


PRESS_NAMES = {"cube": 1, "press": 2}
FINGER = "press/link1"


def watch(simulation, names=None, **options):
    """Senses whose only use is their state."""
    host = ps.attach(simulation, names=names)
    return ps.Senses(host, {"gyro": ps.Gyroscope(host.names[0])}, **options)


def run(client, senses, periods):
    """Each stream's observations, stacked, from a loop that updates the senses once a period."""
    observations = []
    for _ in range(periods):
        for _ in range(senses.state.substeps):
            client.stepSimulation()
        assert senses.update() == 1
        observations.append(senses.read())
    return {name: np.array([each[name] for each in observations]) for name in senses.specs}


def list_links(client):
    """Each body id and link index, in the order of a host's bodies."""
    return [(body, link) for body in range(client.getNumBodies()) for link in range(-1, client.getNumJoints(body))]


def net_forces(state):
    """(bodies, 3): the mean force in N that contacts put on each body over the last period."""
    contacts = state.contacts
    pushes = (contacts["friction"] + contacts["normal"] * contacts["force"][:, None]) / state.substeps
    net = np.zeros((len(state.poses), 3))
    np.add.at(net, contacts["a"], pushes)
    np.subtract.at(net, contacts["b"], pushes)
    return net
