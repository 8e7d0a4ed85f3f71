"""Microphones in the air, in a free field: no echo, no shadow, and no direction to a source.

A mode of a body of area A and radius a radiates p = rho c v sqrt(efficiency x A / 4 pi) / r, where v is its
RMS speed and the efficiency is (ka)^4 / (1 + (ka)^4). A body that is jolted as a whole clicks, as a dipole.
Sound arrives r / c late, so a moving source is Doppler shifted. The room adds steady noise.
"""

from dataclasses import dataclass, field

import numpy as np

from polysense.assets.geometry.modes import MODES
from polysense.assets.robot import Robot
from polysense.core.arrays import Array, kernel
from polysense.core.errors import check_range
from polysense.core.signals.transducer import hashed_normal
from polysense.core.simd import pad_to_width
from polysense.core.streams import StreamSpec
from polysense.core.vectors import add_scaled, dot, to_world
from polysense.sim.physics.world import World
from polysense.sim.sensors.audio.motors import motors, whine
from polysense.sim.sensors.audio.vibration import Vibrations, ring
from polysense.sim.sensors.mounts import Mount, resolve_mounts
from polysense.sim.sensors.sensor import Probe, Sensor

AIR_DENSITY = 1.2  # kg/m³
FARTHEST = 30.0  # m: sound from farther away is no later than from here
ROOM_CORNER = 500.0  # Hz above which the room's noise falls off; assumed


def speed_of_sound(celsius: float) -> float:
    return 331.3 * (1 + celsius / 273.15) ** 0.5


@dataclass(frozen=True)
class AirMicrophones(Sensor):
    """One channel for each mount: sound pressure in Pa. With an `echo`, the room rings on: its response is noise that
    falls by a factor of e in that many seconds, and carries `echo_level` times the direct sound's energy."""

    mounts: tuple[Mount, ...]
    motor_noise: float = 0.002  # Pa at one metre from a motor at top speed
    full_scale: float = 20.0
    echo: float = 0.0
    echo_level: float = 0.5
    rate: float | None = field(default=44_100.0, kw_only=True)

    def __post_init__(self) -> None:
        check_range("an echo's time", self.echo, 0, 1)
        check_range("an echo's level", self.echo_level, 0)

    def _echoed(self, probe: Probe, rate: float, block: int, rng: np.random.Generator) -> Probe:
        from scipy.signal import fftconvolve

        times = np.arange(1 + round(7 * self.echo * rate))[:, None] / rate  # until it is 60 dB down
        response = rng.standard_normal((len(times), len(self.mounts))) * np.exp(-times / self.echo)
        response *= np.sqrt(self.echo_level / (response**2).sum(0))
        ringing = np.zeros((len(times) + 2 * block, len(self.mounts)), np.float32)

        def heard() -> Array:
            direct = probe()
            ringing[:-block], ringing[-block:] = ringing[block:], 0
            ringing[: len(times) + block - 1] += fftconvolve(direct, response, axes=0)
            return direct + ringing[:block]

        return heard

    def spec(self, name: str, robot: Robot, rate: float) -> StreamSpec:
        top, names = self.full_scale, tuple(mount.on for mount in self.mounts)
        return StreamSpec(name, (len(names),), "float32", "Pa", rate, -top, top, "audio", names)

    def attach(self, world: World, rng: np.random.Generator) -> Probe:
        scene, mounts = world.scene, resolve_mounts(world.layout, self.mounts)
        count, links = len(scene.solids), len(scene.robot.links)
        sounds, gears = Vibrations(world, self.rate or world.rate, range(links, count)), motors(world)
        speed = speed_of_sound(world.conditions.air.temperature)
        taps, clicks = np.zeros((count, 2, 1, MODES), np.float32), np.zeros(count)
        for number, placement in enumerate(scene.placements, links):
            solid, body = placement.object, sounds.bodies[number]
            area = solid.shape.sheet.amount * solid.scale**2
            fourth = (body["frequencies"] / speed) ** 4 * (area / (4 * np.pi)) ** 2
            moves = np.sqrt((sounds.shapes[slice(*body["nodes"])] ** 2).sum(1).mean(0)) * body["weights"]
            spread = np.sqrt(fourth / (1 + fourth) * area / (4 * np.pi))
            taps[number] = AIR_DENSITY * speed * spread * moves / body["frequencies"]
            if not placement.fixed:
                clicks[number] = 1.5 * AIR_DENSITY * solid.inertial.amount / (4 * np.pi * speed * body["mass"])
        rows, own_motor = np.arange(count)[:, None], np.eye(links)
        kept = 2 ** int(np.ceil(np.log2(FARTHEST / speed / sounds.dt + sounds.block + 2)))
        history, ranges = np.zeros((count, kept), np.float32), np.full((len(mounts), count), np.nan)
        last_force, room, key = np.zeros(count), np.zeros(len(mounts)), int(rng.integers(2**61))

        def probe() -> Array:
            n, (drives, forces) = sounds.block, sounds.excite()
            at_a_metre, out = np.zeros((count, pad_to_width(n)), np.float32), np.zeros((n, len(mounts)), np.float32)
            ring(sounds.ringing, drives, forces, sounds.dt, n, taps, rows, at_a_metre)
            _click(drives, forces, clicks / sounds.dt, last_force, n, at_a_metre)
            whine(gears, world.joints, sounds.dt, n, float(self.motor_noise), own_motor, at_a_metre[:links])
            first = (world.tick - 1) * sounds.block
            _travel(at_a_metre, history, first, mounts, sounds.bodies, world.poses, ranges, speed * sounds.dt, out)
            level = 20e-6 * 10 ** (world.conditions.air.noise / 20)
            _hum(room, level, 2 * np.pi * ROOM_CORNER * sounds.dt, key + first * len(mounts), out)
            return out

        return self._echoed(probe, 1 / sounds.dt, sounds.block, rng) if self.echo else probe


