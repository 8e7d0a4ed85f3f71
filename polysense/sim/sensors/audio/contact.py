"""Contact microphones: accelerometers that hear what travels through solids.

A microphone hears its own body's modes where it is fixed. Every other body reaches it by the best path of
joints and contacts, each of which passes a fixed share (assumed) at every pitch, with no delay. A force
also shakes its body as a whole, which is how tones below the first mode are heard.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from polysense.assets.geometry.modes import MODES
from polysense.assets.robot import Robot
from polysense.core.arrays import Array, inlined, kernel
from polysense.core.simd import WIDTH, lane_indices, load, store, to_float
from polysense.core.streams import StreamSpec
from polysense.core.vectors import rotate_inverse, to_local, vector
from polysense.sim.physics.world import World
from polysense.sim.sensors.audio.excitation import draw_forces, find_impacts, in_use
from polysense.sim.sensors.audio.motors import motors, whine
from polysense.sim.sensors.audio.vibration import Vibrations, ring, shape_at
from polysense.sim.sensors.mounts import Mount, resolve_mounts
from polysense.sim.sensors.sensor import Probe, Sensor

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
        mounts, scene = resolve_mounts(world.layout, self.mounts), world.scene
        bodies, count = len(scene.solids), len(mounts)
        ringing = [*mounts["body"], *range(len(scene.robot.links), bodies)]
        sounds, gears = Vibrations(world, self.rate or world.rate, ringing), motors(world)
        taps, rows = np.zeros((bodies, 2, count, MODES), np.float32), np.tile(np.arange(count), (bodies, 1))
        passed, parents = np.zeros((2, count, bodies)), world.nodes["parent"].copy()
        exciting = world.substep_poses, sounds.pulses, sounds.slopes, world.dt / world.substeps, sounds.dt, sounds.block
        routes = mounts, parents, passed, taps, rows
        fixed = sounds.ringing, exciting, routes, (gears, world.joints, float(self.motor_noise))
        return lambda: _hear(world.contacts, *fixed)


@kernel
def _hear(contacts: Array, ringing: Any, exciting: Any, routes: Any, whining: Any) -> Array:
    """One block, in one call: crossing into a kernel costs more than some of these do."""
    (bodies, _, _, pairs, slots, poses, matter, _), (paths, pulses, slopes, step, dt, n) = ringing, exciting
    (mounts, parents, passed, taps, rows), (gears, joints, level) = routes, whining
    find_impacts(contacts, paths, bodies, matter, pairs, slots, step, pulses)
    drives, forces = draw_forces(pairs, pulses, poses, matter, slopes, dt, n)
    out, block = np.zeros((len(mounts), forces.shape[1]), np.float32), np.empty((n, len(mounts)), np.float32)
    _route(mounts, parents, ringing, passed, taps, drives, forces, n, out)
    ring(ringing, drives, forces, dt, n, taps, rows, out)
    if level:
        whine(gears, joints, dt, n, level, passed[1], out)
    for k in range(len(mounts)):
        for j in range(n):
            block[j, k] = out[k, j]
    return block


@inlined
def _pass_on(a: int, b: int, share: float, shares: Array, by: Array) -> bool:
    near, far = (a, b) if shares[a] > shares[b] else (b, a)
    better = shares[near] * share > shares[far] * (1 + 1e-9)
    if better:
        shares[far], by[far] = shares[near] * share, near
    return better


@kernel
def _best_paths(source: int, parents: Array, pairs: Array, shares: Array) -> Array:
    """Fill in the share of each body's motion that reaches `source`. Gives the neighbour that it goes by."""
    shares[:] = 0.0
    shares[source] = 1.0
    by, count, changed = np.full(len(shares), source), len(shares), True
    while changed:
        changed = False
        for i in range(-count + 1, count):  # towards the root, then away from it
            if parents[abs(i)] >= 0:
                changed |= _pass_on(abs(i), parents[abs(i)], THROUGH_JOINT, shares, by)
        for pair in pairs[1 : in_use(pairs)]:
            changed |= _pass_on(pair.a, pair.b, THROUGH_CONTACT * pair.load / (pair.load + FIRM), shares, by)
    return by


@kernel
def _route(
    mounts: Array,
    parents: Array,
    ringing: Any,
    passed: Array,
    taps: Array,
    drives: Array,
    forces: Array,
    n: int,
    out: Array,
) -> None:
    """Set the taps for this block, and add the shaking of bodies as a whole to `out`."""
    bodies, nodes, shapes, pairs, slots, poses = ringing[:6]
    for k in range(len(mounts)):
        home = mounts[k].body
        for number in range(len(bodies)):
            passed[0, k, number] = passed[1, k, number]
        by = _best_paths(home, parents, pairs, passed[1, k])
        for number in range(len(bodies)):
            body = bodies[number]
            if body.nodes[0] == body.nodes[1]:
                continue
            tap, pose, pair = taps[number, 1, k], poses[number], pairs[slots[number, by[number]]]
            for m in range(MODES):
                taps[number, 0, k, m], tap[m] = tap[m], 0.0
            if number == home:
                shape_at(body, nodes, shapes, vector(mounts[k].position), vector(mounts[k].direction), tap)
            elif pair.load > 0 and passed[1, k, number] > 0:
                shape_at(body, nodes, shapes, to_local(pose, pair.position), rotate_inverse(pose, pair.normal), tap)
                # A light body cannot shake a heavy one as hard as it shakes itself.
                tap *= np.float32(passed[1, k, number] * min(1.0, body.mass / bodies[home].mass))
        for i in range(len(drives)):
            a, b, own = drives[i].a, drives[i].b, bodies[home].lightness
            over_a, over_b = min(bodies[a].lightness, own), min(bodies[b].lightness, own)
            first = max(passed[0, k, a] * over_a, passed[0, k, b] * over_b)
            growth = (max(passed[1, k, a] * over_a, passed[1, k, b] * over_b) - first) / n
            force, into = forces[i], out[k]
            for j in range(0, n, WIDTH):
                store(into, j, load(into, j) + (first + growth * to_float(lane_indices() + (j + 1))) * load(force, j))
