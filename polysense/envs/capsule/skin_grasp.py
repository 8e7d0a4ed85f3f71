"""SkinGrasp-v0: the nine-finger hand of the capsule paper looks at an object, grasps it and lifts it.

The paper gives no dimension, so every number here is assumed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from typing_extensions import override

from polysense.assets.materials import MATERIALS, PRESS_RADIUS
from polysense.assets.objects.capsule.solids import SOLIDS
from polysense.assets.objects.table import table
from polysense.assets.resting import resting_pose
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Robot
from polysense.assets.robots.capsule import nine_fingers as hand
from polysense.assets.shape import Shape, Surface
from polysense.core.errors import check_positive
from polysense.core.signals.transducer import Transducer
from polysense.envs.rig import Outcome, Rig, Task
from polysense.sim.conditions import Conditions, Lighting
from polysense.sim.physics.scene import Placement, Scene
from polysense.sim.physics.world import World
from polysense.sim.sensors.proprioception import Encoders, ForceTorque, Gyroscope
from polysense.sim.sensors.sensor import Sensor
from polysense.sim.sensors.tactile.images import SkinImages, Strip
from polysense.sim.sensors.vision import PIXEL_NOISE, Camera

SCREEN_COLOUR = (0.36, 0.62, 0.45)  # of the table, a green screen against which objects are segmented
BACKDROP_COLOUR = (0.7 * SCREEN_COLOUR[0], 0.7 * SCREEN_COLOUR[1], 0.7 * SCREEN_COLOUR[2])
OBJECT_SCATTER = 0.03  # m each way from the middle
MAX_OBJECT_HEIGHT = 0.1  # m, above which an object is laid on its side
SIDE_CAMERAS = 5
SIDE_CAMERA_DISTANCE = 0.55  # m
SIDE_CAMERA_HEIGHT = 0.065  # m: about level with an object's top, where they see no false roof on it
FIRST_CAMERA_BEARING = 0.3  # rad
SKIN_MATERIAL = replace(MATERIALS["silicone"], youngs=2.5e5)
GRIP_COST = 0.01  # reward for each second and newton
CRUSHING_COST = 5.0


@dataclass(frozen=True)
class Lift(Task):
    """Have the object aloft at the end of the episode, and never crush it.

    A finger crushes it by pressing harder than its material's strength over a fingertip's area. Each second aloft
    earns 1, less 0.01 for each newton of grip. Crushing costs 5, and ends the episode.

    The last `info` has `crushed`; `grip`, the mean total normal force in N since the object was last raised; and
    `most_force`, the peak in N on any one link.

    Attributes:
        height: m above its start at which the object is aloft.
        hold: s for which it must have been aloft at the end, for success.
    """

    height: float = 0.04
    hold: float = 0.8

    def __post_init__(self) -> None:
        check_positive("a lift's height", self.height)
        check_positive("a lift's hold", self.hold)

    @override
    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        link_count = len(world.scene.robot.links)
        goal_height = world.poses.item(target, 2, 3) + self.height
        crushing_force = world.scene.placement(target).object.material.strength * np.pi * PRESS_RADIUS**2
        steps_aloft = 0
        mean_grip = 0.0
        peak_force = 0.0

        def judge() -> Outcome:
            nonlocal steps_aloft, mean_grip, peak_force
            forces = world.forces[target, :link_count].tolist()
            grip = sum(forces)
            peak_force = max(peak_force, *forces)
            crushed = bool(peak_force > crushing_force)
            aloft = world.poses.item(target, 2, 3) > goal_height
            steps_aloft = steps_aloft + 1 if aloft else 0
            mean_grip += (grip - mean_grip) / max(steps_aloft, 1)
            reward = aloft * (1 - GRIP_COST * grip) * world.dt - CRUSHING_COST * crushed
            success = not crushed and steps_aloft >= self.hold * world.rate
            facts = {"crushed": crushed, "grip": mean_grip, "most_force": peak_force}
            return Outcome(reward, terminated=crushed, success=success, facts=facts)

        return judge


@cache
def _make_screen_table() -> Object:
    """Build the usual table, but untextured and matt, in the screen's colour."""
    usual = table(1.6)
    top = usual.shape.look[0]
    shape = Shape([Surface(top.vertices, top.faces)], colliders=usual.shape.colliders)
    return replace(usual, shape=shape, material=replace(usual.material, colour=SCREEN_COLOUR, gloss=0.0))


