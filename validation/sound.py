"""Sound, beside beam and shell theory and recorded knocks."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from scipy import signal

import polysense
from polysense import Air, AirMicrophones, ContactMicrophones, Material, Mount, Object, Placement, Sensor, pose
from polysense.sim.sensors.audio.vibration import Vibrations
from validation.bench import GRAVITY, STAND, TABLE, TOOL_MASS, ball, block, gantry, ideal, made_of, ramp, run, world_of

RATE = 44_100  # Hz
BAR = (0.3, 0.02, 0.006)  # m: length, width and thickness
TUBE = {"radius": 0.03, "thickness": 0.001}  # m
PELLET = 0.003  # m, the radius of what strikes
BANDS = ((1000, 2000), (2000, 4000), (4000, 8000))  # Hz

# How a decay rate is fitted.
DECAY_START = 220  # samples after the onset: 5 ms
DECAY_END = 6835  # samples after the onset: 0.15 s later
DECAY_FRAME = 88  # samples: 2 ms
DECAY_RANGE = 25  # dB
DECIBELS_PER_NEPER = 8.686


def load_through_file(mesh: trimesh.Trimesh, material: str | Material = "steel", **settings: object) -> Object:
    """Make an object by way of a file, as a user's would come.

    Args:
        mesh: In m.
        material: A built-in material's name, or a material.
        **settings: For `load_object`.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "struck.stl"
        mesh.export(path)
        return polysense.load_object(path, material, **settings)


def bar(scale: float = 1.0) -> Object:
    """A steel bar along x.

    Args:
        scale: A factor on every side of `BAR`.
    """
    return load_through_file(trimesh.creation.box(BAR), size=scale * BAR[0])


def tube(both_sides: bool) -> Object:
    """A steel tube along y, 0.1 m long.

    Args:
        both_sides: Draw its inner surface too, and not just one sheet.
    """
    radius, thickness = TUBE.values()
    if both_sides:
        mesh = trimesh.creation.annulus(radius - thickness / 2, radius + thickness / 2, 0.1, sections=48)
    else:
        mesh = trimesh.creation.revolve([[radius, -0.05], [radius, 0.05]], sections=48)
    return load_through_file(mesh.apply_transform(pose(rpy=(np.pi / 2, 0, 0))), wall_thickness=thickness)


def aim_pellet(
    thing: Object, along: float, speed: float, material: str | Material = "steel", after: float = 0.05
) -> Placement:
    """A small ball that will hit the top of an object at the origin, where there is no gravity.

    Args:
        thing: The object.
        along: Where, as a share of its length.
        speed: In m/s.
        material: The ball's. Its density is always steel's.
        after: Seconds until the impact.
    """
    length, _, height = thing.shape.extents * thing.scale
    start = pose(((along - 0.5) * length, 0, height / 2 + PELLET + speed * after))
    return Placement(ball(PELLET, material, density=7850.0), start, velocity=(0, 0, -speed))


def strike(
    thing: Object,
    engine: str,
    along: float = 0.97,
    speed: float = 0.2,
    pellet: str | Material = "steel",
    ear: Sensor | None = None,
) -> np.ndarray:
    """Hit a floating object once.

    Args:
        thing: The object.
        engine: The physics engine's name.
        along: Where, as a share of its length.
        speed: The pellet's, in m/s.
        pellet: Its material.
        ear: Microphones. By default there is a contact microphone at the far end, or in the middle of a short object
            that is hit there.

    Returns:
        A second of sound: (samples,), or (samples, microphones) if there are several.
    """
    if ear is None:
        length, _, height = thing.shape.extents * thing.scale
        x = 0 if along == 0.5 and length <= 0.1 else -length / 2
        ear = ContactMicrophones((Mount(thing.name, (x, 0, height / 2)),))
    placed = (Placement(thing), aim_pellet(thing, along, speed, pellet))
    world = world_of(STAND, *placed, engine=engine, gravity=0, air=Air(noise=-100))
    (blocks,) = run(world, 1.0, (), ideal(ear, world))
    return np.concatenate(blocks).squeeze()


