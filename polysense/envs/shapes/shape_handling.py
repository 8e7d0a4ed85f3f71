"""ShapeHandling-v0: two hands turn one of the padded shapes of Miralles et al. (2022)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation
from typing_extensions import override

from polysense.assets.objects.shapes.printed_shapes import PAPER_SHAPES
from polysense.assets.objects.table import table
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Robot
from polysense.assets.robots.shapes.human_hands import HEIGHT, human_hands
from polysense.core.arrays import Array, lean
from polysense.core.signals.transducer import Transducer
from polysense.envs.rig import Outcome, Rig, Task
from polysense.sim.conditions import Conditions, Lighting
from polysense.sim.physics.scene import Cradle, Placement, Scene
from polysense.sim.physics.world import World
from polysense.sim.sensors.mounts import OBJECT
from polysense.sim.sensors.proprioception import Encoders, Gyroscope, Orientation
from polysense.sim.sensors.tactile.shapes.pads import Pads
from polysense.sim.sensors.vision import PIXEL_NOISE, Camera

CAMERA = Camera(
    (0, -0.35, HEIGHT), (0, 0, HEIGHT), width=299, height=299, fov=25, show_robot=False, transducer=PIXEL_NOISE
)
MIN_LINKS = 2  # that must touch the object for it to count as held
FALL_DEPTH = 0.15  # m below its start at which it has been dropped; assumed
DROP_REWARD = -10.0


@dataclass(frozen=True)
class KeepTurning(Task):
    """In-hand reorientation with no goal pose: each radian that the object turns earns 1, while two links touch it.

    Letting it fall costs 10 and ends the episode.

    Attributes:
        fastest: rad/s, the angular speed above which turning earns no more.
        share: The fraction of the episode for which two links must have touched it, for success.
    """

    fastest: float = 2.0
    share: float = 0.8

    @override
    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        link_count = len(world.scene.robot.links)
        dropped_height = world.poses[target, 2, 3] - FALL_DEPTH
        steps_held = 0

        def judge() -> Outcome:
            nonlocal steps_held
            touching_links, angular_speed = _measure_handling(world.forces, world.twists, link_count, target)
            held = touching_links >= MIN_LINKS
            steps_held += held
            if world.poses[target, 2, 3] < dropped_height:
                return Outcome(DROP_REWARD, terminated=True, success=False)
            reward = min(angular_speed, self.fastest) * world.dt if held else 0.0
            return Outcome(reward, terminated=False, success=steps_held >= self.share * world.tick)

        return judge


@lean
def _measure_handling(forces: Array, twists: Array, link_count: int, target: int) -> tuple[int, float]:
    """Return how many links touch the object, and its angular speed in rad/s."""
    touching_links = 0
    for link in range(link_count):
        touching_links += forces[link, target] > 0
    twist = twists[-1, target]
    return touching_links, np.sqrt(twist[3] ** 2 + twist[4] ** 2 + twist[5] ** 2)


def arrange_between_hands(robot: Robot, thing: Object, rng: np.random.Generator) -> Scene:
    """Put the object between the hands at a uniformly random orientation, in a cradle that stands for the palms.

    Args:
        robot: The two hands.
        thing: The object.
        rng: Draws the orientation.

    Returns:
        The episode's scene.
    """
    rotation = Rotation.from_quat(rng.standard_normal(4)).as_matrix()
    object_pose = np.eye(4)
    object_pose[:3, :3] = rotation
    object_pose[:3, 3] = (0, 0, HEIGHT) - rotation @ thing.inertial.centre
    return Scene(robot, (Placement(thing, object_pose, cradle=Cradle()), Placement(table(), fixed=True)))


@cache
def shape_handling() -> Rig:
    """Build the rig of `polysense/ShapeHandling-v0`.

    Description:
        Two human-like hands turn one of six printed shapes, which has 24 binary touch pads and a gyroscope, in front
        of a camera, as the person did in Miralles et al. (2022). Control runs at 40 Hz.

    Actions:
        (30,) in [-1, 1]: joint position targets over each joint's range. Each hand has a wrist that swings, tilts,
        rolls, reaches and shifts, and then two joints for each digit.

    Observations:
        - `pads`: (24,) uint8, 1 where a pad is touched.
        - `orientation`: (4,) a wxyz quaternion, integrated from the shape's gyroscope.
        - `camera`: (299, 299, 3) sRGB, without the hands.
        - `joints`: (30,) rad or m.
        - `gyro` (off by default): (3,) rad/s, the shape's angular velocity.
        - `mask` (off by default): (299, 299), body number + 1.

    Rewards:
        1 for each radian that the shape turns while two links touch it, up to 2 a second. -10 for dropping it.

    Start:
        The hands are open. The shape lies between them at a random orientation, in a soft cradle that bears its weight
        until it is pushed 5 cm away.

    End:
        It terminates, in failure, if the shape falls. It is truncated at 10 s, in success if two links touched the
        shape for 80% of the time.

    Arguments:
        Those of every polysense environment. `task={...}` sets the fields of `KeepTurning`, and
        `sensors={"camera": {"show_robot": True}}` shows the hands.

    Returns:
        The rig.
    """
    lighting = Lighting(
        intensity=0.6,
        ambient=0.4,
        azimuth=-2.0,
        elevation=0.7,
        colour=(1, 1, 1),
        background=(0.8, 0.8, 0.8),
        shadows=False,
    )
    return Rig(
        robot=human_hands(),
        sensors={
            "pads": Pads(),
            "orientation": Orientation(),
            "camera": CAMERA,
            "gyro": Gyroscope(OBJECT),
            "joints": Encoders(),
            "mask": replace(CAMERA, output="mask", transducer=Transducer()),
        },
        streams=("pads", "orientation", "camera", "joints"),
        task=KeepTurning(),
        objects=PAPER_SHAPES,
        arrange=arrange_between_hands,
        sizes=(0.04, 0.11),
        rate=40.0,
        conditions=Conditions(lighting=lighting),
        view=Camera((0.05, -0.5, HEIGHT + 0.25), (0, 0, HEIGHT), width=640, height=480, fov=32),
        agent="polysense.agents.shapes:Handler",
    )
