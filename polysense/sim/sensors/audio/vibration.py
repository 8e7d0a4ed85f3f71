"""Bodies ringing: each mode is a damped oscillator, q'' + 2 d q' + w² q = shape x force.

A mode's decay d is its material's, plus what each contact soaks up: a dashpot of the softer body's
impedance, sqrt(density x E*), over Hertz's contact area. Only the lowest modes are kept, so a large or soft
body has none at high pitch. Contact does not shift the frequencies.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from polysense.assets.geometry.modes import MODES
from polysense.core.arrays import Array, Vector, inlined, kernel, lean
from polysense.core.simd import (
    WIDTH,
    lane_indices,
    load,
    minimum,
    pad_to_width,
    reduce_min,
    reduce_sum,
    store,
    to_float,
    where,
)
from polysense.core.transforms import transform_points
from polysense.core.vectors import row, to_local
from polysense.sim.physics.world import World
from polysense.sim.sensors.audio.excitation import (
    DRIVE,
    MOST_PULSES,
    PAIR,
    draw_forces,
    find_impacts,
    slope_table,
    slot_of,
)

AT_REST = 1e-11  # modal speed below which a body is no longer computed
FASTENING = 30.0  # N: the load that stands for glue or a screw; assumed
BODY = np.dtype(
    [
        *((name, "f8") for name in ("mass", "lightness", "turning", "radius", "impedance")),
        ("centre", "f8", 3),
        ("nodes", "i8", 2),  # its range; empty if it does not ring
        ("frequencies", "f8", MODES),
        ("turns", "f8", (2, MODES)),  # the cosine and sine of what each turns through in a sample
        ("weights", "f8", MODES),  # from unit mode shapes to this body's; zero above the Nyquist rate
    ]
)


class Vibrations:
    """The forces in a world at the audio rate, and the ringing of `ringing` bodies."""

    def __init__(self, world: World, rate: float, ringing: Iterable[int]) -> None:
        scene, links = world.scene, len(world.scene.robot.links)
        self.world, self.dt, self.block = world, 1 / rate, round(rate / world.rate)
        self.bodies = bodies = np.zeros(len(scene.solids), BODY)
        bodies["mass"] = scene.masses
        for link in range(links - 1, 0, -1):  # a link carries all that hangs from it
            bodies["mass"][world.nodes["parent"][link]] += bodies["mass"][link]
        bodies["lightness"] = 1 / bodies["mass"]
        for number, solid in enumerate(scene.solids):
            if solid:
                body, material = bodies[number], solid.material
                body["radius"] = max(solid.shape.extents.min(), 0.01 * solid.shape.extents.max()) * solid.scale / 2
                body["impedance"] = np.sqrt(material.density * material.contact_modulus)
                if number in scene.free:
                    body["centre"], body["turning"] = (
                        solid.inertial.centre,
                        3 / (np.trace(solid.inertial.gyration) * body["mass"]),
                    )
        nodes, shapes = [np.zeros((0, 3))], [np.zeros((0, 3, MODES), np.float32)]
        for number in sorted(set(ringing)):
            if solid := scene.solids[number]:
                # Pitch is the material's. A mass given by hand only makes the body harder or easier to shake.
                body, density = bodies[number], scene.masses[number] / solid.inertial.amount
                modes = solid.shape.modes(solid.material.poisson, solid.wall)
                kept = np.arange(pad_to_width(len(modes.nodes))) % len(modes.nodes)
                body["nodes"] = sum(map(len, nodes)) + np.array([0, len(kept)])
                body["frequencies"] = (
                    modes.frequencies * np.sqrt(solid.material.youngs / solid.material.density) / solid.scale
                )
                body["turns"] = np.cos(body["frequencies"] / rate), np.sin(body["frequencies"] / rate)
                body["weights"] = (body["frequencies"] < 0.95 * np.pi * rate) / np.sqrt(density * solid.scale**3)
                nodes.append(modes.nodes[kept] * solid.scale)
                shapes.append(modes.shapes[kept])
        self.nodes, self.shapes = np.ascontiguousarray(np.concatenate(nodes).T, np.float32), np.concatenate(shapes)
        self.pairs, self.slots = np.zeros(math.comb(len(bodies), 2) + 2, PAIR), np.zeros((len(bodies),) * 2, np.int32)
        self._states = np.zeros((len(bodies), 2, MODES), np.float32)  # the first row is each mode's speed
        self.pulses, self.slopes = np.zeros(MOST_PULSES, DRIVE), slope_table()
        for i, placement in enumerate(scene.placements):
            if (other := placement.fastened_to) is not None:
                ends = sorted((scene.body(i), scene.body(other)))
                pair, base = self.pairs[slot_of(self.pairs, self.slots, *ends)], scene.placements[other].pose
                # They meet at the first one's middle, pressed along the second's z.
                pair["position"], pair["normal"] = (
                    transform_points(placement.pose, placement.object.inertial.centre),
                    base[:3, 2],
                )
                bodies["lightness"][ends] = 1 / bodies["mass"][ends].sum()  # they shake as one
                pair["fastening"] = FASTENING

    def excite(self) -> tuple[Array, Array]:
        """The drives and forces of the control period that has just passed."""
        world = self.world
        step = world.dt / world.substeps
        find_impacts(
            world.contacts, world.substep_poses, self.bodies, world.materials, self.pairs, self.slots, step, self.pulses
        )
        return draw_forces(self.pairs, self.pulses, world.poses, world.materials, self.slopes, self.dt, self.block)

    @property
    def ringing(self) -> tuple[Array, ...]:
        """What kernels need to ring the bodies."""
        return (
            self.bodies,
            self.nodes,
            self.shapes,
            self.pairs,
            self.slots,
            self.world.poses,
            self.world.materials,
            self._states,
        )


@lean
def nearest_node(body: Array, nodes: Array, point: Vector) -> int:
    """The node nearest a point in the body's frame. `nodes` has a row for each axis."""
    (x, y, z), count = point, nodes.shape[1]
    best, nearest = lane_indices(), to_float(lane_indices()) + np.inf
    for i in range(body["nodes"][0], body["nodes"][1], WIDTH):
        dx, dy, dz = load(nodes, i) - x, load(nodes, count + i) - y, load(nodes, 2 * count + i) - z
        apart = dx * dx + dy * dy + dz * dz
        best, nearest = where(apart < nearest, lane_indices() + i, best), minimum(apart, nearest)
    return int(reduce_min(where(nearest <= reduce_min(nearest), to_float(best), np.inf)))


