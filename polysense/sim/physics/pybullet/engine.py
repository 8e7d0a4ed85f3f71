"""PyBullet.

Bullet keeps a stiffness for each link, and applies it at each contact point. So a pair's stiffness is put on
its lower-numbered body, and divided each control step by how many points share the load. A body that touches
several others at once is as stiff against all of them as against the one that it presses deepest.

Bullet's solver stops short of the answer, so a light object creeps out of a grip. Round links, which need no
remembered contact points to rest on, use friction anchors against that. An anchored point keeps the stiffness
that it was made with, so it is dropped when the stiffness changes.

Loose objects are multibodies too. Plain rigid bodies are a sixth faster, but their friction is a pyramid, not a cone.
"""

import os
import struct
import sys
import tempfile
import weakref
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from polysense.core import limits
from polysense.core.arrays import Array, kernel
from polysense.core.transforms import pose
from polysense.sim.physics.engine import CONTACT_TIME, Engine, carry, drive
from polysense.sim.physics.pybullet.urdf import robot_files, urdf_files
from polysense.sim.physics.scene import Scene
from polysense.sim.state import CONTACT


def _import_quietly() -> Any:
    """PyBullet prints a banner from C as it loads."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            return import_module("pybullet")
    finally:
        os.dup2(kept, 2)
        os.close(kept)


bullet = _import_quietly()
RIGID = 1e9  # N/m
_ROUND = {"capsule", "sphere"}
_WIDTH = 21  # numbers taken from each of PyBullet's contact points
_POINT, _STATE = struct.Struct(f"{_WIDTH}d"), struct.Struct("13d")  # far quicker than numpy at taking tuples


class PyBulletEngine(Engine):
    def __init__(self, scene: Scene, dt: float, substeps: int) -> None:
        limits.BULLET_LINKS.check(scene.robot.name, len(scene.robot.links))
        super().__init__(scene, dt, substeps)
        # A client for each episode: Bullet neither frees shapes nor forgets contacts in a used one.
        self._client = client = bullet.connect(bullet.DIRECT)
        self._disconnect = weakref.finalize(self, bullet.disconnect, client)
        # Or it would make a mesh and a texture of every collider, for a renderer that is never used.
        bullet.configureDebugVisualizer(bullet.COV_ENABLE_TINY_RENDERER, 0, physicsClientId=client)
        bullet.setGravity(0, 0, -scene.gravity, client)
        bullet.setPhysicsEngineParameter(
            fixedTimeStep=dt,
            deterministicOverlappingPairs=1,
            enableFileCaching=0,
            contactBreakingThreshold=0.03,
            # With Bullet's defaults, the forces in a steady grasp wander by up to 9%.
            numSolverIterations=120,
            solverResidualThreshold=1e-9,
            frictionERP=0.6,
            physicsClientId=client,
        )
        with tempfile.TemporaryDirectory() as folder:
            self._handles = self._load(Path(folder))
        links = scene.robot.links
        self._moving = [self._handles[number][1] for number, link in enumerate(links) if link.joint]
        self._loose = [self._handles[number][0] for number in scene.free]
        self._anchored = {
            number for number in range(len(links)) if {piece.kind for piece in scene.colliders(number)} <= _ROUND
        }
        self._numbers = np.zeros((len(scene.placements) + 1, len(links)), np.int32)
        for number, (body, link) in enumerate(self._handles):
            self._numbers[body, link + 1] = number
            self._change(number, linearDamping=0, angularDamping=0, frictionAnchor=number in self._anchored)
        for link, start in zip(self._moving, scene.start, strict=True):
            bullet.resetJointState(0, link, start, 0, client)
            bullet.setJointMotorControl2(0, link, bullet.VELOCITY_CONTROL, force=0, physicsClientId=client)
        for index in range(len(self._loose)):
            self._load_state(index)
        self._pushes, self._paces, self._efforts = (self.servos[name] for name in ("push", "pace", "given"))
        self._stiff, self._soft = self.stiff.tolist(), np.flatnonzero(np.isfinite(self.servos["gain"])).tolist()
        self._joint_row, self._found = struct.Struct(f"{2 * len(self._moving)}d"), np.zeros(256, CONTACT)
        self._stiff_links, self._soft_links = ([self._moving[j] for j in each] for each in (self.stiff, self._soft))
        self._tie()
        self._wanted, self._given = np.full(len(self._handles), np.nan), np.full(len(self._handles), RIGID)

    def _load(self, folder: Path) -> list[tuple[int, int]]:
        """Bullet's body and link for each of our bodies. The robot is its body 0."""
        scene, links = self.scene, len(self.scene.robot.links)
        flags = bullet.URDF_USE_INERTIA_FROM_FILE | bullet.URDF_IGNORE_VISUAL_SHAPES

        def load(files: dict[str, str], fixed: bool) -> int:
            for name, text in files.items():
                (folder / name).write_text(text)
            return bullet.loadURDF(str(folder / name), useFixedBase=fixed, flags=flags, physicsClientId=self._client)

        load(robot_files(scene.robot), True)
        order = {int(bullet.getJointInfo(0, i, self._client)[12]): i for i in range(links - 1)}
        handles = [(0, order.get(number, -1)) for number in range(links)]
        for number, placement in enumerate(scene.placements, links):
            files = urdf_files(scene, range(number, number + 1), placement.pose if placement.fixed else pose())
            handles.append((load(files, placement.fixed), -1))
        return handles

    def _tie(self) -> None:
        """Gear each mimic joint to its leader, and let parts that cannot move overlap, as MuJoCo does."""
        robot, client, frames = self.scene.robot, self._client, ((1, 0, 0), (0, 0, 0), (0, 0, 0))
        for link, joint in zip(self._moving, robot.joints, strict=True):
            if mimic := joint.gearing:
                leader = self._moving[robot.joint_index(mimic.joint)]
                gear = bullet.createConstraint(0, link, 0, leader, bullet.JOINT_GEAR, *frames, physicsClientId=client)
                ratio = {"gearRatio": -mimic.multiplier, "relativePositionTarget": mimic.offset}
                bullet.changeConstraint(gear, erp=0.5, maxForce=1e6, physicsClientId=client, **ratio)
        fixed = [self._handles[self.scene.body(i)][0] for i, each in enumerate(self.scene.placements) if each.fixed]
        for number in range(1, len(robot.links)):
            if not robot.chain(number):
                for body in fixed:
                    bullet.setCollisionFilterPair(0, body, self._handles[number][1], -1, False, client)

    def _load_state(self, index: int) -> None:
        body, state = self._loose[index], self.free[-1, index]
        bullet.resetBasePositionAndOrientation(body, state[:3], np.roll(state[3:7], -1), self._client)
        bullet.resetBaseVelocity(body, state[7:10], state[10:], self._client)

    def _change(self, number: int, **dynamics: float) -> None:
        bullet.changeDynamics(*self._handles[number], physicsClientId=self._client, **dynamics)

    def set_friction(self, friction: Array) -> None:
        for number, coefficient in enumerate(friction):
            self._change(number, lateralFriction=coefficient**0.5)  # Bullet multiplies the two

    def _substep(self, substep: int) -> None:
        client, stiff, soft = self._client, self._stiff_links, self._soft_links
        drive(self.servos, self.joints[substep], self.dt, self.substeps - substep, self.substeps)
        pushes = self._pushes.tolist()
        if soft:
            torques = [pushes[j] for j in self._soft] if stiff else pushes
            bullet.setJointMotorControlArray(0, soft, bullet.TORQUE_CONTROL, forces=torques, physicsClientId=client)
        if stiff:
            wanted = {"targetVelocities": self._paces[self.stiff].tolist(), "forces": [pushes[j] for j in self._stiff]}
            bullet.setJointMotorControlArray(0, stiff, bullet.VELOCITY_CONTROL, physicsClientId=client, **wanted)
        if len(self.cradles):
            self._cradle(self.free[substep])
        bullet.stepSimulation(client)
        if self._moving:
            positions, velocities, _, efforts = zip(*bullet.getJointStates(0, self._moving, client), strict=True)
            self._joint_row.pack_into(self.joints.data, (substep + 1) * self._joint_row.size, *positions, *velocities)
            for j in self._stiff:
                self._efforts[j] += efforts[j] / self.substeps
        for i, body in enumerate(self._loose, (substep + 1) * len(self._loose)):
            position, (x, y, z, w) = bullet.getBasePositionAndOrientation(body, client)
            velocity, spin = bullet.getBaseVelocity(body, client)
            _STATE.pack_into(self.free.data, i * _STATE.size, *position, w, x, y, z, *velocity, *spin)

    def _cradle(self, free: Array) -> None:
        carry(self.cradles, free)
        for index, *_, force, torque in self.cradles.tolist():
            body, centre = self._loose[index], free[index, :3].tolist()
            bullet.applyExternalForce(body, -1, force.tolist(), centre, bullet.WORLD_FRAME, self._client)
            bullet.applyExternalTorque(body, -1, torque.tolist(), bullet.WORLD_FRAME, self._client)

    def coast(self) -> None:
        self.joints[0], self.free[0] = self.joints[-1], self.free[-1]
        for substep in range(self.substeps):
            self._substep(substep)

    def step(self) -> Array:
        client, pack = self._client, _POINT.pack
        rows: list[bytes] = []
        self.joints[0], self.free[0] = self.joints[-1], self.free[-1]
        if _stale(self.stiffness, self._wanted, self._given):
            self._give_stiffness()
        for substep in range(self.substeps):
            self._substep(substep)
            points = bullet.getContactPoints(-1, -1, -2, -2, client)
            # Bodies and links; point, normal, distance and force; two frictions with their directions.
            rows += [
                pack(substep, a, b, link_a, link_b, x, y, z, nx, ny, nz, gap, force, one, ux, uy, uz, two, vx, vy, vz)
                for _, a, b, link_a, link_b, (x, y, z), _, (nx, ny, nz), gap, force, one, (ux, uy, uz), two, (
                    vx,
                    vy,
                    vz,
                ) in points
            ]
        if len(rows) > len(self._found):
            self._found = np.zeros(2 * len(rows), CONTACT)
        flat = np.frombuffer(b"".join(rows))
        return self._found[: _collect(flat, self._numbers, self.stiffness, self._wanted, self._found)]

    def _give_stiffness(self) -> None:
        for number in np.flatnonzero(self._given < 0).tolist():
            spring = self._given[number] = -self._given[number]
            self._change(number, contactStiffness=spring, contactDamping=spring * CONTACT_TIME)
            if number in self._anchored:  # setting its filter again makes Bullet forget its contacts
                bullet.setCollisionFilterGroupMask(*self._handles[number], 1, -1, self._client)

    def close(self) -> None:
        self._disconnect()


