"""The state of an attached PyBullet is PyBullet's own, and PyBullet runs as it would alone."""

import gc
import subprocess
import sys

import numpy as np
import pytest

import polysense as ps
from polysense.sim.hosts import steps
from tests.hosts.pybullet_scenes import (
    FINGER,
    PRESS_NAMES,
    TIMESTEP,
    UPRIGHT,
    add_box,
    add_chain,
    connect,
    list_links,
    net_forces,
    p,
    press,
    run,
    watch,
)

unwatched_step = p.stepSimulation
JOINTS = [p.JOINT_REVOLUTE, p.JOINT_PRISMATIC, p.JOINT_FIXED, p.JOINT_SPHERICAL, p.JOINT_REVOLUTE]


def zoo(**parameters):
    """Every joint type, on a fixed base and on a floating one, and a box that is thrown along the ground."""
    client = connect(**parameters)
    add_chain(client, JOINTS, (0, 0, 0.3))
    floating = add_chain(client, JOINTS, (1, 0, 0.03), base_mass=0.3)
    client.resetBaseVelocity(floating, (0.1, 0.2, 0), (1, 2, 3))
    box = add_box(client, (0.02, 0.03, 0.01), (-1, 0, 0.02), baseInertialFramePosition=(0.005, 0, 0))
    client.resetBaseVelocity(box, (0.5, 0.2, 0), (1, 2, 3))
    return client


def robots():
    client = connect()
    panda = client.loadURDF("franka_panda/panda.urdf", useFixedBase=True)
    kuka = client.loadURDF("kuka_iiwa/model.urdf", (2, 0, 0), useFixedBase=True)
    client.loadURDF("quadruped/minitaur.urdf", (0, 2, 0.21))
    for body in (panda, kuka):
        client.setJointMotorControlArray(body, range(7), p.POSITION_CONTROL, [0.5, 0.5, 0.5, -1, 0.5, 1, 0.5])
    client.setJointMotorControl2(panda, 9, p.VELOCITY_CONTROL, targetVelocity=0.1)
    return client


def read_link_frame(client, body, link):
    """A link frame's position, rotation and twist, by Bullet's own forward kinematics."""
    if link == -1:
        centre, orientation = client.getBasePositionAndOrientation(body)
        linear, angular = client.getBaseVelocity(body)
    else:
        centre, orientation, *_, linear, angular = client.getLinkState(body, link, 1, 1)
    inertial = p.invertTransform(*client.getDynamicsInfo(body, link)[3:5])
    position, orientation = p.multiplyTransforms(centre, orientation, *inertial)
    twist = [*(linear + np.cross(angular, np.subtract(position, centre))), *angular]
    return np.column_stack([np.reshape(p.getMatrixFromQuaternion(orientation), (3, 3)), position]), twist


@pytest.mark.parametrize("scene", [zoo, pytest.param(robots, marks=pytest.mark.slow)])
def test_poses_twists_and_joints_are_those_of_a_twin_that_asks_for_forward_kinematics(scene):
    client = scene()
    twin = scene()
    senses = watch(client)
    run(client, senses, 6)
    for _ in range(50):
        twin.stepSimulation()
    state = senses.state
    scalar = [(b, j) for b, j in list_links(twin) if j >= 0 and twin.getJointInfo(b, j)[2] <= p.JOINT_PRISMATIC]
    efforts = []
    for row in range(11):
        if row:
            twin.stepSimulation()
            efforts.append([twin.getJointState(*joint)[3] for joint in scalar])
        for index, link in enumerate(list_links(twin)):
            pose, twist = read_link_frame(twin, *link)
            # PyBullet multiplies transforms in single precision.
            assert state.substep_poses[row, index, :3] == pytest.approx(pose, abs=2e-6)
            assert state.twists[row, index] == pytest.approx(twist, abs=2e-5)
        assert state.joints[row].T.tolist() == [list(twin.getJointState(*joint)[:2]) for joint in scalar]
    assert state.efforts == pytest.approx(np.mean(efforts, axis=0))
    # The cache that the host's own calls read is still a step behind.
    assert np.abs(np.subtract(client.getLinkState(1, 4)[0], twin.getLinkState(1, 4)[0])).max() > 2e-5


def test_contact_forces_are_pybullets_own():
    client = zoo()
    senses = watch(client)
    links = list_links(client)
    touched = set()
    for _ in range(20):
        normal = np.zeros(senses.state.forces.shape)
        for _ in range(10):
            client.stepSimulation()
            for _, a, b, link_a, link_b, *_, force, _, _, _, _ in client.getContactPoints():
                normal[links.index((a, link_a)), links.index((b, link_b))] += force / 10
        senses.update()
        assert senses.state.forces == pytest.approx(normal + normal.T, abs=1e-9)
        touched |= set(senses.state.contacts["b"].tolist())
    assert len(touched) >= 3


