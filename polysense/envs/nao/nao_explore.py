"""NaoExplore-v0: the NAO of Toprak et al. (2018) looks at an object, grasps it, weighs it and listens to it."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from polysense.assets.objects.nao import table
from polysense.assets.objects.nao.nao_set import NAO_SET
from polysense.assets.resting import resting_pose
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Robot
from polysense.assets.robots import nao
from polysense.core.errors import InputError
from polysense.core.signals.transducer import Transducer
from polysense.core.transforms import pose, transform_points
from polysense.envs.nao.task import Explore
from polysense.envs.rig import Rig
from polysense.sim.conditions import Air, Conditions, Lighting
from polysense.sim.physics.scene import Arrival, Placement, Scene
from polysense.sim.sensors.audio import ContactMicrophones
from polysense.sim.sensors.mounts import Mount
from polysense.sim.sensors.proprioception import Currents, Encoders
from polysense.sim.sensors.vision import Camera

# All of these are assumed.
OBJECT_X = 0.18  # m in front of the torso
ARRIVAL_TIME = 0.5  # s at which the object is put there, so that the first images are of the background
WAITING_POSITION = (-0.16, 0.2)  # m, where it is until then: on the desk, behind the robot
MAX_OBJECT_WIDTH = 0.12  # m, to which the hands open
MAX_OBJECT_HEIGHT = 0.13  # m, above which an object is laid on its side
MAX_OBJECT_LENGTH = 0.2  # m
ROUND_ASPECT_RATIO = 1.15  # an outline's greatest width over its least, below which it may lie at any yaw

# The ranges from which the uncontrolled variant draws its light; assumed.
DAYLIGHT = {
    "lighting.intensity": (0.15, 1.0),
    "lighting.ambient": (0.2, 0.6),
    "lighting.azimuth": (-2.2, 2.2),
    "lighting.elevation": (0.45, 1.1),
    "lighting.colour.0": (0.7, 1.0),
    "lighting.colour.2": (0.7, 1.1),
}

_TRIAL_YAWS = np.arange(36) * np.pi / 36  # rad, at which an object's width is measured
_MAX_OUTLINE_POINTS = 2000


@dataclass(frozen=True)
class OnTheStick:
    """Arranges a scene as the paper's experimenter did: the object is laid on the stick, lengthwise.

    Attributes:
        scatter: m each way, along x and y, within which its position is drawn.
        skew: rad each way, within which its yaw is drawn.
    """

    scatter: float = 0.002
    skew: float = 0.04

    def __call__(self, robot: Robot, thing: Object, rng: np.random.Generator) -> Scene:
        """Return an episode's scene, or raise `InputError` if the hands cannot span the object."""
        yaw = _choose_yaw(thing, rng)
        x, y = np.array([OBJECT_X, 0]) + rng.uniform(-self.scatter, self.scatter, 2)
        skewed_yaw = yaw + rng.uniform(-self.skew, self.skew)
        on_stick = pose((0, 0, table.STICK_TOP)) @ resting_pose(thing, (x, y), skewed_yaw, MAX_OBJECT_HEIGHT)
        waiting = resting_pose(thing, WAITING_POSITION, yaw, MAX_OBJECT_HEIGHT)
        placements = (
            Placement(thing, waiting, arrival=Arrival(ARRIVAL_TIME, on_stick)),
            Placement(table.stick(), pose(table.STICK_MIDDLE), fixed=True, fastened_to=2),  # to the board
            Placement(table.board(), pose(table.BOARD_MIDDLE), fixed=True),
            Placement(table.desk(), fixed=True),
        )
        return Scene(robot, placements)


