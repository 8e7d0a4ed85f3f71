"""All that an engine is asked for: build a scene, step it under servos, and write down what happened."""

from abc import ABC, abstractmethod

import numpy as np

from polysense.core.arrays import Array, lean
from polysense.core.transforms import quaternion
from polysense.sim.physics.scene import Scene
from polysense.sim.state import POSITION, VELOCITY

_GIVEN = ("gain", "damping", "effort", "speed", "bias", "viscous_friction", "friction")
# `drive` sets `push`. A stiff servo, whose gain is infinite, goes at `pace` instead, with at most `push`.
# `given` is the mean effort of its motor over the period: `drive` sums it, or for a stiff servo the engine does.
_SET = ("target", "aim", "push", "pace", "given", "multiplier", "offset")
SERVO = np.dtype([*((name, "f8") for name in (*_GIVEN, *_SET)), ("leader", "i8")])  # a leader only if it is elastic
_HOLD = ("weight", "spring", "damper", "drag", "reach")
# `carry` sets the force and torque, in the world, on the free body at `index`.
CRADLE = np.dtype([("index", "i8"), *((n, "f8") for n in _HOLD), *((n, "f8", 3) for n in ("home", "force", "torque"))])
CATCHING_UP = 0.5  # share of its error that a stiff servo makes good in a substep
CONTACT_TIME = 0.004  # s: a contact's damping is its stiffness times this


class Engine(ABC):
    """One scene in one engine, for one episode.

    After `step`, row s of `joints` and `free` is the state when substep s began, and the last row is the
    state now. The caller may write to `servos["target"]` and `stiffness` between steps.
    """

    def __init__(self, scene: Scene, dt: float, substeps: int) -> None:
        self.scene, self.dt, self.substeps = scene, dt, substeps
        joints = scene.robot.joints
        self.servos = np.zeros(len(joints), SERVO)
        for name in _GIVEN:
            self.servos[name] = [getattr(joint, name) for joint in joints]
        self.servos["target"] = self.servos["aim"] = scene.start
        for passive in ("gain", "damping"):  # a joint that is geared to another is moved by that one
            self.servos[passive][[joint.gearing is not None for joint in joints]] = 0
        self.servos["leader"] = -1
        for servo, joint in zip(self.servos, joints, strict=True):
            if (mimic := joint.mimic) and mimic.elastic:
                servo["leader"] = scene.robot.joint_index(mimic.joint)
                servo["multiplier"], servo["offset"] = mimic.multiplier, mimic.offset
        self.stiff = np.flatnonzero(np.isinf(self.servos["gain"]))
        # N/m between bodies a < b, whatever their mass and number of contact points; infinite is rigid.
        self.stiffness = np.full((len(scene.solids),) * 2, np.inf)
        self.joints = np.zeros((substeps + 1, 2, len(joints)))  # POSITION and VELOCITY
        self.joints[:, POSITION] = scene.start
        # For each free body's principal frame: position, quaternion, velocity and spin, in the world.
        self.free = np.zeros((substeps + 1, len(scene.free), 13))
        for i, body in enumerate(scene.free):
            frame = scene.placement(body).pose @ scene.principal(body)[0]
            self.free[:, i, :10] = [*frame[:3, 3], *quaternion(frame), *scene.placement(body).velocity]
        cradles = []
        for i, body in enumerate(scene.free):
            if cradle := scene.placement(body).cradle:
                mass, rate, drag = scene.masses[body], cradle.frequency, scene.principal(body)[1][0] / cradle.spin_time
                hold = mass * scene.gravity, mass * rate**2, 2 * mass * rate, drag, cradle.reach
                cradles.append((i, *hold, self.free[0, i, :3], 0, 0))
        self.cradles = np.array(cradles, CRADLE)

    @abstractmethod
    def step(self) -> Array:
        """Run the substeps of one control period. Gives every contact that pushed, in order of substep."""

    @abstractmethod
    def coast(self) -> None:
        """Run the same substeps under the same servos and read nothing else: the engine's bare cost."""

    def place(self, body: int, pose: Array) -> None:
        """Put a free body somewhere else, at rest."""
        index, frame = self.scene.free.index(body), pose @ self.scene.principal(body)[0]
        self.free[-1, index] = [*frame[:3, 3], *quaternion(frame), *[0] * 6]
        self._load_state(index)

    @abstractmethod
    def _load_state(self, index: int) -> None:
        """Give the engine a free body's state, from the last row of `free`."""

    @abstractmethod
    def set_friction(self, friction: Array) -> None:
        """Give each body's coefficient. A pair has the geometric mean."""

    def close(self) -> None:  # noqa: B027
        """Free whatever the engine holds."""


@lean
def drive(servos: Array, state: Array, dt: float, remaining: int, substeps: int) -> None:
    """Work out what each servo does in one substep. The set point reaches its target in `remaining` of them."""
    for servo in servos:
        servo.given *= remaining < substeps
        if servo.leader >= 0:
            servo.target = servo.multiplier * servos[servo.leader].target + servo.offset
    for j in range(len(servos)):
        servo = servos[j]
        reach = servo.speed * dt
        servo.aim += min(max((servo.target - servo.aim) / remaining, -reach), reach)
        error, velocity = servo.aim - state[POSITION, j], state[VELOCITY, j]
        if np.isinf(servo.gain):
            servo.pace = min(max(CATCHING_UP * error / dt, -servo.speed), servo.speed)
            servo.push = max(servo.effort - servo.friction - servo.viscous_friction * abs(velocity), 1e-9)
        else:
            push = min(max(servo.gain * error - servo.damping * velocity, -servo.effort), servo.effort)
            losses = servo.viscous_friction * velocity + servo.friction * np.tanh(10 * velocity / servo.speed)
            servo.push = servo.bias + push - (losses if servo.gain > 0 else 0.0)
            servo.given += (servo.bias + push) / substeps
            if servo.leader >= 0:
                servos[servo.leader].given += servo.multiplier * push / substeps


@lean
def carry(cradles: Array, free: Array) -> None:
    """Work out what each cradle does in one substep."""
    for cradle in cradles:
        state, away = free[cradle.index], 0.0
        for k in range(3):
            away += (state[k] - cradle.home[k]) ** 2
        if away > cradle.reach**2:
            cradle.weight = cradle.spring = cradle.damper = cradle.drag = 0.0
        for k in range(3):
            cradle.force[k] = cradle.spring * (cradle.home[k] - state[k]) - cradle.damper * state[7 + k]
            cradle.torque[k] = -cradle.drag * state[10 + k]
        cradle.force[2] += cradle.weight
