"""The NAO's task: the exploratory procedures that its senses need, one after another."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array, lean
from polysense.envs.rig import Outcome, Task
from polysense.sim.physics.world import World

RELEASE_TIME = 0.2  # s for which neither hand may touch the object at the end; assumed
MIN_TAP_FLIGHT = 3  # control steps off the stick before a touch counts as a tap; assumed
FALL_DEPTH = 0.045  # m below its place on the stick at which the object has fallen off the table; assumed

STAGES = ("hold", "rub", "tap", "release")

# Which hands touch the object, as bits.
NO_HAND = 0
LEFT_HAND = 1
RIGHT_HAND = 2
BOTH_HANDS = LEFT_HAND | RIGHT_HAND


@dataclass(frozen=True)
class Explore(Task):
    """With the object in both hands: hold it up, rub it along the stick, and tap the stick with it. Then let go.

    Each of the four earns 1, in that order, and the last is success. Letting go before that loses nothing, but if the
    object falls off the table, that costs 1 and the episode fails.

    Attributes:
        lift: m above its resting place that the object must be held.
        hold: s for which it must be held there.
        rub: m that it must slide along the stick.
        taps: How many times it must tap the stick.
    """

    lift: float = 0.015
    hold: float = 0.5
    rub: float = 0.02
    taps: int = 3

    @override
    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        return _Judge(self, world, target)


class _Judge:
    """One episode's progress through `STAGES`."""

    def __init__(self, task: Explore, world: World, target: int) -> None:
        self._task = task
        self._world = world
        self._target = target
        self._stick = world.layout.index("stick")
        self._hand_of_body = np.full(len(world.scene.names), NO_HAND)
        for link, name in enumerate(world.scene.robot.link_names):
            self._hand_of_body[link] = LEFT_HAND * name.startswith("left") + RIGHT_HAND * name.startswith("right")

        placement = world.scene.placement(target)
        resting_pose = placement.arrival.pose if placement.arrival else placement.pose
        self._arrival_time = placement.arrival.time if placement.arrival else 0.0
        self._mass_centre = np.append(placement.object.inertial.centre, 1)
        self._resting_height = float(resting_pose[2] @ self._mass_centre)
        self._height_row = world.poses[target, 2]  # a view, which the world updates in place

        self._goals = (task.hold, task.rub, task.taps, RELEASE_TIME)
        self._stage = 0
        self._progress = 0.0  # towards the stage's goal, in that goal's unit
        self._steps_off_stick = 0

    def __call__(self) -> Outcome:
        height = float(self._height_row.dot(self._mass_centre)) - self._resting_height
        if self._world.time > self._arrival_time and height < -FALL_DEPTH:
            return Outcome(-1.0, terminated=True, success=False)
        reward = 0.0
        if self._stage < len(STAGES):
            on_stick = self._world.forces.item(self._target, self._stick) > 0
            self._progress += self._measure_progress(height, on_stick)
            self._steps_off_stick = 0 if on_stick else self._steps_off_stick + 1
            if self._progress >= self._goals[self._stage] - 1e-9:
                self._stage += 1
                self._progress = 0.0
                reward = 1.0
        finished = self._stage == len(STAGES)
        return Outcome(reward, terminated=finished, success=finished)

    def _measure_progress(self, height: float, on_stick: bool) -> float:
        """Return what the last step added towards the present stage's goal."""
        world = self._world
        stage = STAGES[self._stage]
        hands, sliding_speed = _summarize_contacts(world.contacts, self._hand_of_body, self._target, self._stick)
        if stage == "release":
            return world.dt if hands == NO_HAND else 0.0
        if hands != BOTH_HANDS:
            return 0.0
        if stage == "hold":
            return world.dt if height > self._task.lift else 0.0
        if stage == "rub":
            return sliding_speed * world.dt
        return float(on_stick and self._steps_off_stick >= MIN_TAP_FLIGHT)


@lean
def _summarize_contacts(contacts: Array, hand_of_body: Array, target: int, stick: int) -> tuple[int, float]:
    """Return which hands touch the object, and its force-weighted sliding speed along the stick in m/s."""
    hands = NO_HAND
    total_force = 1e-12
    weighted_velocity = 0.0
    for contact in contacts:
        if contact.b == target:
            hands |= hand_of_body[contact.a]
        elif contact.a == target and contact.b == stick:
            total_force += contact.force
            weighted_velocity += contact.force * contact.velocity[0]
    return hands, abs(weighted_velocity) / total_force