def _arrange_on_screen(robot: Robot, thing: Object, rng: np.random.Generator) -> Scene:
    x, y = rng.uniform(-OBJECT_SCATTER, OBJECT_SCATTER, 2)
    resting = resting_pose(thing, (x, y), rng.uniform(-np.pi, np.pi), MAX_OBJECT_HEIGHT)
    return Scene(robot, (Placement(thing, resting), Placement(_make_screen_table(), fixed=True)))


def _make_cameras() -> list[Camera]:
    """Build the ring of side cameras, and then the one above."""
    make_camera = partial(Camera, width=400, height=300, fov=30.0, rate=2.0, transducer=PIXEL_NOISE)
    cameras = []
    for bearing in FIRST_CAMERA_BEARING + 2 * np.pi * np.arange(SIDE_CAMERAS) / SIDE_CAMERAS:
        x = float(SIDE_CAMERA_DISTANCE * np.cos(bearing))
        y = float(SIDE_CAMERA_DISTANCE * np.sin(bearing))
        cameras.append(make_camera((x, y, SIDE_CAMERA_HEIGHT), (0, 0, 0.1)))
    cameras.append(make_camera((0, 0, 0.7), (0, 0, 0), up=(0, 1, 0)))
    return cameras


@cache
def skin_grasp() -> Rig:
    """Build the rig of `polysense/SkinGrasp-v0`.

    Description:
        A ring of nine fingers, each covered in high-resolution tactile skin, hangs from a four-axis wrist among six
        calibrated cameras. It is to lift one of twelve soft or hard solids, of which the light ones are fragile.
        Control runs at 50 Hz.

    Actions:
        (31,) in [-1, 1]: joint position targets over each joint's range. The wrist's x, y, z and yaw come first, and
        then three joints for each finger.

    Observations:
        - `skin`: (9, 180, 180) uint16 tactile images, whose spec converts to kPa. Rows run from knuckle to tip.
        - `gyro`: (9, 3) rad/s, each fingertip's angular velocity.
        - `wrist_force`: (6,) N and N m.
        - `joints`: (31,) m or rad.
        - `camera_0` to `camera_5`: (300, 400, 3) sRGB at 2 Hz, five from the side and one from above.

    Rewards:
        1 for each second that the object is 4 cm up, less 0.01 for each newton of grip. -5 for crushing it.

    Start:
        The hand is open, out of the cameras' way. The object rests within 3 cm of the middle along x and y, at any yaw.

    End:
        It terminates, in failure, if the object is crushed. It is truncated at 7 s, in success if the object was aloft
        for the last 0.8 s.

    Arguments:
        Those of every polysense environment. `task={...}` sets the fields of `Lift`, and
        `sensors={"skin": {"resolution": 48}}` the tactile images' size.

    Returns:
        The rig.
    """
    pad_frame = tuple(map(tuple, hand.pad_frame().tolist()))
    finger_links = [(f"{finger}_1", f"{finger}_2", f"{finger}_3") for finger in hand.FINGERS]
    strips = tuple(Strip(links, (hand.LINK, hand.WIDTH), pad_frame) for links in finger_links)
    skin_transducer = Transducer(noise=50, shot_noise=1)
    sensors: dict[str, Sensor] = {
        "skin": SkinImages(strips, bare=hand.BARE, material=SKIN_MATERIAL, transducer=skin_transducer),
        "gyro": Gyroscope(tuple(links[-1] for links in finger_links)),
        "wrist_force": ForceTorque("palm", transducer=Transducer(noise=0.01, gain_spread=0.01)),
        "joints": Encoders(transducer=Transducer(noise=2e-5)),
    }
    for i, camera in enumerate(_make_cameras()):
        sensors[f"camera_{i}"] = camera
    lighting = Lighting(intensity=0.5, ambient=0.55, colour=(1, 1, 1), background=BACKDROP_COLOUR, shadows=False)
    return Rig(
        robot=hand.nine_fingers(),
        sensors=sensors,
        task=Lift(),
        objects=tuple(SOLIDS),
        arrange=_arrange_on_screen,
        sizes=(0.035, 0.13),
        duration=7.0,
        conditions=Conditions(lighting=lighting),
        view=Camera((0.3, -0.22, 0.17), (0, 0, 0.085), width=640, height=480, fov=36),
        agent="polysense.agents.skin_grasper:SkinGrasper",
    )