@lean
def shape_at(body: Array, nodes: Array, shapes: Array, point: Vector, along: Vector, out: Array) -> None:
    """Each mode's displacement at a point and along a direction, both in the body's frame."""
    node, (x, y, z) = nearest_node(body, nodes, point), along
    for m in range(len(out)):
        out[m] = body["weights"][m] * (x * shapes[node, 0, m] + y * shapes[node, 1, m] + z * shapes[node, 2, m])


@kernel
def _poles(number: int, ringing: tuple[Array, ...], dt: float) -> Array:
    """(2, modes): the real and imaginary parts of what each sample multiplies a mode by, less one."""
    bodies, nodes, shapes, pairs, slots, poses, matter, _ = ringing
    body, own, poles = bodies[number], matter[number], np.empty((2, MODES), np.float32)
    decays = (own.alpha + own.loss * body.frequencies + own.beta * body.frequencies**2) / 2
    for other in range(len(bodies)):
        pair = pairs[slots[number, other]]
        if pair.load > 0:
            radius = 1 / (1 / body.radius + 1 / bodies[other].radius)
            modulus = 1 / (1 / own.contact_modulus + 1 / matter[other].contact_modulus)
            area = np.pi * (0.75 * pair.load * radius / modulus) ** (2 / 3)
            dashpot = area * min(body.impedance, bodies[other].impedance)
            node = nearest_node(body, nodes, to_local(poses[number], pair.position))
            for m in range(MODES):
                moves = shapes[node, 0, m] ** 2 + shapes[node, 1, m] ** 2 + shapes[node, 2, m] ** 2
                decays[m] += 0.5 * dashpot * moves * body.weights[m] ** 2
    for m in range(MODES):
        left = np.exp(-decays[m] * dt)
        poles[0, m], poles[1, m] = left * body.turns[0, m] - 1, left * body.turns[1, m]
    return poles