def _choose_yaw(thing: Object, rng: np.random.Generator) -> float:
    """Return a yaw at which the object is narrowest between the hands, or any yaw if it is round."""
    resting = resting_pose(thing, tallest=MAX_OBJECT_HEIGHT)
    outline = transform_points(resting, thing.shape.vertices * thing.scale)[:, :2]
    outline = outline[:: len(outline) // _MAX_OUTLINE_POINTS + 1]
    widths = np.ptp(outline @ [np.sin(_TRIAL_YAWS), np.cos(_TRIAL_YAWS)], axis=0)
    if widths.min() > MAX_OBJECT_WIDTH:
        raise InputError(f"{thing.name} is {widths.min():.3g} m wide, and the hands open to {MAX_OBJECT_WIDTH:g} m")
    if widths.max() < ROUND_ASPECT_RATIO * widths.min():
        return rng.uniform(-np.pi, np.pi)
    return _TRIAL_YAWS[widths.argmin()] + np.pi * rng.integers(2)


@cache
def nao_explore() -> Rig:
    """Build the rig of `polysense/NaoExplore-v0`.

    Description:
        A NAO T14 sits at a table with a ridged stick, and explores one of eleven household objects by sight, touch and
        sound, as in Toprak et al. (2018). Control runs at 50 Hz.

    Actions:
        (14,) in [-1, 1]: joint position targets over each joint's range, in the order of NAOqi's `Body`: head, left
        arm, right arm.

    Observations:
        - `camera`: (240, 320, 3) sRGB, from the lower camera, at 5 Hz.
        - `joints`: (14,) rad, in 12 bits.
        - `currents`: (14,) A, unsigned.
        - `sound`: (882, 4) m/s² at 44.1 kHz, from contact microphones on the stick, the table's far edge, the left
          hand and the left upper arm.
        - `depth` and `mask` (off by default): (240, 320) in m, and body number + 1.

    Rewards:
        1 for each of these, in order: holding the object up, rubbing it along the stick, tapping three times, and
        letting go. -1 if it falls off the table.

    Start:
        The robot is at its home position. The object waits behind it, and is laid on the stick at 0.5 s.

    End:
        It terminates in success on letting go, and in failure if the object falls. It is truncated at 12 s.

    Arguments:
        Those of every polysense environment. `variant` is "controlled", the default, or "uncontrolled", which varies
        the light, the object's place and the agent's motions. `task={...}` sets the fields of `Explore`, and
        `scene={...}` those of `OnTheStick`.

    Returns:
        The rig.
    """
    optical_axis = (np.cos(nao.LOWER_CAMERA_PITCH), 0, -np.sin(nao.LOWER_CAMERA_PITCH))
    look_at = tuple(np.add(nao.LOWER_CAMERA, optical_axis).tolist())
    camera = Camera(nao.LOWER_CAMERA, look_at, "head", fov=nao.FIELD_OF_VIEW, rate=5.0)
    microphones = (
        Mount("stick", (-0.105, 0, 0.008)),
        Mount("board", (0.135, 0, 0.01)),
        Mount("left_hand", (0.015, 0.025, 0), (0, 1, 0)),
        Mount("left_upper_arm", (0.04, 0.035, 0.015), (0, 0.8, 0.6)),
    )
    # The ceiling's lamps, and a standing one behind the robot that leaves hardly a shadow in its sight.
    lamps = Lighting(intensity=0.45, ambient=0.55, azimuth=np.pi, elevation=0.85, colour=(1, 0.97, 0.9), shadows=False)
    uncontrolled = {
        "conditions": Conditions(Air(noise=55), replace(lamps, colour=(1, 0.92, 1), shadows=True)),
        "randomize": DAYLIGHT,
        "arrange": OnTheStick(scatter=0.005, skew=0.15),
        "agent": "polysense.agents.nao.explorer:ImpreciseExplorer",
    }
    return Rig(
        robot=nao.nao(),
        sensors={
            # The camera's peak signal to noise is the published 37 dB. The other flaws are assumed.
            "camera": replace(camera, transducer=Transducer(noise=1.0, shot_noise=0.047)),
            "joints": Encoders(nao.BODY, transducer=Transducer(noise=5e-4, offset_spread=0.002, step=nao.ENCODER_STEP)),
            "currents": Currents(nao.STRENGTHS, transducer=Transducer(noise=0.006, gain_spread=0.02, step=0.004)),
            "sound": ContactMicrophones(
                microphones, motor_noise=1.0, full_scale=1000.0, transducer=Transducer(noise=0.003, gain_spread=0.05)
            ),
            "depth": replace(camera, output="depth"),
            "mask": replace(camera, output="mask"),
        },
        streams=("camera", "joints", "currents", "sound"),
        task=Explore(),
        objects=tuple(NAO_SET),
        arrange=OnTheStick(),
        sizes=(0.03, MAX_OBJECT_LENGTH),
        duration=12.0,
        conditions=Conditions(lighting=lamps),
        view=Camera((0.78, -0.3, 0.36), (0.08, 0, 0.15), width=640, height=480, fov=32),
        agent="polysense.agents.nao.explorer:NaoExplorer",
        variants={"controlled": {}, "uncontrolled": uncontrolled},
    )
