"""Smell, beside diffusion theory, the Gaussian plume and Liu et al.'s recordings."""

from dataclasses import replace

import numpy as np

from polysense import Air, GasSensors, Mount, Object, Placement, World, pose
from polysense.assets.gases import GASES
from polysense.assets.objects.star_nose.families import FAMILIES
from polysense.experiments.star_nose.recordings import SAME_EXPOSURE
from polysense.sim.sensors.olfaction.atmosphere import Atmosphere
from polysense.sim.sensors.sensor import SimulatedSource
from validation import recordings
from validation.bench import STAND, TABLE, ball, block, ideal, run, world_of
from validation.episodes import hand, play

ETHANOL, DIFFUSIVITY = GASES.index("ethanol"), 1.2e-5
RADIUS, FLUX = 0.01, 10.0  # the source: m, and µmol/(m² s)
RATE = FLUX * 4 * np.pi * RADIUS**2 * 0.02405  # ppm m³/s: a mole of gas fills 24.05 litres at 20 °C
NOSE = GasSensors((Mount("stand"),))


def source_among(
    *others: Placement, at: tuple[float, float, float] = (0, 0, 0), engine: str = "mujoco", seed: int = 0, **air
) -> World:
    """A small floating ball that gives off ethanol."""
    source = Placement(ball(RADIUS, odour={"ethanol": FLUX}), pose(at))
    return world_of(STAND, source, *others, engine=engine, gravity=0, seed=seed, air=Air(**air))


def ethanol(world: World, points: object) -> np.ndarray:
    return Atmosphere(world).concentrations(np.array(points, dtype=float))[:, ETHANOL]


def wall(extents: tuple[float, float, float], at: tuple[float, float, float]) -> Placement:
    return Placement(block(extents), pose(at), fixed=True)


def hut(sealed: bool) -> list[Placement]:
    """Thin walls and a roof round the origin, 0.4 m across. If not sealed, it is open towards -x."""
    sides = [wall((0.42, 0.01, 0.3), (0, y, 0.15)) for y in (-0.2, 0.2)]
    ends = [wall((0.01, 0.42, 0.3), (x, 0, 0.15)) for x in ((-0.2, 0.2) if sealed else (0.2,))]
    return [TABLE, *sides, *ends, wall((0.42, 0.42, 0.01), (0, 0, 0.3))]