@kernel
def ring(
    ringing: tuple[Array, ...], drives: Array, forces: Array, dt: float, n: int, taps: Array, rows: Array, out: Array
) -> None:
    """Advance `n` samples. Add to `out[rows[body, tap]]` the modal accelerations, weighted by `taps[body, :, tap]`,
    whose two rows hold for the block's start and its end."""
    (bodies, nodes, shapes), states = ringing[:3], ringing[7]
    pushes, mine = np.empty((len(drives), 2, MODES), np.float32), np.empty(len(drives), np.uint64)
    weights, heard = np.empty((taps.shape[2], 2, MODES), np.float32), np.empty(taps.shape[2], np.uint64)
    for number, body in enumerate(bodies):
        if body.nodes[0] == body.nodes[1]:
            continue
        count = listening = 0
        for i, drive in enumerate(drives):
            if number in (drive.a, drive.b):
                side = 0 if drive.a == number else 1
                for end, spot in enumerate((drive.last_spots[side], drive.spots[side])):
                    shape_at(body, nodes, shapes, row(spot, 0), row(spot, 1), pushes[count, end])
                mine[count], count = i, count + 1
        if not count and np.abs(states[number]).max() < AT_REST:
            continue
        for tap in range(taps.shape[2]):
            if taps[number, :, tap].any():
                for end, m in np.ndindex(2, MODES):
                    weights[listening, end, m] = taps[number, end, tap, m]
                heard[listening], listening = rows[number, tap], listening + 1
        poles = _poles(number, ringing, dt)
        _oscillate(states[number], poles, n, dt, forces, mine[:count], pushes, out, heard[:listening], weights)


@inlined
def _slid(weights: Array, i: int, share: Any) -> tuple[Any, Any]:
    """The modes' weights, part of the way from their first row to their second, so that nothing clicks."""
    at = 2 * MODES * i
    low, high = load(weights, at), load(weights, at + WIDTH)
    return low + share * (load(weights, at + MODES) - low), high + share * (load(weights, at + MODES + WIDTH) - high)


@lean
def _oscillate(
    state: Array,
    poles: Array,
    n: int,
    dt: float,
    forces: Array,
    mine: Array,
    pushes: Array,
    out: Array,
    heard: Array,
    weights: Array,
) -> None:
    """z += (pole - 1) z + kick for each sample, where z = x + iy. The modes fill two sets of lanes."""
    x0, x1, y0, y1 = load(state, 0), load(state, WIDTH), load(state, MODES), load(state, MODES + WIDTH)
    shrink0, shrink1, turn0, turn1 = load(poles, 0), load(poles, WIDTH), load(poles, MODES), load(poles, MODES + WIDTH)
    step, rate, pace = np.float32(dt), np.float32(1 / dt), np.float32(1 / n)
    for j in range(n):
        share = np.float32(j + 1) * pace
        kick0 = kick1 = 0 * to_float(lane_indices()) + 1e-20  # which keeps dying modes out of the slow subnormal range
        for i in range(len(mine)):
            (low, high), impulse = _slid(pushes, i, share), forces[mine[i], np.uint64(j)] * step
            kick0, kick1 = kick0 + impulse * low, kick1 + impulse * high
        change0, change1 = kick0 + shrink0 * x0 - turn0 * y0, kick1 + shrink1 * x1 - turn1 * y1
        x0, y0 = x0 + change0, y0 + shrink0 * y0 + turn0 * x0
        x1, y1 = x1 + change1, y1 + shrink1 * y1 + turn1 * x1
        for i in range(len(heard)):
            low, high = _slid(weights, i, share)
            out[heard[i], np.uint64(j)] += rate * reduce_sum(low * change0 + high * change1)
    for i, part in enumerate((x0, x1, y0, y1)):
        store(state, i * WIDTH, part)
