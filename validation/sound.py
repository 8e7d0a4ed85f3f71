"""Sound, beside beam and shell theory and recorded knocks."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from scipy import signal

import polysense
from polysense import Air, AirMicrophones, ContactMicrophones, Mount, Object, Placement, pose
from polysense.sim.sensors.audio.vibration import Vibrations
from validation.bench import STAND, TABLE, ball, block, gantry, ideal, made_of, ramp, run, world_of

RATE = 44_100
BAR = 0.3, 0.02, 0.006
TUBE = {"radius": 0.03, "thickness": 0.001}
BANDS = ((1000, 2000), (2000, 4000), (4000, 8000))
PELLET = 0.003  # m


def loaded(mesh: trimesh.Trimesh, material: object = "steel", **settings: object) -> Object:
    """A mesh by way of a file, as a user's would come."""
    with tempfile.TemporaryDirectory() as folder:
        mesh.export(path := Path(folder) / "struck.stl")
        return polysense.load_object(path, material, **settings)


def bar(scale: float = 1.0) -> Object:
    return loaded(trimesh.creation.box(BAR), size=scale * BAR[0])


def tube(both_sides: bool) -> Object:
    """A tube along y, drawn as one sheet or with its inner side too."""
    radius, thickness = TUBE.values()
    if both_sides:
        mesh = trimesh.creation.annulus(radius - thickness / 2, radius + thickness / 2, 0.1, sections=48)
    else:
        mesh = trimesh.creation.revolve([[radius, -0.05], [radius, 0.05]], sections=48)
    return loaded(mesh.apply_transform(pose(rpy=(np.pi / 2, 0, 0))), wall_thickness=thickness)


def pellet_at(thing: Object, along: float, speed: float, material: object = "steel", after: float = 0.05) -> Placement:
    """A small ball that will meet the top of `thing`, at the share `along` of its length."""
    length, _, height = thing.shape.extents * thing.scale
    start = pose(((along - 0.5) * length, 0, height / 2 + PELLET + speed * after))
    return Placement(ball(PELLET, material, density=7850.0), start, velocity=(0, 0, -speed))


def strike(
    thing: Object, engine: str, along: float = 0.97, speed: float = 0.2, pellet: object = "steel", ear: object = None
) -> np.ndarray:
    """A second of sound from a floating object that is hit once; by default from a microphone at its far end."""
    length, _, height = thing.shape.extents * thing.scale
    ear = ear or ContactMicrophones(
        (Mount(thing.name, ((-0.5 if along != 0.5 or length > 0.1 else 0) * length, 0, height / 2)),)
    )
    world = world_of(
        STAND, Placement(thing), pellet_at(thing, along, speed, pellet), engine=engine, gravity=0, air=Air(noise=-100)
    )
    return np.concatenate(run(world, 1.0, (), ideal(ear, world))[0]).squeeze()


