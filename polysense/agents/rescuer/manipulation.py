"""Picking a piece up with the cage, and carrying it off. Only contact holds the piece."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from polysense.agents.common import Motion
from polysense.agents.rescuer import postures
from polysense.agents.rescuer.body import Body
from polysense.agents.rescuer.grasp_planning import Grasp
from polysense.agents.rescuer.postures import CAGE_CLOSED, CAGE_OPEN, FINGERS, MIDDLE_FINGER, THUMB
from polysense.assets.robots.allegro import RADIUS
from polysense.core.arrays import Array

FINGER_STROKE = CAGE_OPEN[MIDDLE_FINGER, 0] - CAGE_CLOSED[MIDDLE_FINGER, 0]  # m
_IS_FINGER = np.array([1, 1, 1, 0])  # and not the thumb


@dataclass(frozen=True)
class ManipulationConfig:
    """The tuning of `PickAndPlace`. Every value is assumed.

    A pace is a fraction of the velocity limits. A closure runs from 0 (open) to 1. A digit's deflection is the norm of
    its four joints' tracking errors.

    Attributes:
        posture_tolerance: rad of deflection within which every digit must be before the descent.
        descent_pace: As the cage comes down.
        grasp_depth: m below the piece's top that the fingertips aim for.
        min_grasp_depth: m below it that they must get, or the descent has failed.
        ground_clearance: m.
        stop_force: N at the wrist that ends the descent.
        force_per_deflection: N/rad, by which deflection counts towards finding the digit that was stopped.
        back_off: m that the hand then rises.
        back_off_tolerance: m.
        advance: m that the hand may carry the thumb towards the piece.
        advance_pace: As it does so.
        max_advance_closure: The closure of any digit at which the advance ends.
        closing_rate: Closure per s.
        thumb_speedup: The factor on that rate for the thumb, which closes once the advance has ended.
        finger_lag_steps: Control steps by which a freely closing digit follows its target.
        contact_force: N on a fingertip's skin at which the digit has touched.
        contact_deflection: rad, beyond that lag, at which it has touched.
        grip_deflection: rad to which a digit squeezes. Its motors are then near their limit.
        squeeze_time: s.
        leaning_force: N at the wrist, downwards or against the advance, at which the hand gives way.
        leaning_compliance: m that it rises for each N beyond that.
        lift_pace: As it lifts.
        lift_tolerance: m.
        min_lift: m.
        drag_distance: m that it pulls a piece aside, when it drags.
        drag_height: m that it rises meanwhile.
        stuck_force: N against the lift at which it gives up.
        weighing_time: s for which it waits before reading the weight.
        held_weight: N above which it has a piece. Half of this counts once it has carried that.
        carry_pace: As it carries.
        carry_tolerance: m.
        placing_pace: As it puts the piece down.
        placing_height: m, the lowest that the hand then goes.
        placing_force: N at the wrist at which the piece is down.
        release_time: s.
    """

    posture_tolerance: float = 0.04
    descent_pace: float = 0.22
    grasp_depth: float = 0.05
    min_grasp_depth: float = 0.022
    ground_clearance: float = 0.002
    stop_force: float = 1.5
    force_per_deflection: float = 10.0
    back_off: float = 0.003
    back_off_tolerance: float = 0.001
    advance: float = 0.05
    advance_pace: float = 0.15
    max_advance_closure: float = 0.9
    closing_rate: float = 0.8
    thumb_speedup: float = 2.0
    finger_lag_steps: int = 3
    contact_force: float = 0.4
    contact_deflection: float = 0.06
    grip_deflection: float = 0.22
    squeeze_time: float = 0.5
    leaning_force: float = 6.0
    leaning_compliance: float = 2e-4
    lift_pace: float = 0.3
    lift_tolerance: float = 0.005
    min_lift: float = 0.04
    drag_distance: float = 0.11
    drag_height: float = 0.015
    stuck_force: float = 13.0
    weighing_time: float = 0.12
    held_weight: float = 0.5
    carry_pace: float = 0.6
    carry_tolerance: float = 0.03
    placing_pace: float = 0.5
    placing_height: float = 0.09
    placing_force: float = 2.0
    release_time: float = 0.2


class PickAndPlace:
    """The steps of removing one piece. Each public method is a `Motion`, and some have a result.

    Args:
        body: The arm and hand.
        config: The tuning.
    """

    def __init__(self, body: Body, config: ManipulationConfig | None = None) -> None:
        self._body = body
        self._config = config or ManipulationConfig()

    def descend(self, grasp: Grasp, height: float) -> Generator[None, None, Array | None]:
        """Bring the open cage down round a piece.

        Args:
            grasp: Where.
            height: m above the ground at which the fingertips travel there.

        Returns:
            The point, (3,) in m, that stopped a fingertip too soon, or None if the cage got deep enough.
        """
        body = self._body
        config = self._config
        yield from body.rise_to(height + RADIUS)
        self._set_closures(np.full(4, grasp.closure))
        yield from body.travel_to((*grasp.centre, height + RADIUS, grasp.yaw))
        yield from body.wait_for_fingers(lambda: self._measure_deflections().max() < config.posture_tolerance)

        def is_stopped() -> bool:
            return -body.weight > config.stop_force

        bottom = max(grasp.top - config.grasp_depth, config.ground_clearance) + RADIUS
        yield from body.move_to((*grasp.centre, bottom, grasp.yaw), config.descent_pace, until=is_stopped)
        if not is_stopped():
            return None
        loads = body.fingertip_forces + config.force_per_deflection * self._measure_deflections()
        collision = body.locate_fingertips()[loads.argmax()] - (0, 0, RADIUS)
        x, y, z, _ = body.setpoint
        yield from body.move_to((x, y, z + config.back_off, grasp.yaw), tolerance=config.back_off_tolerance)
        return collision if collision[2] > grasp.top - config.min_grasp_depth else None

    def close(self) -> Motion:
        """Bring each digit in until it touches, so as not to push the piece away. Then squeeze with them all."""
        yield from self._close_until_contact()
        for _ in self._body.wait(self._config.squeeze_time):
            self._squeeze()
            self._yield_upwards()
            yield

    def lift(self, height: float, away: Array, dragging: bool) -> Generator[None, None, bool]:
        """Lift the piece up and a little aside, so that it falls clear if it slips.

        Args:
            height: m above the ground that the hand should reach.
            away: (2,) the unit vector away from the person.
            dragging: Whether to pull it aside first, which frees a piece that is wedged or too steep to pinch.

        Returns:
            Whether the hand then bears the weight of a piece.
        """
        body = self._body
        config = self._config
        x, y, z, yaw = body.setpoint
        rise = max(height - z, config.min_lift)
        if dragging:
            waypoints = [(config.drag_distance, config.drag_height), (config.drag_distance, rise)]
        else:
            waypoints = [(rise / 2, rise)]

        def is_stuck() -> bool:
            return body.resistance > config.stuck_force

        for sideways, upwards in waypoints:
            target = (x + sideways * away[0], y + sideways * away[1], z + upwards, yaw)
            for _ in body.move_to(target, config.lift_pace, config.lift_tolerance, until=is_stuck):
                self._squeeze()
                yield
            if is_stuck():
                body.halt()
                return False
        yield from body.wait(config.weighing_time)
        return body.weight > config.held_weight

    def carry(self, destination: tuple[float, float]) -> Generator[None, None, bool]:
        """Take the piece sideways off the site, put it down and let go.

        Args:
            destination: x and y in m.

        Returns:
            Whether it was still there to put down.
        """
        body = self._body
        config = self._config
        _, _, z, yaw = body.setpoint
        yield from body.move_to((*destination, z, yaw), config.carry_pace, config.carry_tolerance)
        still_held = body.weight > config.held_weight / 2
        if still_held:
            target = (*destination, config.placing_height, yaw)
            yield from body.move_to(target, config.placing_pace, until=lambda: -body.weight > config.placing_force)
            body.halt()
        yield from self.release()
        return still_held

    def release(self) -> Motion:
        """Open the cage."""
        self._set_closures(np.zeros(4))
        yield from self._body.wait(self._config.release_time)

    def _close_until_contact(self) -> Motion:
        """The thumb has little travel, so the whole hand carries it in, and the fingers close by that much more."""
        body = self._body
        config = self._config
        x, y, z, yaw = body.setpoint
        advanced_pose = (x + config.advance * np.cos(yaw), y + config.advance * np.sin(yaw), z, yaw)
        body.set_target(advanced_pose, config.advance_pace)
        initial_closures = body.closures
        own_closing = np.zeros(4)
        in_contact = np.zeros(4, bool)
        while not in_contact.all():
            advanced = float(np.hypot(body.setpoint[0] - x, body.setpoint[1] - y))
            thumb_factor = config.thumb_speedup if body.trajectory.arrived else 0.0
            own_closing += config.closing_rate * body.dt * ~in_contact * (1, 1, 1, thumb_factor)
            previous_closures = body.closures
            self._set_closures(initial_closures + own_closing + _IS_FINGER * advanced / FINGER_STROKE)
            yield

            lagging_closures = body.closures - config.finger_lag_steps * (body.closures - previous_closures)
            free_lag = _norm_by_digit(body.finger_targets - postures.compute_cage_angles(lagging_closures))
            deflected = self._measure_deflections() > free_lag + config.contact_deflection
            stopped = deflected | (body.fingertip_forces > config.contact_force) | (body.closures >= 1)
            resisted = body.resistance > config.leaning_force
            nearly_closed = body.closures.max() >= config.max_advance_closure
            if not body.trajectory.arrived and (stopped[THUMB] or resisted or nearly_closed):
                body.halt()
            in_contact |= stopped

    def _squeeze(self) -> None:
        """Close each digit by one step towards its grip deflection, unless the fingers would overpower the thumb."""
        config = self._config
        deflections = self._measure_deflections()
        thumb_can_oppose = deflections[THUMB] < config.grip_deflection
        fingers_are_free = deflections[FINGERS].max() < config.contact_deflection
        closing = (deflections < config.grip_deflection) & (thumb_can_oppose or fingers_are_free)
        steps = config.closing_rate * self._body.dt * closing
        self._set_closures(np.minimum(self._body.closures + steps, 1))

    def _yield_upwards(self) -> None:
        """Give way if the fingers, closing on top of something, are pushing it down."""
        excess = -self._body.weight - self._config.leaning_force
        if excess > 0:
            x, y, z, yaw = self._body.setpoint
            self._body.set_target((x, y, z + self._config.leaning_compliance * excess, yaw))

    def _set_closures(self, closures: Array) -> None:
        self._body.closures = closures
        self._body.finger_targets = postures.compute_cage_angles(closures)

    def _measure_deflections(self) -> Array:
        return _norm_by_digit(self._body.finger_targets - self._body.finger_angles)


def _norm_by_digit(angles: Array) -> Array:
    return np.linalg.norm(angles.reshape(4, 4), axis=1)
