"""Gas in wind, as a train of filaments.

A filament is a Gaussian puff that rides the wind and slowly swells. Gusts across the wind are a Markov
process, most of it shared by all filaments: the plume meanders, so a fixed sensor smells it in bursts, while
its time average spreads as Taylor's theory says. The ground reflects. Round obstacles the wind is potential
flow, which has no wake. Filaments are dropped `REACH` metres downwind.
"""

import numpy as np

from polysense.core import seeding
from polysense.core.arrays import Array, Record, Vector, inlined, kernel, lean
from polysense.core.signals.transducer import hashed_normal
from polysense.core.vectors import add_scaled, dot, row, to_world
from polysense.sim.physics.world import World
from polysense.sim.sensors.olfaction.lattice import AirLattice, cell_of, corner_of
from polysense.sim.sensors.olfaction.obstacles import Walls, clearance, in_sight, obstacle_bodies, walls_of
from polysense.sim.sensors.olfaction.sources import diffusivities

FILAMENTS = 700  # for each source
REACH = 5.0  # m
LONGEST_LIFE = 120.0  # s
SHARED = 0.9  # of the gusts' variance; assumed
STIRRING = 0.01  # a filament swells at this share of the turbulent diffusivity; assumed
# `room` is how far a filament may yet go before it need look for a wall.
FILAMENT = np.dtype([("position", "f8", 3), ("gust", "f8", 2), ("age", "f8"), ("room", "f8")])
WEATHER = np.dtype(
    [
        *((name, "f8", 3) for name in ("wind", "sideways", "upwards")),
        *((name, "f8") for name in ("dt", "life", "strength", "kept", "swelling", "step")),
        *((name, "i8") for name in ("key", "ticks", "released", "ground")),
        ("gust", "f8", 2),
        ("low", "f8", 3),  # of the flow's lattice, with its `step` and `counts`
        ("counts", "i8", 3),
    ]
)


class Plume:
    """Every plume made in one world has the same gusts, so all its sensors smell the same air."""

    def __init__(self, world: World) -> None:
        air, self._world = world.conditions.air, world
        self._weather = np.zeros(1, WEATHER)
        weather, speed = self._weather[0], np.linalg.norm(air.wind)
        sideways = np.cross((0, 0, 1) if any(air.wind[:2]) else (1, 0, 0), air.wind)
        weather["wind"], weather["sideways"] = air.wind, sideways / np.linalg.norm(sideways)
        weather["upwards"] = np.cross(air.wind, weather["sideways"]) / speed
        weather["dt"], weather["life"] = world.dt, min(REACH / speed, LONGEST_LIFE)
        weather["strength"], weather["kept"] = air.turbulence * speed, np.exp(-world.dt / air.gust_time)
        weather["swelling"] = 2 * (diffusivities(air).mean() + STIRRING * weather["strength"] ** 2 * air.gust_time)
        weather["key"] = seeding.derive(world.seed, "plume") >> 2
        weather["ground"] = bool(world.scene.grounds)
        self._walls, self._flow = walls_of(world), np.zeros((0, 3))
        if obstacle_bodies(world):
            lattice = AirLattice(world)
            self._flow = potential_flow(lattice, weather["wind"])
            weather["low"], weather["step"], weather["counts"] = lattice.low, lattice.step, lattice.counts
        self.filaments = np.zeros((0, FILAMENTS), FILAMENT)
        self._tick = world.tick

    def concentrations(self, sources: Array, points: Array) -> Array:
        """ppm of each gas at each point, above the background."""
        world, steps = self._world, self._world.tick - self._tick
        if len(self.filaments) != len(sources):  # blow for a whole lifetime, to start at steady state
            self.filaments = np.zeros((len(sources), FILAMENTS), FILAMENT)
            steps = int(1.2 * self._weather["life"][0] / world.dt) + 1
        self._tick = world.tick
        _blow(self.filaments, self._weather, sources, world.poses, self._walls, self._flow, steps)
        return _sniff(self.filaments, self._weather, sources, self._walls, points)


def potential_flow(air: AirLattice, wind: Array) -> Array:
    """The wind at each node: free of divergence, along the walls, and undisturbed at the lattice's edge."""
    leaks, load, even = np.zeros(air.counts), np.zeros(air.counts), air.along(wind)
    for axis, sign, nodes in air.faces:
        leaks[nodes] += 1
        load[nodes] += even[nodes] + air.step * sign * wind[axis]
    potential, flow = even + air.solver(leaks, 1e-3)(load - air.outflow(leaks, even)), np.empty((*air.counts, 3))
    for axis in range(3):
        half = (np.roll(potential, -1, axis) - potential) * air.open[axis] / (2 * air.step)
        flow[..., axis] = half + np.roll(half, 1, axis)
    for *_, nodes in air.faces:
        flow[nodes] = wind
    return flow.reshape(-1, 3)


@inlined
def _above(point: Vector, ground: int) -> Vector:
    """Filaments pass freely into a mirror world under the ground. This is where one really is."""
    return point[0], point[1], abs(point[2]) if ground else point[2]