def spectrum(sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.fft.rfftfreq(4 * len(sound), 1 / RATE), np.abs(np.fft.rfft(sound, 4 * len(sound)))


def pitches(sound: np.ndarray, count: int) -> np.ndarray:
    """The lowest resonances that are within 20 dB of the strongest."""
    hertz, sizes = spectrum(sound)
    return hertz[signal.find_peaks(sizes, prominence=0.1 * sizes.max())[0][:count]]


def brightness(sound: np.ndarray) -> float:
    """The centroid of the power spectrum, in Hz."""
    hertz, sizes = spectrum(sound)
    return float(hertz @ sizes**2 / (sizes**2).sum())


def level_at(sound: np.ndarray, pitch: float) -> float:
    hertz, sizes = spectrum(sound)
    return float(sizes[np.abs(hertz / pitch - 1) < 0.04].max())


def gripped_strike(engine: str, grip: float) -> np.ndarray:
    """A ceramic bar between two rubber balls that squeeze with `grip` newtons, hit once after 0.6 s."""
    thing, pad = (block((0.12, 0.02, 0.006), "ceramic"), replace(block((0.03, 0.03, 0.02), "rubber"), name="pad"))
    gap = 0.0 if grip else 0.005
    placed = (
        Placement(thing),
        pellet_at(thing, 0.95, 0.1, after=0.6),
        Placement(pad, pose((0, 0, -0.013 - gap)), fixed=True),
    )
    world = world_of(gantry(pad, 0.013 + gap), *placed, engine=engine, gravity=0)
    ear = ideal(ContactMicrophones((Mount("block", (-0.06, 0, 0)),), motor_noise=0), world)
    return np.concatenate(run(world, 1.2, ramp((0, 0), (0, -(grip + 9.81 * 0.3) / 400), 0.001), ear)[0])[
        round(0.58 * RATE) :, 0
    ]


def slide(engine: str, speed: float, **surface: float) -> tuple[np.ndarray, int]:
    """A second of a smooth ball sliding steadily over a board, and the number of impacts in it."""
    board = Placement(block((1.0, 0.1, 0.02), "wood", **surface), pose((0, 0, -0.01)), fixed=True)
    world = world_of(gantry(ball(0.009, "rubber", roughness=0.0), 0.009), board, engine=engine)
    ear, sounds = (ideal(ContactMicrophones((Mount("tool"),), motor_noise=0), world), Vibrations(world, RATE, ()))
    heard, impacts = run(world, 2.0, lambda t: (speed * t, -0.005 * min(t / 0.2, 1)), ear, lambda: impacts_in(sounds))
    return np.concatenate(heard[50:])[:, 0], int(impacts[50:].sum())


def pushed(engine: str, thing: Object, speed: float) -> int:
    """The impacts while an object is pushed steadily across the table for 15 cm."""
    placed = Placement(thing, polysense.resting_pose(thing, (0.16, 0)))
    world = world_of(gantry(block((0.02, 0.4, 0.006), "plastic"), 0.012), placed, TABLE, engine=engine)
    sounds = Vibrations(world, RATE, ())
    impacts = run(world, 0.45 / speed, lambda time: (speed * time, 0), lambda: impacts_in(sounds))[0]
    return int(impacts[len(impacts) * 2 // 3 :].sum())


def impacts_in(sounds: Vibrations) -> int:
    """How many pulses sound in the block that has just passed."""
    drives = sounds.excite()[0]
    return int((drives["impulse"] > 0).sum())


def resting(engine: str, thing: Object) -> np.ndarray:
    """The first second of sound in a table that an object lies on."""
    world = world_of(STAND, Placement(thing, polysense.resting_pose(thing)), TABLE, engine=engine)
    world.settle()
    return np.concatenate(run(world, 1.0, (), ideal(ContactMicrophones((Mount("table"),)), world))[0])[:, 0]


def at_distances(engine: str, distances: tuple[float, ...]) -> np.ndarray:
    ears = AirMicrophones(tuple(Mount("stand", (0, each, 0)) for each in distances))
    return strike(bar(), engine, ear=ears).T


def band_decays(sound: np.ndarray) -> np.ndarray:
    """Decay rates in 1/s in each of `BANDS`: from 5 ms after the strongest onset until 25 dB down, at most 0.15 s."""
    rates, onset = [], int(np.abs(sound).argmax())
    for band in BANDS:
        power = (
            signal.sosfilt(signal.butter(4, band, "band", fs=RATE, output="sos"), sound)[onset + 220 : onset + 6835]
            ** 2
        )
        levels = 10 * np.log10(power[: len(power) // 88 * 88].reshape(-1, 88).mean(1) + 1e-30)
        end = int(np.argmax(np.append(levels < levels[:3].max(initial=-300) - 25, True)))
        rates.append(-np.polyfit(np.arange(end) * 88 / RATE, levels[:end], 1)[0] / 8.686 if end >= 2 else np.nan)
    return np.array(rates)


def simulated_knocks(engine: str, material: str) -> list[np.ndarray]:
    """Plates of several sizes, heard through the air."""
    ear, plate = (AirMicrophones((Mount("stand", (0, 0.1, 0.3)),)), block((0.2, 0.13, 0.008), made_of(material)))
    return [strike(replace(plate, scale=scale), engine, 0.9, ear=ear) for scale in (0.8, 1.0, 1.25, 1.5)]


def median_decays(knocks: list[np.ndarray]) -> np.ndarray:
    return np.nanmedian([band_decays(knock) for knock in knocks], axis=0)
