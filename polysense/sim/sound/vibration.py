"""Bodies ringing: each mode is a damped oscillator, q'' + 2 d q' + w² q = shape x force.

A mode's decay d is its material's, plus what each contact soaks up: a dashpot of the softer body's
impedance, sqrt(density x E*), over Hertz's contact area. Only the lowest modes are kept, so a large or soft
body has none at high pitch. Contact does not shift the frequencies.
"""

from collections.abc import Iterable

import numpy as np

from polysense.arrays import Array, Vector, inlined, kernel, lean
from polysense.assets.modes import MODES
from polysense.geometry import moved
from polysense.sim.sound.excitation import DRIVE, MOST_PULSES, PAIR, draw_forces, find_impacts, slope_table
from polysense.sim.vectors import dot, plus, row, to_local
from polysense.sim.world import World

AT_REST = 1e-11  # modal speed below which a body is no longer computed
FASTENING = 30.0  # N: the load that stands for glue or a screw; assumed
BODY = np.dtype(
    [
        *((name, "f8") for name in ("mass", "lightness", "turning", "radius", "impedance")),
        ("centre", "f8", 3),
        ("nodes", "i8", 2),  # its range; empty if it does not ring
        ("frequencies", "f8", MODES),
        ("weights", "f8", MODES),  # from unit mode shapes to this body's; zero above the Nyquist rate
        ("state", "f4", (2, MODES)),  # real part: each mode's speed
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
                        solid.bulk.centre,
                        3 / (np.trace(solid.bulk.gyration) * body["mass"]),
                    )
        nodes, shapes = [np.zeros((0, 3))], [np.zeros((0, 3, MODES), np.float32)]
        for number in sorted(set(ringing)):
            if solid := scene.solids[number]:
                # Pitch is the material's. A mass given by hand only makes the body harder or easier to shake.
                body, density = bodies[number], scene.masses[number] / solid.bulk.amount
                modes = solid.shape.modes(solid.material.poisson, solid.wall)
                body["nodes"] = sum(map(len, nodes)) + np.array([0, len(modes.nodes)])
                body["frequencies"] = (
                    modes.frequencies * np.sqrt(solid.material.youngs / solid.material.density) / solid.scale
                )
                body["weights"] = (body["frequencies"] < 0.95 * np.pi * rate) / np.sqrt(density * solid.scale**3)
                nodes.append(modes.nodes * solid.scale)
                shapes.append(modes.shapes)
        self.nodes, self.shapes = np.concatenate(nodes), np.concatenate(shapes)
        self.pairs, self.pulses = np.zeros((len(bodies),) * 2, PAIR), np.zeros(MOST_PULSES, DRIVE)
        self._slopes, self._fastened = slope_table(), []
        for i, placement in enumerate(scene.placements):
            if (other := placement.fastened_to) is not None:
                ends = sorted((scene.body(i), scene.body(other)))
                pair, base = self.pairs[tuple(ends)], scene.placements[other].pose
                # They meet at the first one's middle, pressed along the second's z.
                pair["position"], pair["normal"] = moved(placement.pose, placement.object.bulk.centre), base[:3, 2]
                bodies["lightness"][ends] = 1 / bodies["mass"][ends].sum()  # they shake as one
                self._fastened.append(pair)

    def excite(self) -> tuple[Array, Array]:
        """The drives and forces of the control period that has just passed."""
        world = self.world
        find_impacts(
            world.contacts, world.paths, self.bodies, world.matter, self.pairs, world.dt / world.substeps, self.pulses
        )
        for pair in self._fastened:
            pair["load"] = FASTENING
        return draw_forces(self.pairs, self.pulses, world.poses, world.matter, self._slopes, self.dt, self.block)

    def ring(self, drives: Array, forces: Array, taps: Array, rows: Array, out: Array) -> None:
        """Advance one block. Add to `out[rows[body, tap]]` the modal accelerations, weighted by
        `taps[body, :, tap]`, whose two rows hold for the block's start and its end."""
        world = self.world
        _ring(
            self.bodies,
            self.nodes,
            self.shapes,
            self.pairs,
            world.poses,
            world.matter,
            drives,
            forces,
            self.dt,
            taps,
            rows,
            out,
        )


@lean
def nearest_node(body: Array, nodes: Array, point: Vector) -> int:
    """The node nearest a point in the body's frame."""
    best, least = 0, np.inf
    for i in range(body["nodes"][0], body["nodes"][1]):
        apart = plus(row(nodes, i), point, -1.0)
        if dot(apart, apart) < least:
            best, least = i, dot(apart, apart)
    return best


@inlined
def shape_at(body: Array, nodes: Array, shapes: Array, point: Vector, along: Vector, out: Array) -> None:
    """Each mode's displacement at a point and along a direction, both in the body's frame."""
    node, (x, y, z) = nearest_node(body, nodes, point), along
    for m in range(len(out)):
        out[m] = body["weights"][m] * (x * shapes[node, 0, m] + y * shapes[node, 1, m] + z * shapes[node, 2, m])


@kernel
def _decays(number: int, bodies: Array, nodes: Array, shapes: Array, pairs: Array, pose: Array, matter: Array) -> Array:
    body, own = bodies[number], matter[number]
    decays = (own.alpha + own.loss * body.frequencies + own.beta * body.frequencies**2) / 2
    for other in range(len(bodies)):
        pair = pairs[min(number, other), max(number, other)]
        if pair.load > 0:
            radius = 1 / (1 / body.radius + 1 / bodies[other].radius)
            modulus = 1 / (1 / own.contact_modulus + 1 / matter[other].contact_modulus)
            area = np.pi * (0.75 * pair.load * radius / modulus) ** (2 / 3)
            dashpot = area * min(body.impedance, bodies[other].impedance)
            node = nearest_node(body, nodes, to_local(pose, pair.position))
            for m in range(MODES):
                moves = shapes[node, 0, m] ** 2 + shapes[node, 1, m] ** 2 + shapes[node, 2, m] ** 2
                decays[m] += 0.5 * dashpot * moves * body.weights[m] ** 2
    return decays


@kernel
def _oscillate(state: Array, poles: Array, kicks: Array) -> None:
    """z += (pole - 1) z + kick for each sample. The kicks (samples, modes) become changes of speed."""
    real, imaginary = state[0].copy(), state[1].copy()
    shrink, turn = poles[0].copy(), poles[1].copy()
    floor = np.float32(1e-20)  # keeps dying modes out of the slow subnormal range
    for n in range(len(kicks)):
        for m in range(len(real)):
            x, y = real[m], imaginary[m]
            change = shrink[m] * x - turn[m] * y + kicks[n, m] + floor
            real[m], imaginary[m], kicks[n, m] = x + change, y + shrink[m] * y + turn[m] * x, change
    state[0], state[1] = real, imaginary


@kernel
def _ring(
    bodies: Array,
    nodes: Array,
    shapes: Array,
    pairs: Array,
    poses: Array,
    matter: Array,
    drives: Array,
    forces: Array,
    dt: float,
    taps: Array,
    rows: Array,
    out: Array,
) -> None:
    n = out.shape[1]
    for number in range(len(bodies)):
        body = bodies[number]
        if body.nodes[0] == body.nodes[1]:
            continue
        mine = [i for i in range(len(drives)) if number in (drives[i].a, drives[i].b)]
        if not mine and np.abs(body.state).max() < AT_REST:
            continue
        # Each force fades from where it acted to where it acts now, or a slide would click at every block.
        own = np.zeros((max(2 * len(mine), 1), n), np.float32)
        pushes = np.zeros((len(own), MODES), np.float32)
        for k, i in enumerate(mine):
            side = 0 if drives[i].a == number else 1
            before, now = drives[i].last_spots[side], drives[i].spots[side]
            shape_at(body, nodes, shapes, row(before, 0), row(before, 1), pushes[2 * k])
            shape_at(body, nodes, shapes, row(now, 0), row(now, 1), pushes[2 * k + 1])
            for j in range(n):
                kick, share = forces[i, j] * np.float32(dt), np.float32((j + 1) / n)
                own[2 * k, j], own[2 * k + 1, j] = kick - share * kick, share * kick
        changes, poles = own.T @ pushes, np.empty((2, MODES), np.float32)
        decays = _decays(number, bodies, nodes, shapes, pairs, poses[number], matter)
        for m in range(MODES):
            left, angle = np.exp(-decays[m] * dt), body.frequencies[m] * dt
            poles[0, m], poles[1, m] = left * np.cos(angle) - 1, left * np.sin(angle)
        _oscillate(body.state, poles, changes)
        for tap in range(taps.shape[2]):
            _listen(changes, taps[number, 0, tap], taps[number, 1, tap], dt, out[rows[number, tap]])


@lean
def _listen(changes: Array, first: Array, last: Array, dt: float, out: Array) -> None:
    """Add the modes' accelerations, with weights that slide from `first` to `last` so that nothing clicks."""
    for n in range(len(out)):
        share, total = np.float32((n + 1) / len(out)), np.float32(0)
        for m in range(len(first)):
            total += (first[m] + share * (last[m] - first[m])) * changes[n, m]
        out[n] += total / dt
