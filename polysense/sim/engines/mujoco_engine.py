"""MuJoCo.

Its contact parameters are not N/m, and its friction cone lifts a sliding body off the surface. So between
`mj_step1`, which finds the contacts, and `mj_step2`, which solves them, each contact's rows are rewritten:
as an implicit spring and damper, with the lift (friction x sliding speed) taken out, which is De Saxcé's
correction one substep late.
"""

import numpy as np

from polysense.arrays import Array, lean
from polysense.sim.engines.mujoco_model import compile_scene, mujoco
from polysense.sim.engines.seam import CONTACT, CONTACT_TIME, POSITION, VELOCITY, Engine, carry, drive
from polysense.sim.scene import Scene

RIGID = 2e5  # N/m at each point of a rigid contact
STICKING = 1000.0  # kg: a gripped surface creeps at friction force x dt / this
UNYIELDING = 1e4  # a stiff servo acts like this many times its joint's inertia
FASTEST_SPIN = 100.0  # rad/s, as in PyBullet: a body that tumbles much faster gains energy at every step
_FIELDS = {"dist": "f8", "pos": "3f8", "frame": "(3,3)f8", "friction": "5f8", "mu": "f8"}
_FIELDS |= {"geom": "2i4", "efc_address": "i4"}


class MuJoCoEngine(Engine):
    def __init__(self, scene: Scene, dt: float, substeps: int) -> None:
        super().__init__(scene, dt, substeps)
        self.model, self._owner = compile_scene(scene, dt)
        self.data = data = mujoco.MjData(self.model)
        data.qpos[: len(scene.start)] = scene.start
        for index in range(len(scene.free)):
            self._load_state(index)
        self._free_bodies = np.array([self.model.body(str(body)).id for body in scene.free], int)
        self._friction = np.ones(len(scene.solids))
        self._found = np.zeros(256, CONTACT)
        self._points: Array | None = None

    def _load_state(self, index: int) -> None:
        count, state = len(self.servos), self.free[-1, index]
        self.data.qpos[count + 7 * index :][:7], self.data.qvel[count + 6 * index :][:6] = state[:7], state[7:]

    def set_friction(self, friction: Array) -> None:
        self._friction = np.array(friction)
        self.model.geom_friction[:, 0] = self._friction[self._owner]

    def step(self) -> Array:
        started, count = self.data.time, self._run(collect=True)
        if self.data.time < started + (self.substeps - 0.5) * self.dt:  # MuJoCo starts again when it diverges
            self.joints[:] = np.nan
        return self._found[:count]

    def coast(self) -> None:
        self._run(collect=False)

    def _run(self, collect: bool) -> int:
        model, data, dt, substeps = self.model, self.data, self.dt, self.substeps
        qpos, qvel, applied, count = data.qpos, data.qvel, data.qfrc_applied, 0
        for substep in range(substeps):
            _servo(qpos, qvel, applied, self.servos, self.joints, self.free, substep, dt)
            if len(self.cradles):
                _cradle(self.cradles, self.free[substep], self._free_bodies, data.xfrc_applied)
            mujoco.mj_step1(model, data)
            rows = data.efc_vel, data.efc_aref, data.efc_R, data.efc_D
            if len(self.stiff):
                _stiff_servos(self.servos, self.stiff, data.ne, model.dof_invweight0, dt, rows, data.efc_frictionloss)
            if found := data.ncon:
                points = self._contact_points()
                _springs(points, found, self._owner, self.stiffness, self._friction, dt, *rows)
            mujoco.mj_step2(model, data)
            if len(self.stiff) and collect:
                _stiff_efforts(self.servos, self.stiff, data.ne, data.efc_force, substeps)
            if found and collect:
                if count + found > len(self._found):
                    self._found = np.concatenate([self._found, np.zeros(count + found, CONTACT)])
                count = _collect(points, found, self._owner, data.efc_force, substep, self._found, count)
        _servo(qpos, qvel, applied, self.servos, self.joints, self.free, substeps, dt)
        return count

    def _contact_points(self) -> Array:
        """MuJoCo's own array of contacts, which stays at the start of its arena, as one record array."""
        if self._points is None or len(self._points) < self.data.ncon:
            views = [getattr(self.data.contact, name) for name in _FIELDS]
            offsets = [view.ctypes.data - views[0].ctypes.data for view in views]
            layout = {"names": list(_FIELDS), "formats": list(_FIELDS.values()), "offsets": offsets}
            record = np.dtype({**layout, "itemsize": views[0].strides[0]})  # type: ignore[call-overload]
            words = np.lib.stride_tricks.as_strided(views[0], (len(views[0]) * record.itemsize // 8,), (8,))
            self._points = words.view(record)
        return self._points


@lean
def _servo(
    qpos: Array, qvel: Array, applied: Array, servos: Array, joints: Array, free: Array, row: int, dt: float
) -> None:
    """Write down the state as it is before substep `row`, and set that substep's efforts."""
    count, last = len(servos), len(joints) - 1
    for j in range(count):
        joints[row, POSITION, j], joints[row, VELOCITY, j] = qpos[j], qvel[j]
    for i in range(free.shape[1]):
        state, at, rate = free[row, i], count + 7 * i, count + 6 * i
        for k in range(7):
            state[k] = qpos[at + k]
        spin = np.sqrt(qvel[rate + 3] ** 2 + qvel[rate + 4] ** 2 + qvel[rate + 5] ** 2)
        for k in range(3, 6 * (spin > FASTEST_SPIN)):
            qvel[rate + k] *= FASTEST_SPIN / spin
        # MuJoCo gives a free body's spin in the body's own frame.
        w, x, y, z, p, q, r = (state[3], state[4], state[5], state[6], qvel[rate + 3], qvel[rate + 4], qvel[rate + 5])
        a, b, c = 2 * (y * r - z * q), 2 * (z * p - x * r), 2 * (x * q - y * p)
        state[7], state[8], state[9] = qvel[rate], qvel[rate + 1], qvel[rate + 2]
        state[10] = p + w * a + y * c - z * b
        state[11] = q + w * b + z * a - x * c
        state[12] = r + w * c + x * b - y * a
    if row < last:
        drive(servos, joints[row], dt, last - row, last)
        for j in range(count):
            applied[j] = 0.0 if np.isinf(servos[j].gain) else servos[j].push


@lean
def _cradle(cradles: Array, free: Array, bodies: Array, applied: Array) -> None:
    carry(cradles, free)
    for cradle in cradles:
        for k in range(3):
            applied[bodies[cradle.index], k], applied[bodies[cradle.index], 3 + k] = cradle.force[k], cradle.torque[k]


@lean
def _stiff_servos(
    servos: Array, stiff: Array, first: int, lightness: Array, dt: float, rows: tuple[Array, ...], limit: Array
) -> None:
    """MuJoCo's dry friction holds a joint's speed at zero with a bounded force. Aim it at a servo's pace."""
    velocity, reference, softness, mass = rows
    for row, j in enumerate(stiff, first):
        reference[row], limit[row] = (servos[j].pace - velocity[row]) / dt, servos[j].push
        mass[row], softness[row] = UNYIELDING / lightness[j], lightness[j] / UNYIELDING


@lean
def _stiff_efforts(servos: Array, stiff: Array, first: int, forces: Array, substeps: int) -> None:
    for row, j in enumerate(stiff, first):
        servos[j].given += forces[row] / substeps


@lean
def _springs(
    points: Array,
    found: int,
    owner: Array,
    stiffness: Array,
    friction: Array,
    dt: float,
    velocity: Array,
    reference: Array,
    softness: Array,
    mass: Array,
) -> None:
    for i in range(found):
        point = points[i]
        row = point.efc_address
        if row < 0:
            continue
        a, b = owner[point.geom[0]], owner[point.geom[1]]
        spring = stiffness[min(a, b), max(a, b)]
        if np.isinf(spring):
            spring = RIGID
        else:
            # The pair's points share one spring, so that force = stiffness x the greatest depth.
            deepest = total = 1e-9
            for other in points[:found]:
                if owner[other.geom[0]] + owner[other.geom[1]] == a + b and owner[other.geom[0]] in (a, b):
                    deepest, total = max(deepest, -other.dist), total + max(0.0, -other.dist)
            spring *= deepest / total
        damper = spring * (dt + (CONTACT_TIME if point.dist < 0 else 0.0))
        grip = np.sqrt(friction[a] * friction[b]) + 1e-5
        lift = grip * np.hypot(velocity[row + 1], velocity[row + 2])
        mass[row] = damper * dt
        reference[row] = (-spring * point.dist / damper - velocity[row] - lift) / dt
        for tangent in (row + 1, row + 2):
            mass[tangent], reference[tangent] = STICKING, -velocity[tangent] / dt
        for each in range(row, row + 3):
            softness[each] = 1 / mass[each]
        point.friction[0] = point.friction[1] = grip
        point.mu = grip * np.sqrt(mass[row] / STICKING)


@lean
def _collect(points: Array, found: int, owner: Array, forces: Array, substep: int, out: Array, count: int) -> int:
    for point in points[:found]:
        row = point.efc_address
        if row < 0 or forces[row] <= 0:
            continue
        first, second = owner[point.geom[0]], owner[point.geom[1]]
        sign = 1.0 if second < first else -1.0  # MuJoCo's force is on the second
        contact = out[count]
        contact.substep, contact.a, contact.b = substep, min(first, second), max(first, second)
        contact.depth, contact.force = -point.dist, forces[row]
        for k in range(3):
            contact.position[k], contact.normal[k] = point.pos[k], sign * point.frame[0, k]
            contact.friction[k] = sign * (forces[row + 1] * point.frame[1, k] + forces[row + 2] * point.frame[2, k])
        count += 1
    return count
