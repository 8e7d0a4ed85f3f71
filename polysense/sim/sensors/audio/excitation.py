"""Forces at the audio rate, from contacts at the engine's.

An impact is a sudden rise in the speed at which two bodies close. It gives Hertz's pulse, which lasts
2.87 (m² / (R E*² v))^(1/5) and carries the momentum (1 + e) m v. Sliding tilts the normal force N by the
slope of the surfaces passing under it: N x slope x v / (v + SMOOTH_SPEED). Roughness gives noise and ridges
a tone. Rolling and stick-slip squeal are not modelled.
"""

from functools import cache
from typing import Any

import numpy as np

from polysense.core.arrays import Array, inlined, kernel, lean
from polysense.core.simd import WIDTH, floor, gather, lane_indices, load, maximum, store, to_float, to_int
from polysense.core.vectors import add_scaled, cross, dot, rotate_inverse, to_local, to_world

GENTLEST = 0.01  # m/s: slower closings are not impacts
ROCKING = 5 * 9.81  # m/s², which times a substep is the gentlest knock between bodies that touch
CREEP = 5e-4  # m/s: slower sliding is the engine's, not the world's
SMOOTH_SPEED = 0.1  # m/s; assumed
RESTITUTION = 0.5  # assumed
STEEPEST = 0.3  # asperities steeper than this flatten under load; assumed
PER_GRAIN = 512  # entries of the slope table
MOST_PULSES = 64

# Two bodies that have touched. An array of them fills from its second row, and `slots[a, b]` is their row; the
# first stands for all that never have. `fastening` is a load that never goes.
PAIR = np.dtype(
    [
        *((name, "i8") for name in ("a", "b")),
        *((name, "f8") for name in ("load", "speed", "closing", "last_load", "last_speed", "fastening")),
        *((name, "f8", 3) for name in ("position", "normal", "sliding")),
        *((name, "f8", 2) for name in ("travel", "ridges", "last_ridge_rate")),  # for each of the two
        ("spots", "f8", (2, 2, 3)),
    ]
)
# A force between two bodies, for one block. An impact's pulse is kept until `start + length` has passed.
# `spots` are where it acts, and which way, in each body's own frame; `last_spots` the same a block earlier.
DRIVE = np.dtype(
    [("a", "i8"), ("b", "i8"), ("spots", "f8", (2, 2, 3)), ("last_spots", "f8", (2, 2, 3))]
    + [(name, "f8") for name in ("start", "length", "impulse")]
)


@cache
def slope_table() -> Array:
    """A rough profile's slope, of unit RMS: equal power in each octave from one grain to 1/128 of one."""
    size = 2**18
    waves = np.fft.rfftfreq(size, 1 / PER_GRAIN)
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(len(waves)))
    slopes = np.fft.irfft(phases * ((waves >= 1) & (waves <= 128)) / np.sqrt(np.maximum(waves, 1)))
    return (slopes / slopes.std()).astype(np.float32)


@inlined
def _give(body: Array, pose: Array, contact: Array) -> float:
    """One over the mass that a blow meets."""
    lever = cross(add_scaled(contact["position"], to_world(pose, body["centre"]), -1.0), contact["normal"])
    return body["lightness"] + dot(lever, lever) * body["turning"]


@inlined
def _mark(poses: Array, a: int, b: int, position: Array, normal: Array, spots: Array) -> None:
    for side, body in enumerate((a, b)):
        point, way = to_local(poses[body], position), rotate_inverse(poses[body], normal)
        for k in range(3):
            spots[side, 0, k], spots[side, 1, k] = point[k], -way[k] if side else way[k]


@inlined
def _copy(spots: Array, into: Array) -> None:
    for side, row, k in np.ndindex(2, 2, 3):
        into[side, row, k] = spots[side, row, k]


@inlined
def in_use(pairs: Array) -> int:
    """Where the rows that are filled end."""
    end = 1
    while pairs[end].b:
        end += 1
    return end


