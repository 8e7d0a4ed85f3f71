"""The nine-finger hand's grasp: look, reach, close at constant speed, hold, lift and weigh.

The grip force adapts to the object. As the hand starts to rise, the wrist's load over the fingers' normal force is a
lower bound on the friction coefficient, and the grip is kept at a safety margin above what that bound calls for. While
the object slips, the load grows with the grip and so the grip grows again; once the object is borne, the load stops
growing, and so does the grip.
"""

from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from polysense.agents.common import Motion, ScriptedAgent, compute_progress, smoothstep
from polysense.agents.skin_grasper.sight import Sight
from polysense.assets.robots.capsule import nine_fingers as hand
from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError, check_positive
from polysense.envs.env import RigEnv
from polysense.recognition.multiview import Carving
from polysense.recognition.tactile_images import Prints, stiffness

GRAVITY = 9.81  # m/s²
FINGER_COUNT = len(hand.FINGERS)
FINGER_JOINTS = slice(4, None)  # after the wrist's x, y, z and yaw
# (9, 2) unit vectors in the plane: from the hand's axis out to each finger, and a quarter turn on from that.
_RADIAL = np.column_stack([np.cos(hand.BEARINGS), np.sin(hand.BEARINGS)])
_TANGENTIAL = np.column_stack([-_RADIAL[:, 1], _RADIAL[:, 0]])


@dataclass(frozen=True)
class SkinGrasperConfig:
    """The tuning of `SkinGrasper`. Every value is assumed, and a force is that on one finger unless it says otherwise.

    Attributes:
        blind_height: m above the table at which it grasps when it cannot see the object.
        knuckle_clearance: m between the knuckles and the object's top.
        table_clearance: m between the fingertips and the table.
        pad_clearance: m between the pads and the carved object, as closing starts.
        descent_clearance: m more than that while the hand comes down.
        max_overtravel: m past the fully closed position that a finger may aim for.
        approach_time: s to move over the object.
        descent_time: s.
        settle_time: s between that and closing.
        closing_speed: m/s of the pads, until they touch.
        closing_timeout: s.
        blind_speedup: The factor on that speed when it has not seen the object.
        blind_closing_timeout: s.
        contact_force: N at which a finger has touched.
        equalizing_time: s in which the fingers' forces are evened out, to twice the contact force.
        equalizing_gain: The fraction of a force error that is corrected in each of those steps.
        max_equalizing_step: m.
        probing_speed: m/s of the pads as they press the object to measure its stiffness.
        probing_timeout: s.
        probing_force: N, the mean at which that pressing ends.
        probing_overload: It also ends once any finger bears this multiple of that force.
        finger_stiffness: N/m of a finger at its pad.
        min_object_stiffness: N/m, the least that the force controller assumes.
        force_gain: The fraction of the grip force's error that is corrected in each step.
        max_force_step: m that the pads may move in a step to do so.
        min_grip: N.
        max_grip: N.
        safety_margin: The grip force over the least that the friction estimate calls for.
        min_load: N at the wrist, above which friction is estimated.
        min_normal_force: N on all the fingers, the least that the estimate divides by.
        hold_time: s before the lift.
        slow_lift_height: m that the hand rises slowly, while the grip is found.
        slow_lift_time: s.
        lift_height: m in all.
        fast_lift_time: s for the rest of it.
        weighing_samples: Readings of the wrist's load whose median is the weight.
        min_weight: N below which it takes the hand to be empty.
    """

    blind_height: float = 0.03
    knuckle_clearance: float = 0.005
    table_clearance: float = 0.002
    pad_clearance: float = 0.003
    descent_clearance: float = 0.004
    max_overtravel: float = 0.003
    approach_time: float = 0.7
    descent_time: float = 0.6
    settle_time: float = 0.1
    closing_speed: float = 0.008
    closing_timeout: float = 1.5
    blind_speedup: float = 3.0
    blind_closing_timeout: float = 2.2
    contact_force: float = 0.06
    equalizing_time: float = 0.2
    equalizing_gain: float = 0.4
    max_equalizing_step: float = 1e-4
    probing_speed: float = 0.004
    probing_timeout: float = 0.6
    probing_force: float = 0.7
    probing_overload: float = 1.4
    finger_stiffness: float = 900.0
    min_object_stiffness: float = 200.0
    force_gain: float = 0.3
    max_force_step: float = 5e-4
    min_grip: float = 0.25
    max_grip: float = 8.0
    safety_margin: float = 1.45
    min_load: float = 0.05
    min_normal_force: float = 0.5
    hold_time: float = 0.4
    slow_lift_height: float = 0.006
    slow_lift_time: float = 0.7
    lift_height: float = 0.06
    fast_lift_time: float = 0.8
    weighing_samples: int = 250
    min_weight: float = 0.02


