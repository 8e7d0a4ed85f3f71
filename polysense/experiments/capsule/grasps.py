"""Episodes of the nine-finger hand: its tactile images, what it measures of an object, and how its grip does."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from polysense.agents.skin_grasper import SkinGrasper
from polysense.assets.objects.capsule.solids import SOLIDS
from polysense.core import seeding
from polysense.core.arrays import Array
from polysense.core.settings import replace_settings
from polysense.core.transforms import transform_points
from polysense.envs.capsule.skin_grasp import skin_grasp
from polysense.envs.env import RigEnv
from polysense.recognition.tactile_images import Prints

CLASSES = tuple(SOLIDS)
SNAPSHOT = "print"  # the stream of the skin at full resolution. Its name seeds its noise.
SNAPSHOT_TIME = 3.5  # s; the hand is then starting to lift
IMAGES_PER_GRASP = 8
CONTROL_RESOLUTION = 24  # of the skin that the agent steers by, which gives the same forces in far less time
CAMERA_RATE = 0.1  # Hz, so that the cameras look only once
MIN_FINGER_FORCE = 0.1  # N, below which a finger gives no image
GRIP_RANGE = (0.4, 2.5)  # N on each finger, from which an image's grip is drawn log-uniformly
FIXED_GRIPS = (0.4, 0.7, 1.0, 1.25, 1.5, 2.5)  # N on each finger


@cache
def _make_environment(split: str, engine: str, with_snapshot: bool) -> RigEnv:
    rig = skin_grasp()
    sensors: dict[str, Any] = {name: {"rate": CAMERA_RATE} for name in rig.sensors if name.startswith("camera")}
    streams = [name for name in rig.sensors if name != "gyro"]
    if with_snapshot:
        sensors[SNAPSHOT] = replace_settings(rig.sensors["skin"], {"rate": 1 / SNAPSHOT_TIME})
        streams.append(SNAPSHOT)
    sensors["skin"] = {"resolution": CONTROL_RESOLUTION}
    return RigEnv(rig, None, streams, engine, sensors=sensors, split=split)


def _crop_contacts(env: RigEnv, snapshot: Array, image_size: int) -> Array:
    """(fingers in contact, image_size, image_size) kPa, about each finger's centre of pressure."""
    reader = Prints(env.specs[SNAPSHOT])
    in_contact = snapshot[reader.forces(snapshot) > MIN_FINGER_FORCE]
    return np.reshape([reader.window(finger, image_size) for finger in in_contact], (-1, image_size, image_size))


def _grasp_once(env: RigEnv, label: str, rng: np.random.Generator, image_size: int) -> Array:
    """The tactile images of one grasp of a new instance, at a random force. There may be none."""
    observation, _ = env.reset(seed=int(rng.integers(2**62)), options={"object": label})
    agent = SkinGrasper(env, grip=float(np.exp(rng.uniform(*np.log(GRIP_RANGE)))))
    for _ in range(round(SNAPSHOT_TIME / env.dt)):
        observation, *_ = env.step(agent.act(observation))
    return _crop_contacts(env, observation[SNAPSHOT], image_size)


def collect_images(split: str, seed: int, numbers: range, image_size: int) -> tuple[Array, Array]:
    """Grasp the classes in turn, and keep `IMAGES_PER_GRASP` tactile images from each grasp.

    Args:
        split: The split that the object instances are drawn from.
        seed: Of the whole dataset.
        numbers: The grasps' numbers, each of which decides a class, an instance and a force.
        image_size: Pixels along an image's side.

    Returns:
        (images, image_size, image_size) kPa, and (images,) class names.
    """
    env = _make_environment(split, "mujoco", with_snapshot=True)
    images = []
    labels = []
    for number in numbers:
        rng = seeding.generator(seed, split, number)
        label = CLASSES[number % len(CLASSES)]
        contacts = np.zeros(0)
        while not len(contacts):
            contacts = _grasp_once(env, label, rng, image_size)
        images.append(np.resize(rng.permutation(contacts), (IMAGES_PER_GRASP, image_size, image_size)))
        labels.append(label)
    return np.concatenate(images).astype(np.float32), np.repeat(labels, IMAGES_PER_GRASP)


class Lift(NamedTuple):
    """One whole episode.

    Attributes:
        label: The object's class.
        info: The last step's `info`.
        true: Its `volume` in m³, `stiffness` in N/m, `weight` in kg and `density` in kg/m³.
        measured: The agent's estimates of the same, with NaN for what it did not measure.
        position_error: Metres between the centre of the visual hull and the true centre of mass.
        images: (fingers in contact, rows, columns) kPa, if they were asked for.
    """

    label: str
    info: dict[str, Any]
    true: dict[str, float]
    measured: dict[str, float]
    position_error: float
    images: Array


def lift_object(engine: str, grip: float | None, seed: int, number: int, image_size: int = 0) -> Lift:
    """Find, grasp and lift one test instance.

    Args:
        engine: The physics engine's name.
        grip: N on each finger. None lets the agent set it by feel.
        seed: Of the whole experiment.
        number: Decides the class and the instance.
        image_size: Pixels along the side of the tactile images to keep. 0 keeps none.

    Returns:
        What was measured, beside the truth.
    """
    env = _make_environment("test", engine, with_snapshot=image_size > 0)
    label = CLASSES[number % len(CLASSES)]
    observation, info = env.reset(seed=seeding.derive("lift", seed, number), options={"object": label})
    world = env.world
    assert world is not None
    target = env.object
    true_centre = transform_points(world.poses[world.scene.body(0)], target.inertial.centre)

    agent = SkinGrasper(env, grip=grip)
    images = np.zeros((0, image_size, image_size))
    while "is_success" not in info:
        observation, *_, info = env.step(agent.act(observation))
        if image_size and world.tick == round(SNAPSHOT_TIME / env.dt):
            images = _crop_contacts(env, observation[SNAPSHOT], image_size)

    findings = agent.findings
    assert findings.carving is not None
    volume = target.inertial.amount
    mass = target.kilograms
    true = {"volume": volume, "stiffness": target.stiffness, "weight": mass, "density": mass / volume}
    measured = {
        "volume": findings.carving.volume or np.nan,
        "stiffness": findings.stiffness or np.nan,
        "weight": findings.mass or np.nan,
        "density": findings.density or np.nan,
    }
    position_error = float(np.linalg.norm(findings.carving.centre - true_centre))
    return Lift(label, info, true, measured, position_error, images)


def lift_objects(engine: str, grip: float | None, seed: int, count: int, image_size: int = 0) -> list[Lift]:
    """Lift the first test instances, which are the same for every engine and grip.

    Args:
        engine: The physics engine's name.
        grip: N on each finger. None lets the agent set it by feel.
        seed: Of the whole experiment.
        count: How many.
        image_size: Pixels along the side of the tactile images to keep. 0 keeps none.

    Returns:
        Each episode.
    """
    return [lift_object(engine, grip, seed, number, image_size) for number in range(count)]