@pytest.mark.parametrize("substeps", [0, 4])
@pytest.mark.parametrize("maximal", [False, True])
def test_the_forces_on_a_sliding_box_obey_newtons_law(substeps, maximal):
    client = connect(numSubSteps=substeps)
    box = add_box(client, (0.05, 0.05, 0.01), (0, 0, 0.01), mass=2, useMaximalCoordinates=maximal)
    client.changeDynamics(box, -1, linearDamping=0)
    client.resetBaseVelocity(box, (1.2, 0.9, 0))
    senses = watch(client)
    run(client, senses, 8)
    twists = senses.state.twists[:, 1]
    acceleration = (twists[-1, :3] - twists[0, :3]) / senses.state.dt
    assert np.linalg.norm(acceleration[:2]) > 4
    assert net_forces(senses.state)[1] == pytest.approx(2 * np.add(acceleration, (0, 0, 9.81)), rel=0.01)
    assert ("numSubSteps" in senses.host.report) == bool(substeps)


@pytest.mark.parametrize("substeps", [0, 4])
@pytest.mark.parametrize(
    "hold",
    [
        lambda client: client.setJointMotorControl2(2, 0, p.POSITION_CONTROL, 0, force=50),
        lambda client: client.setJointMotorControl2(2, 0, p.VELOCITY_CONTROL, force=50),
        lambda client: client.setJointMotorControl2(2, 0, p.TORQUE_CONTROL, force=0.981),
        lambda client: client.setJointMotorControl2(
            bodyIndex=2, jointIndex=0, controlMode=p.TORQUE_CONTROL, force=0.981
        ),
        lambda client: client.setJointMotorControlArray(2, [0], p.TORQUE_CONTROL, forces=np.array([0.981])),
    ],
)
def test_the_effort_that_holds_a_link_up_is_its_weight_in_every_control_mode(hold, substeps):
    client = press(numSubSteps=substeps)
    senses = watch(client)
    for _ in range(20):
        hold(client)
        client.stepSimulation()
    assert senses.update() == 2
    assert senses.state.joints[-1, 0] == pytest.approx([0], abs=1e-6)
    assert senses.state.efforts == pytest.approx([0.981], rel=1e-3)


def test_the_trajectory_and_all_that_the_host_reads_are_the_same_bit_for_bit():
    def play(is_watched):
        client = zoo()
        client.createMultiBody(0, client.createCollisionShape(p.GEOM_MESH, vertices=np.eye(3) / 9, indices=[0, 1, 2]))
        visual = client.createVisualShape(p.GEOM_SPHERE, radius=0.2)  # so that the box has to be probed
        add_box(client, (0.02, 0.02, 0.02), (0, 1, 0.03), baseVisualShapeIndex=visual, useMaximalCoordinates=True)
        seen = []
        for step in range(200):
            result = client.stepSimulation()
            if is_watched and step == 50:  # in mid-flight, with contacts cached
                senses = watch(client)
                assert "rays" in senses.host.report and "probe" in senses.host.report
            if is_watched and step > 50:
                senses.update() if step % 70 else senses.reset()
            links = [client.getLinkState(body, link, 1) for body, link in list_links(client) if link >= 0]
            bases = [client.getBasePositionAndOrientation(body) for body in range(6)]
            seen.append((result, links, bases, client.getContactPoints()))
        return seen, client.createCollisionShape(p.GEOM_SPHERE)

    assert play(True) == play(False)


@pytest.mark.parametrize(
    ("step", "calls"),
    [
        (lambda client: p.stepSimulation(client), 60),
        (lambda client: [p.stepSimulation(physicsClientId=client) for _ in range(3)], 20),
        (lambda client: [p.stepSimulation(client) for _ in range(60)], 1),
        (unwatched_step, 60),
    ],
)
def test_the_state_is_the_same_however_the_steps_are_taken(step, calls):
    client = zoo()
    reference = watch(client)
    run(client, reference, 6)
    other = zoo()
    senses = watch(other._client)
    periods = 0
    for _ in range(calls):
        step(other._client)
        periods += senses.update() + senses.update()  # the second follows no step
    assert periods == 6
    assert len(senses.state.contacts) > 0
    for name in reference.state.contacts.dtype.names:
        assert np.array_equal(senses.state.contacts[name], reference.state.contacts[name])
    assert np.array_equal(senses.state.substep_poses, reference.state.substep_poses)
    assert np.array_equal(senses.state.joints, reference.state.joints)


def test_a_function_that_was_bound_earlier_keeps_time_once_everything_has_stopped():
    client = press()
    client.removeBody(1)
    client.setGravity(0, 0, 0)
    senses = watch(client)
    for step in range(100):
        client.setJointMotorControl2(2, 0, p.VELOCITY_CONTROL, targetVelocity=0.1 * (step < 5), force=50)
        unwatched_step(client._client)
        senses.update()
    assert senses.info["time"] == 0.2


def test_steps_that_could_not_be_seen_are_an_error():
    client = zoo()
    senses = watch(client)
    for _ in range(2):
        unwatched_step(client._client)
    with pytest.raises(ps.PolysenseError, match="more than one step that was not seen"):
        senses.update()