@kernel
def _click(drives: Array, forces: Array, gains: Array, last: Array, n: int, out: Array) -> None:
    """Add each body's rate of change of force, times its gain."""
    for body in np.flatnonzero(gains):
        total = np.zeros(out.shape[1], np.float32)
        for i in range(len(drives)):
            if body in (drives[i].a, drives[i].b):
                total += forces[i]
        for j in range(n):
            out[body, j] += gains[body] * (total[j] - (total[j - 1] if j else last[body]))
        last[body] = total[n - 1]


@kernel
def _travel(
    sources: Array,
    history: Array,
    first: int,
    mounts: Array,
    bodies: Array,
    poses: Array,
    ranges: Array,
    pace: float,
    out: Array,
) -> None:
    """Carry each body's sound at one metre to each microphone. Sound goes `pace` metres a sample."""
    n, mask = len(out), history.shape[1] - 1
    for body in range(len(bodies)):
        past = history[body]
        for j in range(n):
            past[(first + j) & mask] = sources[body, j]
        for k in range(len(mounts)):
            ear = to_world(poses[mounts[k].body], mounts[k].position)
            apart = add_scaled(ear, to_world(poses[body], bodies[body].centre), -1.0)
            now = max(np.sqrt(dot(apart, apart)), bodies[body].radius, 0.01)
            before = now if np.isnan(ranges[k, body]) else ranges[k, body]
            ranges[k, body] = now
            for j in range(n):
                reach = before + (now - before) * (j + 1) / n
                place = first + j + mask + 1 - min(reach, FARTHEST) / pace
                early, late = past[int(place) & mask], past[(int(place) + 1) & mask]
                out[j, k] += (early + (place - int(place)) * (late - early)) / reach


@kernel
def _hum(state: Array, level: float, corner: float, counter: int, out: Array) -> None:
    kept = np.exp(-corner)
    for j in range(len(out)):
        for k in range(len(state)):
            state[k] = kept * state[k] + np.sqrt(1 - kept * kept) * hashed_normal(counter + j * len(state) + k)
            out[j, k] += level * state[k]
