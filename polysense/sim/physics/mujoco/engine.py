"""MuJoCo.

Its contact parameters are not N/m, and its friction cone lifts a sliding body off the surface. So between
`mj_step1`, which finds the contacts, and `mj_step2`, which solves them, each contact's rows are rewritten:
as an implicit spring and damper, with the lift (friction x sliding speed) taken out, which is De Saxcé's
correction one substep late.
"""

from functools import cache

import numpy as np

from polysense.core.arrays import Array, lean
from polysense.sim.physics.engine import CONTACT_TIME, Engine, carry, drive
from polysense.sim.physics.mujoco.model import compile_scene, mujoco
from polysense.sim.physics.scene import Scene
from polysense.sim.state import CONTACT, POSITION, VELOCITY

RIGID = 2e5  # N/m at each point of a rigid contact
STICKING = 1000.0  # kg: a gripped surface creeps at friction force x dt / this
UNYIELDING = 1e4  # a stiff servo acts like this many times its joint's inertia
FASTEST_SPIN = 100.0  # rad/s, as in PyBullet: a body that tumbles much faster gains energy at every step
ROWS = ("efc_vel", "efc_aref", "efc_R", "efc_D", "efc_frictionloss", "efc_force")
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
        self._friction, self._found = np.ones(len(scene.solids)), np.zeros(256, CONTACT)
        self._state = data.qpos, data.qvel, data.qfrc_applied, self.servos, self.joints, self.free
        self._lightness, self._pushed = self.model.dof_invweight0, data.xfrc_applied
        self._free_bodies = np.array(scene.free, int) + 1
        self._views: dict[tuple[int, ...], tuple[Array, ...]] = {}
        self._points = np.zeros(0)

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
        model, data, dt, substeps, state = self.model, self.data, self.dt, self.substeps, self._state
        servos, stiff, owner, count = self.servos, self.stiff, self._owner, 0
        for substep in range(substeps):
            _servo(*state, substep, dt)
            if len(self.cradles):
                _cradle(self.cradles, self.free[substep], self._free_bodies, self._pushed)
            mujoco.mj_step1(model, data)
            found = data.ncon
            if not found and not len(stiff):
                mujoco.mj_step2(model, data)
                continue
            layout = found, data.nefc, data.parena
            velocity, reference, softness, mass, limit, forces = self._views.get(layout) or self._view(layout)
            if len(stiff):
                first = data.ne
                _stiff_servos(servos, stiff, first, self._lightness, dt, velocity, reference, softness, mass, limit)
            if found:
                _springs(
                    self._points, found, owner, self.stiffness, self._friction, dt, velocity, reference, softness, mass
                )
            mujoco.mj_step2(model, data)
            if len(stiff) and collect:
                _stiff_efforts(servos, stiff, first, forces, substeps)
            if found and collect:
                if count + found > len(self._found):
                    self._found = np.concatenate([self._found, np.zeros(count + found, CONTACT)])
                count = _collect(self._points, found, owner, forces, substep, self._found, count)
        _servo(*state, substeps, dt)
        return count

    def _view(self, layout: tuple[int, ...]) -> tuple[Array, ...]:
        """The constraint rows. They follow the contacts in MuJoCo's arena, so their place depends only on the
        `layout`; and asking for them at every substep would cost a fifth of the step."""
        data = self.data
        if len(self._points) < data.ncon:  # the contacts, which stay at the arena's start, as one record array
            views = [getattr(data.contact, name) for name in _FIELDS]
            record = _record(tuple(view.ctypes.data - views[0].ctypes.data for view in views), views[0].strides[0])
            words = np.lib.stride_tricks.as_strided(views[0], (len(views[0]) * record.itemsize // 8,), (8,))
            self._points = words.view(record)
        if len(self._views) > 2000:
            self._views.clear()
        self._views[layout] = rows = tuple(getattr(data, name) for name in ROWS)
        return rows


@cache  # numba is slow to recognise a type that is equal to one that it knows, but not the same
def _record(offsets: tuple[int, ...], size: int) -> np.dtype:
    return np.dtype({"names": list(_FIELDS), "formats": list(_FIELDS.values()), "offsets": offsets, "itemsize": size})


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
    servos: Array,
    stiff: Array,
    first: int,
    lightness: Array,
    dt: float,
    velocity: Array,
    reference: Array,
    softness: Array,
    mass: Array,
    limit: Array,
) -> None:
    """MuJoCo's dry friction holds a joint's speed at zero with a bounded force. Aim it at a servo's pace."""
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
