"""Touch, beside contact mechanics."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

import polysense
from polysense import MATERIALS, Object, Placement, Skin, flat_patch, pose
from polysense.assets import primitives
from polysense.assets.resting import resting_pose
from polysense.assets.robots.digits import tip_frame
from polysense.assets.robots.star_nose import sensing_hand
from polysense.envs.star_nose.touch_smell import touch_smell
from validation import theory
from validation.bench import TABLE, TOOL, ball, block, gantry, ideal, made_of, ramp, run, world_of
from validation.episodes import hand, play

SIDE, CELLS, GAIN = 0.03, 180, 400.0
PAD = block((SIDE, SIDE, 0.01), "rubber")
SKIN = Skin((flat_patch("tool", (SIDE, SIDE), (CELLS, CELLS), pose((0, 0, -0.005), (np.pi, 0, 0))),))
CELL_AREA = (SIDE / CELLS) ** 2
SPHERE = 0.02  # m


class Press(NamedTuple):
    forces: np.ndarray  # the engine's, at each step
    prints: np.ndarray  # kPa

    @property
    def radius(self) -> float:
        """Of the last print."""
        return float(np.sqrt((self.prints[-1] > 0).sum() * CELL_AREA / np.pi))


def under_pad(thing: Object, engine: str, gain: float = GAIN, turned: tuple[float, float, float] = (0, 0, 0)):
    """A world in which the flat pad just touches the top of a fixed object."""
    top = (thing.shape.vertices @ pose(rpy=turned)[2, :3]).max() * thing.scale
    return world_of(gantry(PAD, 0.005, gain), Placement(thing, pose((0, 0, -top), turned), fixed=True), engine=engine)


def press(
    thing: Object, engine: str, load: float, skin: Skin = SKIN, seconds: float = 1.0, gain: float = GAIN, **how
) -> Press:
    """Press the dense skin on an object with about `load` newtons, and hold that position."""
    world = under_pad(thing, engine, gain, **how)
    way = ramp((0, 0), (0, -load / gain - load / thing.stiffness), 0.2)
    forces, prints = run(world, seconds, way, lambda: world.forces[TOOL, -1], ideal(skin, world))
    return Press(forces, prints[:, 0])


def sphere_prints(engine: str, material: str, loads: np.ndarray, thickness: float = 0.002) -> np.ndarray:
    """Rows of force, simulated radius, exact radius, Hertz's radius, and the skin's indentation."""
    sphere, skin, rows = ball(SPHERE, material, relaxation=0.0, roughness=0.0), MATERIALS["silicone"], []
    elastic = thickness, skin.youngs, skin.poisson, sphere.material.contact_modulus
    for load in loads:
        found = press(sphere, engine, load, replace(SKIN, thickness=thickness))
        force = found.forces[-1]
        exact = theory.layer_radius(force, SPHERE, *elastic)
        hertz = theory.hertz_radius(force, SPHERE, 1 / (1 / skin.contact_modulus + 1 / elastic[-1]))
        rows.append((force, found.radius, exact, hertz, theory.layer_contact(exact, SPHERE, *elastic)[1]))
    return np.array(rows)


def held(engine: str, material: str) -> Press:
    """Four seconds at a fixed indentation."""
    return press(ball(SPHERE, material), engine, 2.0, seconds=4.0, gain=8000.0)


def features(engine: str) -> dict[str, np.ndarray]:
    """Prints of an edge, of ridges 3 mm apart, and of two spheres."""
    ridged = block((0.06, 0.06, 0.01), "plastic", ridge_height=5e-4, ridge_spacing=0.003)
    return {
        "edge": press(block((0.06, 0.02, 0.02)), engine, 2.0, turned=(np.pi / 4, 0, 0)).prints[-1],
        "ridges": press(ridged, engine, 4.0).prints[-1],
        "8 mm sphere": press(ball(0.008), engine, 2.0).prints[-1],
        "40 mm sphere": press(ball(0.04), engine, 2.0).prints[-1],
    }


def drag(engine: str, speed: float = 0.05) -> dict[str, np.ndarray]:
    """Press on a sphere, wait a second, then slide along x: newtons of pressure and shear, and the slip."""
    world = under_pad(ball(SPHERE, "wood"), engine)
    probes = [ideal(replace(SKIN, output=output), world) for output in ("pressure", "shear", "slip")]
    pressure, shear, slip = run(world, 1.24, lambda t: (speed * max(t - 1, 0), -0.005 * min(t / 0.2, 1)), *probes)
    newtons = 1000 * CELL_AREA
    return {"normal": pressure.sum((1, 2, 3)) * newtons, "shear": shear.sum((1, 2, 3)) * newtons, "slip": slip[:, 0]}


def slab_of(stiffness: float, seamed: bool = False) -> Object:
    """A springy slab. A seamed one is four hulls that meet under the finger."""
    material = made_of("foam", stiffness=stiffness, relaxation=0.0, density=500.0)
    if not seamed:
        return block((0.12, 0.12, 0.04), material)
    quarters = [primitives.slab((0.062, 0.062, 0.04)).at((x, y, 0)) for x in (-0.029, 0.029) for y in (-0.029, 0.029)]
    return Object("slab", primitives.assemble(quarters), material)


def finger_curve(engine: str, thing: Object, load: float = 2.5) -> tuple[np.ndarray, np.ndarray]:
    """Travel and sensed force as the hand's middle fingertip sinks into an object that lies on the table."""
    rig, digit = touch_smell(), sensing_hand.DIGITS[2]
    start = np.zeros(len(rig.robot.joints))
    start[2], start[8:10] = 0.3, (1.2, 0.1)
    link, skin = rig.robot.index("middle_tip"), rig.sensors["touch"]

    def tip(world: polysense.World) -> np.ndarray:
        return (world.poses[link] @ tip_frame(digit))[:3, 3]

    x, y, z = tip(polysense.World(polysense.Scene(rig.robot, (), start), engine))
    start[2] -= z - sensing_hand.FINGER_RADIUS - 0.04 - 0.001
    world = polysense.World(
        polysense.Scene(rig.robot, (Placement(thing, resting_pose(thing, (x, y))), TABLE), start), engine
    )
    end = start.copy()
    end[2] -= 0.001 + load / 600 + load / thing.stiffness
    heights, cells = run(world, 3.0, ramp(start, end, 3.0), lambda: tip(world)[2], ideal(skin, world))
    forces = 1000 * cells[:, 2] @ skin.patches[2].cell_areas
    return (heights[forces > 0][0] - heights)[forces > 0.3], forces[forces > 0.3]