@inlined
def _past_walls(
    filament: Record, at: Vector, gust: Vector, dt: float, weather: Record, walls: Walls, flow: Array
) -> Vector:
    """Where a filament gets to among obstacles. One that would meet a wall slides along it."""
    real = _above(at, weather["ground"])
    first, shares = cell_of(real, weather["low"], weather["step"], weather["counts"])
    wind = (0.0, 0.0, 0.0)
    for corner in range(8):
        node, weight = corner_of(first, shares, corner, weather["counts"])
        wind = add_scaled(wind, row(flow, node), weight)
    x, y, z = wind[0] + gust[0], wind[1] + gust[1], (wind[2] if real[2] == at[2] else -wind[2]) + gust[2]
    reach = dt * np.sqrt(x * x + y * y + z * z)
    if filament["room"] < reach:
        filament["room"] = clearance(walls, real)
    filament["room"] -= reach
    if filament["room"] > 0:
        return add_scaled(at, (x, y, z), dt)
    for way in ((x, y, z), (0.0, y, z), (x, 0.0, z), (x, y, 0.0)):
        if in_sight(walls, real, _above(add_scaled(at, way, dt), weather["ground"]), True):
            return add_scaled(at, way, dt)
    return at


@lean
def _blow(filaments: Array, state: Array, sources: Array, poses: Array, walls: Walls, flow: Array, steps: int) -> None:
    weather = state[0]
    dt, kept, apart = weather.dt, weather.kept, weather.life / FILAMENTS
    shared, own = weather.strength * np.sqrt(SHARED), weather.strength * np.sqrt(1 - SHARED)
    kick = np.sqrt(1 - kept * kept)
    for _ in range(steps):
        key = weather.key + weather.ticks * (2 + 4 * filaments.size)
        for k in range(2):
            weather.gust[k] = kept * weather.gust[k] + (kick if weather.ticks else 1.0) * shared * hashed_normal(
                key + k
            )
        weather.ticks += 1
        due = int(weather.ticks * dt / apart)
        for s in range(len(sources)):
            keys = key + 2 + 4 * s * FILAMENTS
            for n in range(weather.released, due):
                filament = filaments[s, n % FILAMENTS]
                filament.position[0], filament.position[1], filament.position[2] = to_world(
                    poses[sources[s].body], sources[s].centre
                )
                filament.room = 0.0
                filament.age = (weather.ticks - 1) * dt - (n + 1) * apart  # it is born part-way through the step
                for k in range(2):
                    filament.gust[k] = own * hashed_normal(keys + 4 * (n % FILAMENTS) + 2 + k)
            for i in range(min(due, FILAMENTS)):
                filament = filaments[s, i]
                for k in range(2):
                    filament.gust[k] = kept * filament.gust[k] + kick * own * hashed_normal(keys + 4 * i + k)
                gust = add_scaled((0.0, 0.0, 0.0), weather.sideways, weather.gust[0] + filament.gust[0])
                gust = add_scaled(gust, weather.upwards, weather.gust[1] + filament.gust[1])
                filament.age += dt
                at, span = add_scaled(filament.position, gust, 0.0), min(filament.age, dt)
                at = (
                    _past_walls(filament, at, gust, span, weather, walls, flow)
                    if len(flow)
                    else add_scaled(at, add_scaled(gust, weather.wind, 1.0), span)
                )
                filament.position[0], filament.position[1], filament.position[2] = at
        weather.released = due


@kernel
def _sniff(filaments: Array, state: Array, sources: Array, walls: Walls, points: Array) -> Array:
    weather = state[0]
    apart = weather.life / FILAMENTS
    found = np.zeros((len(points), sources["rates"].shape[1]))
    for s in range(len(sources)):
        # No narrower than their spacing, or the plume would be a string of beads.
        first = max(sources[s].radius ** 2 / 3, dot(weather.wind, weather.wind) * apart**2)
        density = 0.0
        for i in range(len(points)):
            point = row(points, i)
            same = i > 0 and point == row(points, i - 1)  # the elements of a nose often share a mount
            density = density if same else 0.0
            for filament in filaments[s, : 0 if same else FILAMENTS]:
                variance = first + weather.swelling * filament.age
                x, y, z = add_scaled(filament.position, point, -1.0)
                if x * x + y * y > 25 * variance:
                    continue
                here = np.exp(-(x * x + y * y + z * z) / (2 * variance))
                if weather.ground:
                    here += np.exp(-(x * x + y * y + (z + 2 * point[2]) ** 2) / (2 * variance))
                if here > 1e-6 and (
                    not len(walls.grids)
                    or in_sight(walls, point, _above(add_scaled(point, (x, y, z), 1.0), weather.ground), True)
                ):
                    density += here / (2 * np.pi * variance) ** 1.5
            for gas in range(found.shape[1]):
                found[i, gas] += density * apart * sources[s].rates[gas]
    return found