@lean
def slot_of(pairs: Array, slots: Array, a: int, b: int) -> int:
    if not slots[a, b]:
        slots[a, b] = slots[b, a] = new = in_use(pairs)
        pairs[new].a, pairs[new].b = min(a, b), max(a, b)
    return slots[a, b]


@kernel
def find_impacts(
    contacts: Array, paths: Array, bodies: Array, matter: Array, pairs: Array, slots: Array, step: float, pulses: Array
) -> None:
    """Sum each pair's contacts over the block, and start a pulse for each impact. `step` is in seconds."""
    for c in contacts:
        slot_of(pairs, slots, c.a, c.b)
    pairs = pairs[: in_use(pairs)]
    for pair in pairs:
        if pair.load > 0 or pair.last_load > 0:
            pair.last_load, pair.last_speed, pair.load, pair.speed = pair.load, pair.speed, 0.0, 0.0
            pair.sliding[:] = 0.0
    substeps = len(paths) - 1
    closing = np.zeros((substeps, len(pairs)))
    fastest = np.empty(closing.shape, np.int32)
    for i, c in enumerate(contacts):
        slot = slots[c.a, c.b]
        pair, share = pairs[slot], c.force / substeps
        approach = -dot(c.velocity, c.normal)
        if approach > closing[c.substep, slot]:
            closing[c.substep, slot], fastest[c.substep, slot] = approach, i
        slide = add_scaled(c.velocity, c.normal, approach)
        pair.load += share
        share /= pair.load
        pair.speed += share * (max(np.sqrt(dot(slide, slide)) - CREEP, 0.0) - pair.speed)
        for k in range(3):
            pair.position[k] += share * (c.position[k] - pair.position[k])
            pair.normal[k] += share * (c.normal[k] - pair.normal[k])
            pair.sliding[k] += share * (slide[k] - pair.sliding[k])
    for i, c in enumerate(contacts):
        slot = slots[c.a, c.b]
        speed = closing[c.substep, slot]
        before = closing[c.substep - 1, slot] if c.substep else pairs[slot].closing
        # A finger that sinks steadily in is pressing, not striking: the speed has to jump.
        if speed - 2 * before < GENTLEST or fastest[c.substep, slot] != i:
            continue
        speed -= before
        # PyBullet renews one corner of a sliding face each substep, so the others keep dropping a hair's breadth.
        # Between bodies that already touch, a knock has to be more than that could make.
        if pairs[slot].last_load > 0 and speed < ROCKING * step:
            continue
        mass = 1 / (_give(bodies[c.a], paths[c.substep, c.a], c) + _give(bodies[c.b], paths[c.substep, c.b], c))
        radius = 1 / (1 / bodies[c.a].radius + 1 / bodies[c.b].radius)
        modulus = 1 / (1 / matter[c.a].contact_modulus + 1 / matter[c.b].contact_modulus)
        pulse = pulses[np.argmin(pulses["impulse"])]
        pulse.a, pulse.b = c.a, c.b
        _mark(paths[c.substep], c.a, c.b, c.position, c.normal, pulse.spots)
        _copy(pulse.spots, pulse.last_spots)
        pulse.start = c.substep * step + min(max(-c.depth / speed, 0.0), step)
        pulse.length = 2.87 * (mass * mass / (radius * modulus * modulus * speed)) ** 0.2
        pulse.impulse = (1 + RESTITUTION) * mass * speed
    for slot, pair in enumerate(pairs):
        pair.closing, pair.load = closing[-1, slot], pair.fastening or pair.load


@inlined
def wave(cycles: Any) -> Any:
    """Nearly a sine, with a third harmonic 29 dB down, at a small part of the cost."""
    x = cycles - floor(cycles + 0.5)
    return 8 * x * (1 - 2 * maximum(x, 0 - x))