@kernel
def _stale(stiffness: Array, wanted: Array, given: Array) -> bool:
    """Whether Bullet needs any new stiffness. Those that it does are left in `given`, negated."""
    stale = False
    for a in range(len(given)):
        spring = wanted[a]
        if np.isnan(spring):  # touching nothing: be ready for the softest thing there is
            spring = RIGID
            for b in range(a + 1, len(given)):
                spring = min(spring, stiffness[a, b])
        if abs(spring - given[a]) > 0.005 * spring:
            given[a], stale = -spring, True
    return stale


@kernel
def _collect(flat: Array, numbers: Array, stiffness: Array, wanted: Array, out: Array) -> int:
    """Turn PyBullet's points into contacts, and find the stiffness that each body should have next."""
    rows, count, bodies = flat.reshape(-1, _WIDTH), 0, len(wanted)
    deepest, total = np.full((bodies, bodies), -np.inf), np.zeros((bodies, bodies))
    for row in rows:
        first, second = numbers[int(row[1]), int(row[3]) + 1], numbers[int(row[2]), int(row[4]) + 1]
        a, b, depth = min(first, second), max(first, second), -row[11]
        if row[0] == rows[-1, 0]:
            deepest[a, b] = max(deepest[a, b], depth)
            total[a, b] += max(depth, 0.0)
        if row[12] > 0:
            contact, sign = out[count], 1.0 if first < second else -1.0
            contact.substep, contact.a, contact.b, contact.depth, contact.force = (int(row[0]), a, b, depth, row[12])
            for k in range(3):
                contact.position[k], contact.normal[k] = (row[5 + k] + 0.5 * depth * row[8 + k], sign * row[8 + k])
                contact.friction[k] = sign * (row[13] * row[14 + k] + row[17] * row[18 + k])
            count += 1
    for a in range(bodies):
        b = np.argmax(deepest[a])
        share = deepest[a, b] / total[a, b] if total[a, b] > 0 else 1.0
        wanted[a] = np.nan if np.isinf(deepest[a, b]) else min(stiffness[a, b] * share, RIGID)
    return count
