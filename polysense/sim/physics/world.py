"""One physical state on one clock. Every sense reads this, and nothing else."""

import numpy as np

from polysense.core.arrays import Array, kernel, lean
from polysense.core.errors import PolysenseError
from polysense.core.streams import Actuator
from polysense.sim.conditions import Coating, Conditions
from polysense.sim.physics.engine import CONTACT, VELOCITY
from polysense.sim.physics.engines import engine_class
from polysense.sim.physics.kinematics import place_bodies, tree, velocity_at
from polysense.sim.physics.scene import Scene

RUNAWAY = 99.0  # rad/s or m/s in a joint; PyBullet would hide anything worse by clamping it at 100
_AS_GIVEN = ("relaxation", "relaxation_time", "grain", "ridge_spacing", "alpha", "beta", "contact_modulus")
# What kernels need of each body's material, with any coating applied.
MATTER = np.dtype([(name, "f8") for name in (*_AS_GIVEN, "friction", "roughness", "ridge_height", "loss")])


class World(Actuator):
    """A scene in motion, for one episode. As an actuator, it moves one control period for each `send`.

    - `poses` (bodies, 4, 4): where each body is now. `paths` has the same for the start of each substep and,
      last, for now; `twists` (velocity, then spin) and `joints` have rows to match.
    - `efforts`: the mean torque or force of each joint's motor over the last period.
    - `contacts`: every point that pushed in the last period, as `CONTACT` records.
    - `forces[a, b]`: the mean normal force between two bodies over that period.
    - `signals`: what the agent last said to the task, beside its targets.
    - `relaxed[a, b]`, for a < b: the share of their stiffness that a held press has taken away.

    A robot's link and another body meet with the stiffness of the softer. Other pairs are rigid: an object
    lies on a broad face, which is far stiffer than the spot under a finger.
    """

    def __init__(
        self,
        scene: Scene,
        engine: str = "mujoco",
        rate: float = 50.0,
        substeps: int = 4,
        conditions: Conditions | None = None,
        seed: int = 0,
    ) -> None:
        self.scene, self.rate, self.substeps, self.seed = scene, rate, substeps, seed
        self.spec, self.dt, self.tick = scene.robot.actions, 1 / rate, 0
        self.engine = engine_class(engine)(scene, self.dt / substeps, substeps)
        self.joints, self._targets = self.engine.joints, self.engine.servos["target"]
        self.efforts = self.engine.servos["given"]
        self._arrivals: dict[int, list[tuple[int, Array]]] = {}
        for i, placement in enumerate(scene.placements):
            if arrival := placement.arrival:
                self._arrivals.setdefault(max(round(arrival.time * rate), 1), []).append((scene.body(i), arrival.pose))
        self.signals = np.zeros(0)
        self._covered = [scene.body(i) for i, each in enumerate(scene.placements) if each.exposed]
        self._driven = np.array(scene.robot.driven, int)
        bodies, links = len(scene.solids), len(scene.robot.links)
        self.nodes = tree(scene)
        self.paths = np.tile(np.eye(4), (substeps + 1, bodies, 1, 1))
        self.poses = self.paths[-1]
        self.twists = np.zeros((substeps + 1, bodies, 6))
        self.contacts = np.zeros(0, CONTACT)
        self.forces, self.relaxed = np.zeros((2, bodies, bodies))
        own = np.array([solid.stiffness if solid else np.inf for solid in scene.solids])
        self.engine.stiffness[:links, links:] = np.minimum.outer(own[:links], own[links:])
        self.matter = np.zeros(bodies, MATTER)
        self.conditions = conditions or Conditions()
        self._apply_coating()
        place_bodies(self.nodes, self.joints, self.engine.free, self.paths, self.twists)
        motion = self.nodes, self.joints, self.engine.free, self.paths, self.twists
        self._followed = *motion, self.forces, self.matter, own, self.dt, self.relaxed, self.engine.stiffness

    @property
    def time(self) -> float:
        return self.tick / self.rate

    def coating(self, body: int) -> Coating:
        return self.conditions.coating if body in self.scene.free or body in self._covered else Coating()

    def set_conditions(self, conditions: Conditions) -> None:
        """Change the air, light or coating, at any time."""
        self.conditions = conditions
        self._apply_coating()

    def send(self, targets: Array) -> None:
        engine = self.engine
        self._targets[self._driven] = targets
        for body, pose in self._arrivals.get(self.tick + 1, ()):
            engine.place(body, pose)
        self.contacts = engine.step()
        self.tick += 1
        if not _follow(self.contacts, *self._followed):
            raise PolysenseError(
                f"the simulation blew up at {self.time:g} s; a compliant servo may be too stiff for its link: "
                "lower its gain and damping, or raise its armature or the rig's substeps"
            )

    def settle(self, seconds: float = 0.2) -> None:
        """Let objects bed down before time zero, so that an episode does not open with their thump."""
        for _ in range(round(seconds * self.rate)):
            self.tick = -1  # so that nothing arrives
            self.send(self.scene.start[self._driven])
        self.tick = 0

    def close(self) -> None:
        self.engine.close()

    def _apply_coating(self) -> None:
        for body, solid in enumerate(self.scene.solids):
            if solid:
                material, coat = solid.material, self.coating(body)
                self.matter[body] = (
                    *(getattr(material, name) for name in _AS_GIVEN),
                    material.friction * coat.friction,
                    material.roughness * coat.relief,
                    material.ridge_height * coat.relief,
                    material.loss + coat.loss,
                )
        self.engine.set_friction(self.matter["friction"])


