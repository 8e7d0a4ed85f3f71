"""The rescue: uncover the person without hurting them, or find that nobody is there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array, kernel
from polysense.core.errors import check_positive, check_range
from polysense.core.vectors import dot
from polysense.envs.rig import Outcome, Task
from polysense.envs.star_nose.rubble.cover import Burial
from polysense.sim.physics.world import World

# The values of the `report` signal.
NOBODY = -1.0
NO_REPORT = 0.0
FREED = 1.0

# All of these are assumed.
FORCE_TIME_CONSTANT = 0.1  # s of smoothing. Rigid bodies overstate any briefer force, which counts as an impact
BURIAL_PERIOD = 5  # control steps between measurements of the burial degree
ENDING_REWARD = 10.0  # for success, and its negative for failure
UNCOVERING_REWARD = 5.0  # for a whole outline
TIME_COST = 0.01  # for each second
FREE_FORCE = 0.25  # the fraction of the harmful force that costs nothing
FREE_IMPACT = 0.02  # the fraction of the harmful impact energy that costs nothing


@dataclass(frozen=True)
class Rescue(Task):
    """Uncover the person, or find that there is none, and report which.

    The episode ends when the agent reports, or hurts the person. The truth never ends it, since that would give it
    away. A report is the `report` signal held below -0.5 for nobody, or above 0.5 for freed. Success is a person who
    is uncovered, unharmed and not reported missing, or a true report of nobody.

    Uncovering all of the person earns 5, and success 10. Harm and a false report each cost 10. Force above a quarter
    of `hurting`, impacts of debris and time cost less.

    The last `info` has `person_present`, `report`, `harmed`, the burial degrees `first_burial` and `burial`, and the
    peaks `most_force` in N and `most_blow` in J.

    Attributes:
        people: The names of objects that are somebody.
        uncovered: The fraction of the outline that may stay covered.
        hurting: N on the person, beyond the pile's first weight, that is harm; assumed.
        blow: J, the kinetic energy of a piece's impact on the person that is harm; assumed.
        patience: s for which a report must be held.
        signals: The one action that moves nothing.
    """

    people: tuple[str, ...] = ("arm", "leg", "hair", "person")
    uncovered: float = 0.05
    hurting: float = 40.0
    blow: float = 0.5
    patience: float = 0.5
    signals: tuple[str, ...] = ("report",)

    def __post_init__(self) -> None:
        check_range("the share that counts as uncovered", self.uncovered, 0, 1)
        for name in ("hurting", "blow", "patience"):
            check_positive(f"a rescue's {name}", getattr(self, name))

    @override
    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        return _Judge(self, world, target)


class _Judge:
    """One episode's account of the agent's report, the burial degree and the harm done."""

    def __init__(self, task: Rescue, world: World, target: int) -> None:
        scene = world.scene
        self._task = task
        self._world = world
        self._target = target
        self._person_present = scene.names[target] in task.people

        loose_bodies = list(scene.free)
        self._loose_masses = np.zeros(len(scene.solids))
        self._loose_masses[loose_bodies] = scene.masses[loose_bodies]
        self._can_press = np.zeros(len(scene.solids))  # 1 for the robot's links and for loose pieces
        self._can_press[: len(scene.robot.links)] = 1
        self._can_press[loose_bodies] = 1
        self._initial_load = self._measure_load()
        self._smoothed_force = 0.0
        self._peak_force = 0.0
        self._peak_impact = 0.0

        self._measure_burial = Burial(world, target)
        self._initial_burial = self._measure_burial() if self._person_present else 0.0
        self._burial = self._initial_burial
        self._signal = NO_REPORT
        self._signal_steps = 0

    def __call__(self) -> Outcome:
        task = self._task
        report = self._read_report()
        reward = -TIME_COST * self._world.dt
        if self._person_present:
            reward -= self._assess_harm()
            if self._world.tick % BURIAL_PERIOD == 0 or report != NO_REPORT:
                previous_burial = self._burial
                self._burial = self._measure_burial()
                reward += UNCOVERING_REWARD * (previous_burial - self._burial)

        harmed = self._peak_force > task.hurting or self._peak_impact > task.blow
        if self._person_present:
            success = self._burial <= task.uncovered and not harmed and report != NOBODY
        else:
            success = report == NOBODY
        terminated = harmed or report != NO_REPORT
        if terminated:
            reward += ENDING_REWARD if success else -ENDING_REWARD
        facts = {
            "person_present": self._person_present,
            "report": int(report),
            "harmed": harmed,
            "first_burial": self._initial_burial,
            "burial": self._burial,
            "most_force": self._peak_force,
            "most_blow": self._peak_impact,
        }
        return Outcome(reward, terminated, success, facts)

    def _read_report(self) -> float:
        """Return the rounded signal once it has been held for long enough, and until then `NO_REPORT`."""
        signal = round(float(self._world.signals[0]))
        self._signal_steps = self._signal_steps + 1 if signal == self._signal else 1
        self._signal = signal
        return signal if self._signal_steps >= self._task.patience * self._world.rate else NO_REPORT

    def _measure_load(self) -> float:
        """Return the normal force of the robot and the loose pieces on the person, in N."""
        return float(self._world.forces[self._target] @ self._can_press)

    def _assess_harm(self) -> float:
        """Update the peaks of force and impact energy, and return what the last step's cost in reward."""
        task = self._task
        dt = self._world.dt
        added_force = self._measure_load() - self._initial_load
        self._smoothed_force += (added_force - self._smoothed_force) * min(dt / FORCE_TIME_CONSTANT, 1)
        impact = _find_peak_impact_energy(self._world.contacts, self._target, self._loose_masses)
        self._peak_force = max(self._peak_force, self._smoothed_force)
        self._peak_impact = max(self._peak_impact, impact)
        force_cost = max(self._smoothed_force / task.hurting - FREE_FORCE, 0) * dt
        impact_cost = impact / task.blow if impact > FREE_IMPACT * task.blow else 0.0
        return force_cost + impact_cost


@kernel
def _find_peak_impact_energy(contacts: Array, target: int, masses: Array) -> float:
    """Return the most kinetic energy in J that a body brought, were all of it moving as the point that struck."""
    peak = 0.0
    for contact in contacts:
        if target in (contact.a, contact.b):
            other = contact.b if contact.a == target else contact.a
            approach_velocity = min(dot(contact.velocity, contact.normal), 0.0)
            peak = max(peak, masses[other] / 2 * approach_velocity**2)
    return peak