def test_setting_a_state_is_not_a_step():
    client = press()
    senses = watch(client, PRESS_NAMES, rate=1 / TIMESTEP)
    saved = client.saveState()
    run(client, senses, 3)
    client.resetBaseVelocity(1, (0, 0, 0))
    assert senses.update() == 0
    client.restoreState(saved)
    client.resetJointState(2, 0, 0.1)
    p.resetBasePositionAndOrientation(1, (1, 2, 3), UPRIGHT, client._client)
    assert senses.update() == 0
    run(client, senses, 1)
    assert senses.state.substep_poses[0, 1, :3, 3].tolist() == [1, 2, 3]
    assert senses.state.joints[0, 0].tolist() == [0.1]


def test_unread_steps_do_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(steps, "MAX_UNREAD_BYTES", 10**5)
    client = press()
    senses = watch(client)
    for _ in range(1000):
        client.stepSimulation()
    with pytest.raises(ps.PolysenseError, match="no call of update"):
        senses.update()
    senses.reset()
    run(client, senses, 1)


def test_other_clients_pass_through_and_pybullet_is_left_as_it_was_found():
    gc.collect()
    client = press()
    other = press()
    with watch(client) as first:
        second = watch(client, rate=100)
        for _ in range(10):
            other.stepSimulation()
        other.resetSimulation()
        state = first.state
        assert (first.update(), first.state) == (0, state)
        for _ in range(10):
            client.stepSimulation()
        assert (first.update(), second.update()) == (1, 2)
    assert p.stepSimulation is not unwatched_step
    del second
    gc.collect()
    assert p.stepSimulation is unwatched_step


SCRIPT = """
import pybullet as p, pybullet_data, polysense as ps
from pybullet import stepSimulation
p.connect(p.DIRECT)
p.setGravity(0, 0, -10)
p.setAdditionalSearchPath(pybullet_data.getDataPath())
p.createMultiBody(0, p.createCollisionShape(p.GEOM_HEIGHTFIELD, heightfieldData=[0] * 9, numHeightfieldRows=3,
    numHeightfieldColumns=3))
p.loadURDF("cube_small.urdf", (0.2, 0.5, 0.03))
senses = ps.Senses(ps.attach(p), {"gyro": ps.Gyroscope("cube")}, rate=40)
for step in [p.stepSimulation, stepSimulation] * 120:
    step()
    senses.update()
print(senses.info["time"], round(senses.state.forces[0, 1], 2))
"""


@pytest.mark.slow
def test_the_module_is_client_zero_and_bullet_is_kept_from_printing():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert result.stdout == "1.0 1.0\n"


def replace_cube(client):
    client.removeBody(1)
    add_box(client, (0.03, 0.02, 0.02), (0, 0, 0.02))


def reset_simulation(client):
    client.resetSimulation()
    client.loadURDF("plane.urdf")
    for x in range(2):
        add_box(client, (0.1, 0.1, 0.1), (x, 0, 0.1))


@pytest.mark.parametrize(
    ("change", "check"),
    [
        (replace_cube, lambda state: state.layout.solids[1].size == pytest.approx(0.06)),
        (reset_simulation, lambda state: state.layout.names == ("plane", "cube", "press")),
        (lambda client: client.removeBody(1), lambda state: state.layout.names == ("plane", "press/link0", FINGER)),
        (lambda client: add_box(client, (1, 1, 1), (5, 0, 1)), lambda state: state.layout.names[-1] == "body_3"),
        (lambda client: client.changeDynamics(1, -1, mass=3), lambda state: state.layout.masses[1] == 3),
        (lambda client: client.setTimeStep(0.001), lambda state: state.substeps == 20),
        (lambda client: client.setGravity(0, 0, -1), lambda state: state.layout.gravity == (0, 0, -1)),
    ],
)
def test_a_change_to_the_model_begins_an_episode(change, check):
    client = press()
    senses = watch(client, PRESS_NAMES)
    layout = senses.host.layout
    senses.reset()
    client.changeDynamics(1, -1, linearDamping=0.1)  # which no sensor depends on
    run(client, senses, 2)
    assert senses.host.layout is layout
    change(client)
    client.stepSimulation()
    assert senses.update() == 0
    assert senses.info["time"] == 0
    assert check(senses.state)
    run(client, senses, 1)


def test_a_client_that_is_disconnected_or_runs_in_real_time_is_refused():
    client = press()
    senses = watch(client)
    client.setRealTimeSimulation(1)
    for call in (senses.update, lambda: ps.attach(client)):
        with pytest.raises(ps.InputError, match=r"setRealTimeSimulation\(0\)"):
            call()
    client.setRealTimeSimulation(0)
    client.disconnect()
    for call in (senses.update, senses.reset, lambda: ps.attach(client)):
        with pytest.raises(ps.PolysenseError, match="not connected"):
            call()