def still_air(lattice: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Distances, simulated ppm and Q / (4 pi D r). Two far pebbles make the lattice solver take over."""
    pebbles = [wall((0.01, 0.01, 0.01), (side * 0.3,) * 3) for side in (-1, 1)] if lattice else []
    distances = np.geomspace(0.1 if lattice else 0.02, 1.0, 12)
    found = ethanol(source_among(*pebbles), np.outer(distances, (0.8, -0.6, 0)))
    return distances, found, RATE / (4 * np.pi * DIFFUSIVITY * distances)


def plume_profile(downwind: float, seconds: float = 6000.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Offsets across a 1 m/s wind, ppm over time at each, and the Gaussian plume with Taylor's spread."""
    speed, gust, lasting, height = 1.0, 0.2, 1.0, 0.5
    world = source_among(TABLE, at=(0, 0, height), wind=(speed, 0, 0), turbulence=gust / speed, gust_time=lasting)
    age = downwind / speed
    variance = 2 * (gust * lasting) ** 2 * (age / lasting - 1 + np.exp(-age / lasting))
    offsets = np.linspace(-1.5, 1.5, 7) * np.sqrt(variance)
    points, air, traces = np.array([(downwind, y, height) for y in offsets]), Atmosphere(world), []
    for _ in range(round(seconds * 10)):
        world._tick += 5  # nothing solid moves, so only the clock need run
        traces.append(air.concentrations(points)[:, ETHANOL])
    mirrored = 1 + np.exp(-((2 * height) ** 2) / (2 * variance))
    return (
        offsets,
        np.array(traces),
        RATE / (2 * np.pi * speed * variance) * np.exp(-(offsets**2) / (2 * variance)) * mirrored,
    )


def plume_flux(*obstacles: Placement) -> float:
    """The gas that the wind carries through a plane 3 m downwind, as a share of what is given off."""
    world = source_among(TABLE, *obstacles, at=(0, 0, 0.2), wind=(1.0, 0, 0), turbulence=0.1)
    step, air, total = 0.04, Atmosphere(world), []
    y, z = np.mgrid[-1.6:1.6:step, step / 2 : 1.6 : step]
    for _ in range(120):
        world._tick += 37
        total.append(
            air.concentrations(np.column_stack([np.full(y.size, 3.0), y.ravel(), z.ravel()]))[:, ETHANOL].sum()
        )
    return float(np.mean(total) * step**2 / RATE)


def diffusion_flux(*obstacles: Placement) -> float:
    """The gas that diffuses out through a dome round an open hut, as a share of what is given off."""
    world = source_among(*obstacles, at=(0, 0, 0.1))
    up, turn = np.meshgrid((np.arange(40) + 0.5) / 40, np.arange(80) * np.pi / 40)
    ways = np.stack([np.sqrt(1 - up**2) * np.cos(turn), np.sqrt(1 - up**2) * np.sin(turn), up], -1).reshape(-1, 3)
    inner, outer = 0.44, 0.5
    # Between concentric domes, the mean concentration falls as Q / (2 pi D r), whatever its pattern.
    means = ethanol(world, np.concatenate([inner * ways, outer * ways])).reshape(2, -1).mean(1)
    return float((means[0] - means[1]) * 2 * np.pi * DIFFUSIVITY / (1 / inner - 1 / outer) / RATE)


def mean_ethanol(world: World, points: object, samples: int = 100) -> np.ndarray:
    air, total = Atmosphere(world), 0.0
    for _ in range(samples):
        world._tick += 25
        total += air.concentrations(np.array(points, dtype=float))[:, ETHANOL]
    return total / samples


def steady_response(**air: object) -> np.ndarray:
    """The six ideal sensors' R/R0 in uniform air."""
    return ideal(NOSE, world_of(STAND, air=Air(**air)))()


def step_response(seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Times and R/R0 of the real sensors, with 50 ppm of ethanol from 5 s to 35 s."""
    world = world_of(STAND, seed=seed)
    source, clean, readings = (
        SimulatedSource(NOSE, NOSE.spec("smell", STAND, world.rate), world),
        world.conditions,
        [],
    )
    for seconds, air in ((5, Air()), (30, Air(background={"ethanol": 50})), (30, Air())):
        world.set_conditions(replace(clean, air=air))
        readings += run(world, seconds, (), lambda: source.read(world.time).value)
    return np.arange(1, 65 * world.rate + 1) / world.rate, np.concatenate(readings)


def held_over(thing: Object, seed: int, engine: str = "mujoco") -> tuple[World, np.ndarray]:
    """The world, and the steady -ln(R/R0), once the scripted hand holds an object."""
    env = hand(objects=[thing], streams=["touch", "joints", "smell"], engine=engine, noise=False)
    smelt = play(env, seed, 230)[0]["smell"][-1]
    return env.unwrapped.world, -np.log(smelt)


def simulated_responses(instances: int = 12, engine: str = "mujoco") -> np.ndarray:
    """(objects, instances, sensors), for instances that the fit did not see."""
    return np.array(
        [[held_over(family.make(i), i, engine)[1] for i in range(instances)] for family in FAMILIES.values()]
    )


def real_responses(trials: tuple[int, int]) -> np.ndarray:
    return np.array([[recordings.odour_response(name, trial) for trial in trials] for name in FAMILIES])


def trial_spread(responses: np.ndarray, trials: tuple[int, int]) -> float:
    """The pooled SD between trials, over the objects whose two real `trials` are separate exposures."""
    separate = [name not in SAME_EXPOSURE[trials] for name in FAMILIES]
    return float(np.sqrt(np.var(responses[separate], axis=1, ddof=1).mean()))


def rms(differences: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(differences**2)))