def spectrum(sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies in Hz and the magnitudes of a Fourier transform, zero-padded fourfold.

    Args:
        sound: (samples,) at `RATE`.
    """
    length = 4 * len(sound)
    return np.fft.rfftfreq(length, 1 / RATE), np.abs(np.fft.rfft(sound, length))


def find_natural_frequencies(sound: np.ndarray, count: int) -> np.ndarray:
    """The lowest natural frequencies, in Hz, whose peaks are within 20 dB of the strongest.

    Args:
        sound: (samples,) at `RATE`.
        count: How many, at most.
    """
    frequencies, magnitudes = spectrum(sound)
    peaks, _ = signal.find_peaks(magnitudes, prominence=0.1 * magnitudes.max())
    return frequencies[peaks[:count]]


def compute_spectral_centroid(sound: np.ndarray) -> float:
    """The centroid of the power spectrum, in Hz.

    Args:
        sound: (samples,) at `RATE`.
    """
    frequencies, magnitudes = spectrum(sound)
    power = magnitudes**2
    return float(frequencies @ power / power.sum())


def measure_level(sound: np.ndarray, frequency: float) -> float:
    """The spectrum's greatest magnitude within 4% of a frequency.

    Args:
        sound: (samples,) at `RATE`.
        frequency: In Hz.
    """
    frequencies, magnitudes = spectrum(sound)
    return float(magnitudes[np.abs(frequencies / frequency - 1) < 0.04].max())


def strike_gripped_bar(engine: str, grip: float) -> np.ndarray:
    """Hit a ceramic bar that is held between two rubber pads.

    Args:
        engine: The physics engine's name.
        grip: The pads' force, in N. At 0 they do not touch it.

    Returns:
        (samples,) m/s², from 20 ms before the impact.
    """
    thing = block((0.12, 0.02, 0.006), "ceramic")
    pad = replace(block((0.03, 0.03, 0.02), "rubber"), name="pad")
    offset = 0.013 + (0.0 if grip else 0.005)  # m from the bar's centre to each pad's
    gain = 400.0  # N/m
    placed = (
        Placement(thing),
        aim_pellet(thing, 0.95, 0.1, after=0.6),
        Placement(pad, pose((0, 0, -offset)), fixed=True),
    )
    world = world_of(gantry(pad, offset, gain), *placed, engine=engine, gravity=0)
    ear = ideal(ContactMicrophones((Mount("block", (-0.06, 0, 0)),), motor_noise=0), world)
    travel = (grip + GRAVITY * TOOL_MASS) / gain  # the gantry compensates a weight that is not there
    (blocks,) = run(world, 1.2, ramp((0, 0), (0, -travel), 0.001), ear)
    return np.concatenate(blocks)[round(0.58 * RATE) :, 0]


def slide(engine: str, speed: float, **surface: float) -> tuple[np.ndarray, int]:
    """Slide a smooth rubber ball over a wooden board.

    Args:
        engine: The physics engine's name.
        speed: In m/s.
        **surface: Fields of the board's material, such as `ridge_height`.

    Returns:
        (samples,) m/s² of one steady second, and the number of impacts in it.
    """
    board = Placement(block((1.0, 0.1, 0.02), "wood", **surface), pose((0, 0, -0.01)), fixed=True)
    world = world_of(gantry(ball(0.009, "rubber", roughness=0.0), 0.009), board, engine=engine)
    ear = ideal(ContactMicrophones((Mount("tool"),), motor_noise=0), world)
    vibrations = Vibrations(world, RATE, ())

    def targets(time: float) -> tuple[float, float]:
        return speed * time, -0.005 * min(time / 0.2, 1)

    blocks, impacts = run(world, 2.0, targets, ear, lambda: count_impacts(vibrations))
    steady = slice(len(blocks) // 2, None)
    return np.concatenate(blocks[steady])[:, 0], int(impacts[steady].sum())


def count_push_impacts(engine: str, thing: Object, speed: float) -> int:
    """Count the impacts while an object is pushed steadily across the table for 15 cm.

    Args:
        engine: The physics engine's name.
        thing: The object.
        speed: In m/s.
    """
    placed = Placement(thing, polysense.resting_pose(thing, (0.16, 0)))
    world = world_of(gantry(block((0.02, 0.4, 0.006), "plastic"), 0.012), placed, TABLE, engine=engine)
    vibrations = Vibrations(world, RATE, ())
    (impacts,) = run(world, 0.45 / speed, lambda time: (speed * time, 0), lambda: count_impacts(vibrations))
    return int(impacts[len(impacts) * 2 // 3 :].sum())


def count_impacts(vibrations: Vibrations) -> int:
    """Count the impacts in the control period that has just passed.

    Args:
        vibrations: Of the world. Call this once a step.
    """
    drives = vibrations.excite()[0]
    return int((drives["impulse"] > 0).sum())


def record_resting(engine: str, thing: Object) -> np.ndarray:
    """The first second of sound, as (samples,) m/s², in a table that an object lies on.

    Args:
        engine: The physics engine's name.
        thing: The object.
    """
    world = world_of(STAND, Placement(thing, polysense.resting_pose(thing)), TABLE, engine=engine)
    world.settle()
    (blocks,) = run(world, 1.0, (), ideal(ContactMicrophones((Mount("table"),)), world))
    return np.concatenate(blocks)[:, 0]


def record_at_distances(engine: str, distances: tuple[float, ...]) -> np.ndarray:
    """The struck bar through the air, as (distances, samples) Pa.

    Args:
        engine: The physics engine's name.
        distances: Of the microphones, in m.
    """
    microphones = AirMicrophones(tuple(Mount("stand", (0, distance, 0)) for distance in distances))
    return strike(bar(), engine, ear=microphones).T


def fit_decay_rates(sound: np.ndarray) -> np.ndarray:
    """Fit an impact's decay in each of `BANDS`: from 5 ms after its peak until 25 dB down, for at most 0.15 s.

    Args:
        sound: (samples,) at `RATE`.

    Returns:
        (bands,) decay rates of the amplitude, in 1/s. NaN marks a decay that is too short to fit.
    """
    onset = int(np.abs(sound).argmax())
    rates = []
    for band in BANDS:
        filtered = signal.sosfilt(signal.butter(4, band, "band", fs=RATE, output="sos"), sound)
        power = filtered[onset + DECAY_START : onset + DECAY_END] ** 2
        frames = power[: len(power) // DECAY_FRAME * DECAY_FRAME].reshape(-1, DECAY_FRAME)
        levels = 10 * np.log10(frames.mean(axis=1) + 1e-30)
        faded = levels < levels[:3].max(initial=-300) - DECAY_RANGE
        count = int(faded.argmax()) if faded.any() else len(levels)
        if count < 2:
            rates.append(np.nan)
            continue
        slope, _ = np.polyfit(np.arange(count) * DECAY_FRAME / RATE, levels[:count], 1)
        rates.append(-slope / DECIBELS_PER_NEPER)
    return np.array(rates)


def simulate_knocks(engine: str, material: str) -> list[np.ndarray]:
    """Strike plates of four sizes, and hear each through the air as (samples,) Pa.

    Args:
        engine: The physics engine's name.
        material: The plates'.
    """
    microphone = AirMicrophones((Mount("stand", (0, 0.1, 0.3)),))
    plate = block((0.2, 0.13, 0.008), made_of(material))
    return [strike(replace(plate, scale=scale), engine, 0.9, ear=microphone) for scale in (0.8, 1.0, 1.25, 1.5)]


def fit_median_decay_rates(knocks: list[np.ndarray]) -> np.ndarray:
    """The median of `fit_decay_rates`, as (bands,) 1/s.

    Args:
        knocks: Each is (samples,) at `RATE`.
    """
    return np.nanmedian([fit_decay_rates(knock) for knock in knocks], axis=0)