@kernel
def _follow(
    contacts: Array,
    nodes: Array,
    joints: Array,
    free: Array,
    paths: Array,
    twists: Array,
    forces: Array,
    matter: Array,
    own: Array,
    dt: float,
    relaxed: Array,
    stiffness: Array,
) -> bool:
    """Bring the world up to date with its engine. Gives whether the motion is believable."""
    place_bodies(nodes, joints, free, paths, twists)
    _sum_contacts(contacts, paths, twists, forces)
    _relax(forces, matter, own, dt, relaxed, stiffness)
    believable = np.isfinite(twists[-1].sum())
    for row in range(len(joints)):
        for speed in joints[row, VELOCITY]:
            believable &= abs(speed) < RUNAWAY
    return believable


@lean
def _sum_contacts(contacts: Array, paths: Array, twists: Array, forces: Array) -> None:
    forces[:] = 0.0
    for contact in contacts:
        s, a, b = contact.substep, contact.a, contact.b
        first = velocity_at(paths[s, a], twists[s, a], contact.position)
        second = velocity_at(paths[s, b], twists[s, b], contact.position)
        for k in range(3):
            contact.velocity[k] = first[k] - second[k]
        forces[a, b] += contact.force / (len(paths) - 1)
        forces[b, a] = forces[a, b]


@lean
def _relax(forces: Array, matter: Array, own: Array, dt: float, relaxed: Array, stiffness: Array) -> None:
    """The softer of a pair gives way while it is pressed, and recovers when it is let go."""
    for a in range(len(own)):
        for b in range(a + 1, len(own)):
            if np.isinf(stiffness[a, b]) or (forces[a, b] == 0 and relaxed[a, b] == 0):
                continue
            # Where the engine's limit has stiffened or softened a body, relaxation still shows in the print.
            soft = matter[a if matter[a].contact_modulus < matter[b].contact_modulus else b]
            goal = soft.relaxation if forces[a, b] > 0 else 0.0
            relaxed[a, b] += (goal - relaxed[a, b]) * -np.expm1(-dt / soft.relaxation_time)
            lost = relaxed[a, b] if own[b] < own[a] else 0.0
            stiffness[a, b] = min(own[a], own[b]) * (1 - lost)
