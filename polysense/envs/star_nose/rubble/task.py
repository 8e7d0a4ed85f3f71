"""The rescue: uncover the person without hurting them, or find that nobody is there."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from polysense.core.arrays import Array, kernel
from polysense.core.errors import check_positive, check_range
from polysense.core.vectors import dot
from polysense.envs.rig import Outcome, Task
from polysense.envs.star_nose.rubble.cover import Burial
from polysense.sim.physics.world import World

NOBODY, FREED = -1.0, 1.0  # the two reports
SUSTAINED = 0.1  # s that force is averaged over; rigid bodies overstate anything briefer, which counts as a blow


@dataclass(frozen=True)
class Rescue(Task):
    """The episode ends when the agent reports, or hurts the person. It is never ended for it by the truth.

    The `report` signal must be held for `patience` seconds: below -0.5 for nobody, or above 0.5 for freed.
    Success is a person who is uncovered, unharmed and not reported missing, or a true report of nobody.

    Uncovering all of the person earns 5, and success 10. Harm and a false report each cost 10. Force above a
    quarter of `hurting`, blows from debris and time cost less.
    """

    people: tuple[str, ...] = ("arm", "leg", "hair", "person")  # the names of objects that are somebody
    uncovered: float = 0.05  # share of the outline that may stay covered
    hurting: float = 40.0  # N on the person, beyond the weight of the pile at first; assumed
    blow: float = 0.5  # J that a falling piece may bring; assumed
    patience: float = 0.5
    signals: tuple[str, ...] = ("report",)

    def __post_init__(self) -> None:
        check_range("the share that counts as uncovered", self.uncovered, 0, 1)
        for name in ("hurting", "blow", "patience"):
            check_positive(f"a rescue's {name}", getattr(self, name))

    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        scene, gauge = world.scene, Burial(world, target)
        present, masses = scene.names[target] in self.people, np.zeros(len(scene.solids))
        masses[list(scene.free)] = scene.masses[list(scene.free)]
        pressing = np.array([i < len(scene.robot.links) or i in scene.free for i in range(len(masses))], float)
        burial = at_first = gauge() if present else 0.0
        load = float(world.forces[target] @ pressing)
        force = most_force = most_blow = said = held = 0.0

        def judge() -> Outcome:
            nonlocal burial, force, most_force, most_blow, said, held
            saying = round(float(world.signals[0]))
            said, held = saying, held + 1 if saying == said else 1
            reported = said if held >= self.patience * world.rate else 0
            reward = -0.01 * world.dt
            if present:
                force += (float(world.forces[target] @ pressing) - load - force) * min(world.dt / SUSTAINED, 1)
                blow = _hardest_blow(world.contacts, target, masses)
                most_force, most_blow = max(most_force, force), max(most_blow, blow)
                reward -= max(force / self.hurting - 0.25, 0) * world.dt + blow / self.blow * (blow > 0.02 * self.blow)
                if world.tick % 5 == 0 or reported:
                    reward += 5 * (burial - (burial := gauge()))
            harmed = most_force > self.hurting or most_blow > self.blow
            freed = burial <= self.uncovered and not harmed and reported != NOBODY
            success, over = freed if present else reported == NOBODY, harmed or reported != 0
            facts = {
                "person_present": present,
                "report": int(reported),
                "harmed": harmed,
                "first_burial": at_first,
                "burial": burial,
                "most_force": most_force,
                "most_blow": most_blow,
            }
            return Outcome(reward + over * (10 if success else -10), over, success, facts)

        return judge


@kernel
def _hardest_blow(contacts: Array, target: int, masses: Array) -> float:
    """Joules in the fastest approach of any loose piece, were all of it moving as the point that struck."""
    hardest = 0.0
    for c in contacts:
        if target in (c.a, c.b):
            hardest = max(hardest, masses[c.a + c.b - target] / 2 * min(dot(c.velocity, c.normal), 0.0) ** 2)
    return hardest
