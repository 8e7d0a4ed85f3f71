"""Contact microphones: accelerometers that hear what travels through solids.

A microphone hears its own body's modes where it is fixed. Every other body reaches it by the best path of
joints and contacts, each of which passes a fixed share (assumed) at every pitch, with no delay. A force
also shakes its body as a whole, which is how tones below the first mode are heard.
"""

from dataclasses import dataclass, field

import numpy as np

from polysense.arrays import Array, kernel
from polysense.assets.modes import MODES
from polysense.assets.robot import Robot
from polysense.sim.mounts import Mount, mounted
from polysense.sim.sensor import Probe, Sensor
from polysense.sim.sound.motors import motors, whine
from polysense.sim.sound.vibration import Vibrations, shape_at
from polysense.sim.vectors import to_local, unturn, vector
from polysense.sim.world import World
from polysense.streams import StreamSpec

THROUGH_JOINT = 0.7
THROUGH_CONTACT = 0.3  # under a firm load
FIRM = 0.5  # N at which a contact passes half of that


@dataclass(frozen=True)
class ContactMicrophones(Sensor):
    """One channel for each mount: its acceleration along the mount's direction, in m/s²."""

    mounts: tuple[Mount, ...]
    motor_noise: float = 0.015  # m/s² in a link whose motor is at top speed
    full_scale: float = 200.0
    rate: float | None = field(default=44_100.0, kw_only=True)

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        top, names = self.full_scale, tuple(mount.on for mount in self.mounts)
        return StreamSpec(name, (len(names),), "float32", "m/s²", rate, -top, top, "audio", names)

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        mounts, scene = mounted(world.scene, self.mounts), world.scene
        bodies, count = len(scene.solids), len(mounts)
        ringing = [*mounts["body"], *range(len(scene.robot.links), bodies)]
        sounds, gears = Vibrations(world, self.rate or world.rate, ringing), motors(world)
        taps, rows = np.zeros((bodies, 2, count, MODES), np.float32), np.tile(np.arange(count), (bodies, 1))
        passed, parents = np.zeros((2, count, bodies)), world.nodes["parent"].copy()
        fixed = (mounts, parents, sounds.bodies, sounds.nodes, sounds.shapes, sounds.pairs, world.poses, passed, taps)

        def probe() -> Array:
            out = np.zeros((count, sounds.block), np.float32)
            drives, forces = sounds.excite()
            _route(*fixed, drives, forces, out)
            sounds.ring(drives, forces, taps, rows, out)
            if self.motor_noise:
                whine(gears, world.joints, sounds.dt, self.motor_noise * passed[1], out)
            return np.ascontiguousarray(out.T)

        return probe


@kernel
def _best_paths(source: int, parents: Array, pairs: Array, shares: Array) -> Array:
    """Fill in the share of each body's motion that reaches `source`. Gives the neighbour that it goes by."""
    shares[:] = 0.0
    shares[source] = 1.0
    by, settled = np.full(len(shares), source), np.zeros(len(shares), np.bool_)
    while True:
        here, best = -1, 0.0
        for body in range(len(shares)):
            if not settled[body] and shares[body] > best:
                here, best = body, shares[body]
        if here < 0:
            return by
        settled[here] = True
        for other in range(len(shares)):
            load = pairs[min(here, other), max(here, other)].load
            jointed = parents[other] == here or parents[here] == other
            share = best * (THROUGH_JOINT if jointed else THROUGH_CONTACT * load / (load + FIRM))
            if share > shares[other]:
                shares[other], by[other] = share, here


@kernel
def _route(
    mounts: Array,
    parents: Array,
    bodies: Array,
    nodes: Array,
    shapes: Array,
    pairs: Array,
    poses: Array,
    passed: Array,
    taps: Array,
    drives: Array,
    forces: Array,
    out: Array,
) -> None:
    """Set the taps for this block, and add the shaking of bodies as a whole to `out`."""
    n = out.shape[1]
    for k in range(len(mounts)):
        home = mounts[k].body
        passed[0, k] = passed[1, k]
        by = _best_paths(home, parents, pairs, passed[1, k])
        for number in range(len(bodies)):
            body, tap = bodies[number], taps[number, 1, k]
            if body.nodes[0] == body.nodes[1]:
                continue
            for m in range(MODES):
                taps[number, 0, k, m], tap[m] = tap[m], 0.0
            pose, pair = poses[number], pairs[min(number, by[number]), max(number, by[number])]
            if number == home:
                shape_at(body, nodes, shapes, vector(mounts[k].position), vector(mounts[k].direction), tap)
            elif pair.load > 0:
                shape_at(body, nodes, shapes, to_local(pose, pair.position), unturn(pose, pair.normal), tap)
                # A light body cannot shake a heavy one as hard as it shakes itself.
                tap *= np.float32(passed[1, k, number] * min(1.0, body.mass / bodies[home].mass))
        for i in range(len(drives)):
            a, b = drives[i].a, drives[i].b
            over_a, over_b = (
                min(bodies[a].lightness, bodies[home].lightness),
                min(bodies[b].lightness, bodies[home].lightness),
            )
            first = np.float32(max(passed[0, k, a] * over_a, passed[0, k, b] * over_b))
            growth = np.float32((max(passed[1, k, a] * over_a, passed[1, k, b] * over_b) - first) / n)
            force, into = forces[i], out[k]
            for j in range(n):
                into[j] += (first + growth * np.float32(j + 1)) * force[j]