@lean
def _rub(
    pair: Array, side: int, matter: Array, ridge_rate: float, slopes: Array, dt: float, n: int, out: Array
) -> None:
    """Add one surface's sliding force. Speed and load change smoothly from the last block's."""
    mask = len(slopes) - 1
    first = pair["last_load"] * pair["last_speed"] / (pair["last_speed"] + SMOOTH_SPEED)
    growth = (pair["load"] * pair["speed"] / (pair["speed"] + SMOOTH_SPEED) - first) / n
    slope = STEEPEST * np.tanh(2 * np.pi * matter["roughness"] / matter["grain"] / STEEPEST)
    start, pace = pair["travel"][side], dt * PER_GRAIN / matter["grain"]
    speed, gain = pace * pair["last_speed"], pace * (pair["speed"] - pair["last_speed"]) / (2 * n)
    for i in range(0, n, WIDTH):
        # Single precision is enough for the way from the first lane.
        place, ahead = start + 7919.0 * side + i * (speed + gain * i), to_float(lane_indices())
        beyond = place - np.floor(place) + ahead * (speed + gain * 2 * i + gain * ahead)
        cell = to_int(beyond) + (int(place) & mask)
        low, high = gather(slopes, cell & mask), gather(slopes, cell + 1 & mask)
        rough = low + (beyond - floor(beyond)) * (high - low)
        store(out, i, load(out, i) + (first + growth * (ahead + i)) * slope * rough)
    pair["travel"][side] = start + n * (speed + gain * n)
    if matter["ridge_height"] > 0:
        slope = STEEPEST * np.tanh(np.pi * matter["ridge_height"] / matter["ridge_spacing"] / STEEPEST)
        start, speed = pair["ridges"][side], dt * pair["last_ridge_rate"][side]
        gain = (dt * ridge_rate - speed) / (2 * n)
        for i in range(0, n, WIDTH):
            at = to_float(lane_indices() + i)
            store(out, i, load(out, i) + (first + growth * at) * slope * wave(start % 1 + at * (speed + gain * at)))
        pair["ridges"][side], pair["last_ridge_rate"][side] = start + n * (speed + gain * n), ridge_rate


@inlined
def _delivered(share: float) -> float:
    """How much of a pulse's momentum has passed after this share of its length. Its shape is sin²."""
    share = min(max(share, 0.0), 1.0)
    return share - np.sin(2 * np.pi * share) / (2 * np.pi)


@kernel
def draw_forces(
    pairs: Array, pulses: Array, poses: Array, matter: Array, slopes: Array, dt: float, n: int
) -> tuple[Array, Array]:
    """This block's `DRIVE`s, and the force of each, in newtons, at `n` samples `dt` apart and some padding."""
    count, pairs = 0, pairs[: in_use(pairs)]
    for pair in pairs:
        count += pair.speed > 0 or pair.last_speed > 0
    for pulse in pulses:
        count += pulse.impulse > 0
    drives, forces, count = np.zeros(count, DRIVE), np.zeros((count, n + -n % WIDTH), np.float32), 0
    for pair in pairs:
        if pair.speed > 0 or pair.last_speed > 0:
            for side, body in enumerate((pair.a, pair.b)):
                across = rotate_inverse(poses[body], pair.sliding)[0] / matter[body].ridge_spacing
                _rub(pair, side, matter[body], across, slopes, dt, n, forces[count])
            drive = drives[count]
            drive.a, drive.b = pair.a, pair.b
            _mark(poses, pair.a, pair.b, pair.position, pair.normal, drive.spots)
            _copy(pair.spots if pair.last_speed > 0 else drive.spots, drive.last_spots)
            _copy(drive.spots, pair.spots)
            count += 1
    for pulse in pulses:
        if pulse.impulse > 0:
            # Shared among the samples by area, so that the briefest pulse keeps its momentum.
            before = _delivered(-pulse.start / pulse.length)
            for i in range(max(int(pulse.start / dt), 0), min(int((pulse.start + pulse.length) / dt) + 1, n)):
                after = _delivered(((i + 1) * dt - pulse.start) / pulse.length)
                forces[count, i], before = pulse.impulse * (after - before) / dt, after
            drives[count] = pulse
            count += 1
            pulse.start -= n * dt
            if pulse.start + pulse.length <= 0:
                pulse.impulse = 0.0
    return drives, forces