def grasp_forces(engine: str, thing: Object, seed: int) -> np.ndarray:
    """Newtons on each loaded fingertip, from the ideal touch stream, over the last two seconds of a hold."""
    env = hand(objects=[thing], streams=["touch", "joints"], engine=engine, noise=False)
    areas = np.array([patch.cell_areas for patch in touch_smell().sensors["touch"].patches])
    steady = 1000 * (play(env, seed, 420)[0]["touch"][-100:] * areas).sum(2)
    return steady[:, steady.mean(0) > 0.3]


def steady_grasps(engine: str, thing: Object, seeds: range) -> list[np.ndarray]:
    """`grasp_forces` of the grasps that keep hold. A smooth ball sometimes squirts out."""
    grasps = (grasp_forces(engine, thing, seed) for seed in seeds)
    return [forces for forces in grasps if (forces[-1] > 0.3).sum() >= 2]


def ripple(forces: np.ndarray) -> float:
    """The worst finger's standard deviation over its mean. Any slow settling counts too."""
    return float((forces.std(0) / forces.mean(0)).max())


def grasped_shapes() -> dict[str, Object]:
    """Three primitives, and a concave mesh that has to be decomposed."""
    wood = MATERIALS["wood"]
    bend = [((0.06 * np.sin(t), 0.06 * np.cos(t) - 0.05, 0), 0.017) for t in np.linspace(-1.1, 1.1, 9)]
    crescent = primitives.union(
        [primitives.hull_mesh(primitives.limb(*bend[i : i + 2], rings=8).points) for i in range(8)]
    )
    return {
        "sphere": ball(0.025, wood),
        "box": block((0.06, 0.05, 0.04), wood),
        "cylinder": Object("cylinder", primitives.cylinder(0.03, 0.07), wood),
        "concave": Object("crescent", polysense.Shape([polysense.Surface(*crescent)]), wood),
    }