@dataclass
class Findings:
    """What the agent has measured of the object so far. Each is None until then.

    Attributes:
        carving: Its visual hull, from space carving.
        stiffness: N/m, under one finger.
        mass: kg.
    """

    carving: Carving | None = None
    stiffness: float | None = None
    mass: float | None = None

    @property
    def density(self) -> float | None:
        """kg/m³, once both the mass and the volume are known."""
        return self.mass / self.carving.volume if self.mass and self.carving else None


class SkinGrasper(ScriptedAgent):
    """The scripted agent of SkinGrasp-v0.

    Args:
        env: The unwrapped environment.
        seed: Unused: it makes no random choice.
        grip: A fixed force in N on each finger, to replace the adaptive one.

    Attributes:
        phase: "look", "reach", "close", "hold", "lift" or "weigh".
        findings: What it has measured of the object.

    Raises:
        InputError: If `skin` or `joints` is off, or `grip` is not positive.
    """

    config = SkinGrasperConfig()

    @staticmethod
    @override
    def reads(env: RigEnv) -> list[str]:
        cameras = [name for name in env.setup.sensors if name.startswith("camera")]
        return ["skin", "wrist_force", "joints", *cameras]

    def __init__(self, env: RigEnv, seed: int = 0, grip: float | None = None) -> None:
        if grip is not None:
            check_positive("a fixed grip", grip)
        if not {"skin", "joints"} <= set(env.specs):
            raise InputError("the nine-finger hand's agent needs the streams skin and joints")
        self.phase = "look"
        self.findings = Findings()
        self._actions = env.actions
        self._dt = env.dt
        self._sight = Sight(env)
        self._skin = Prints(env.specs["skin"])
        self._adaptive = grip is None
        self._grip = grip or self.config.min_grip
        self._wrist_target = np.array([*hand.HOME, 0.0])
        self._pad_radii = np.full(FINGER_COUNT, hand.OPEN)  # targets, in m from the hand's axis
        self._force_offsets = np.zeros(FINGER_COUNT)
        self._script = self._grasp()

    @override
    def act(self, observation: dict[str, Array]) -> Array:
        near_object = self.phase not in ("look", "reach")
        self._observation = observation
        self._angles = observation["joints"][FINGER_JOINTS].reshape(FINGER_COUNT, 3).astype(float)
        self._load = -float(observation["wrist_force"][2]) if "wrist_force" in observation else 0.0
        if near_object:
            self._forces = self._skin.forces(observation["skin"]) - self._force_offsets
        else:
            self._forces = np.zeros(FINGER_COUNT)

        next(self._script, None)

        finger_targets = hand.finger_angles(self._pad_radii.clip(hand.SHUT - self.config.max_overtravel, hand.OPEN))
        if near_object:  # the distal link stays upright, however far its own joint and the two above it give way
            deflections = self._forces * hand.LINK / 2 / hand.GAIN
            finger_targets[:, 2] = deflections - self._angles[:, :2].sum(1)
        return self._actions.action(np.concatenate([self._wrist_target, finger_targets.ravel()]))

    def _grasp(self) -> Motion:
        config = self.config
        wrist_goal, pregrasp_radii = self._plan_grasp()
        yield

        self.phase = "reach"
        above_object = np.array([*wrist_goal[:2], *self._wrist_target[2:]])
        yield from self._move_wrist(above_object, config.approach_time)
        self._pad_radii = np.minimum(pregrasp_radii + config.descent_clearance, hand.OPEN)
        yield from self._move_wrist(wrist_goal, config.descent_time)
        self._pad_radii = pregrasp_radii
        self._force_offsets = self._skin.forces(self._observation["skin"])
        yield from self._move_wrist(wrist_goal, config.settle_time)

        self.phase = "close"
        yield from self._close_until_contact()
        yield from self._equalize_forces()
        yield from self._measure_stiffness()

        self.phase = "hold"
        for _ in self._divide(config.hold_time):
            self._regulate_grip()
            yield

        self.phase = "lift"
        yield from self._lift()
        self.phase = "weigh"
        yield from self._weigh()

    def _divide(self, duration: float) -> Array:
        """Return the fraction of a duration that has passed after each of its control steps."""
        return compute_progress(duration, self._dt)[:, 0]

    def _plan_grasp(self) -> tuple[Array, Array]:
        """Return the wrist's goal, and the radius at which each pad should wait. Blind, it tries the middle."""
        config = self.config
        try:
            carving = self._sight.object(self._observation)
        except PolysenseError:
            return np.array([0, 0, config.blind_height + hand.PAD_DEPTH, 0]), self._pad_radii
        self.findings.carving = carving
        knuckles_clear = carving.size[2] - hand.PAD_DEPTH + config.knuckle_clearance
        table_clear = hand.LINK / 2 + config.table_clearance
        pad_height = max(carving.centre[2], knuckles_clear, table_clear)

        above_fingertips = carving.points[:, 2] > pad_height - hand.LINK / 2
        points = carving.points[above_fingertips, :2] - carving.centre[:2]
        facing_pad = np.abs(points @ _TANGENTIAL.T) < hand.WIDTH / 2  # (points, fingers)
        object_radii = np.where(facing_pad, points @ _RADIAL.T, 0).max(0)
        wrist_goal = np.array([*carving.centre[:2], pad_height + hand.PAD_DEPTH, 0])
        return wrist_goal, np.minimum(object_radii + config.pad_clearance, hand.OPEN)

    def _move_wrist(self, goal: Array, duration: float) -> Motion:
        start = self._wrist_target
        for progress in smoothstep(self._divide(duration)):
            self._wrist_target = start + progress * (goal - start)
            yield

    def _close_until_contact(self) -> Motion:
        """Bring each finger in until it touches."""
        config = self.config
        speed = config.closing_speed
        timeout = config.closing_timeout
        if not self.findings.carving:
            speed *= config.blind_speedup
            timeout = config.blind_closing_timeout
        in_contact = np.zeros(FINGER_COUNT, bool)
        for _ in self._divide(timeout):
            in_contact |= self._forces > config.contact_force
            if in_contact.all():
                break
            self._pad_radii = self._pad_radii - speed * self._dt * ~in_contact
            yield
        self._gripping = in_contact if in_contact.any() else np.ones(FINGER_COUNT, bool)

    def _equalize_forces(self) -> Motion:
        """Even the fingers out, since some overshot."""
        config = self.config
        for _ in self._divide(config.equalizing_time):
            steps = config.equalizing_gain * (2 * config.contact_force - self._forces) / config.finger_stiffness
            self._pad_radii = self._pad_radii - steps.clip(-config.max_equalizing_step, config.max_equalizing_step)
            yield

    def _measure_stiffness(self) -> Motion:
        """Press on with all the fingers together, and fit the slope of force against indentation."""
        config = self.config
        angle_history = []
        force_history = []
        for _ in self._divide(config.probing_timeout):
            angle_history.append(self._angles)
            force_history.append(self._forces)
            overloaded = self._forces.max() > config.probing_overload * config.probing_force
            if len(force_history) > 5 and (overloaded or self._forces.mean() > config.probing_force):
                break
            self._pad_radii = self._pad_radii - config.probing_speed * self._dt
            yield

        forces = np.array(force_history[2:])
        distal_joint = 2 * hand.LINK  # m along the finger's skin
        contact_offsets = self._skin.centres(self._observation["skin"]).clip(distal_joint) - distal_joint
        indentations = -hand.pad_radii(np.array(angle_history[2:]), contact_offsets)
        pressing = forces[len(forces) // 3 :].min(0) > config.contact_force
        if pressing.any():
            first = int((forces[:, pressing].min(1) > config.contact_force).argmax())
            # Summed over the ring, any shift of the object cancels.
            self.findings.stiffness = stiffness(indentations[first:, pressing].sum(1), forces[first:, pressing].sum(1))

    def _lift(self) -> Motion:
        """Raise the hand, slowly at first, and adapt the grip as the module's docstring describes."""
        config = self.config
        start_height = self._wrist_target[2]
        slow = config.slow_lift_height * self._divide(config.slow_lift_time) ** 2
        remaining = config.lift_height - config.slow_lift_height
        fast = config.slow_lift_height + remaining * smoothstep(self._divide(config.fast_lift_time))
        friction = 1e-3  # a lower bound on the coefficient
        for height in np.concatenate([slow, fast]):
            self._wrist_target[2] = start_height + height
            if self._adaptive and self._load > config.min_load:
                friction = max(friction, self._load / max(self._forces.sum(), config.min_normal_force))
                needed = config.safety_margin * self._load / friction / self._gripping.sum()
                self._grip = min(max(self._grip, needed), config.max_grip)
            self._regulate_grip()
            yield

    def _weigh(self) -> Motion:
        """Hold the object until the episode ends, and keep the median of the wrist's load as its weight."""
        loads = []
        for _ in range(self.config.weighing_samples):
            self._regulate_grip()
            loads.append(self._load)
            if len(loads) > 10 and "wrist_force" in self._observation:
                weight = float(np.median(loads[5:]))  # the hand is still coming to rest in the first few
                self.findings.mass = weight / GRAVITY if weight > self.config.min_weight else None
            yield
        while True:
            self._regulate_grip()
            yield

    def _regulate_grip(self) -> None:
        """Move the gripping fingers together by one step, towards a mean force of `_grip`."""
        config = self.config
        object_stiffness = max(self.findings.stiffness or np.inf, config.min_object_stiffness)
        compliance = 1 / config.finger_stiffness + 1 / object_stiffness
        error = self._grip - self._forces[self._gripping].mean()
        step = np.clip(config.force_gain * compliance * error, -config.max_force_step, config.max_force_step)
        self._pad_radii = self._pad_radii - step * self._gripping
