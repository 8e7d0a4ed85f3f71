"""NaoExplore-v0: the NAO of Toprak et al. (2018) looks at an object, grasps it, weighs it and listens to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from polysense.assets.objects.nao import table
from polysense.assets.objects.nao.nao_set import NAO_SET
from polysense.assets.resting import resting_pose
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Robot
from polysense.assets.robots import nao
from polysense.core.arrays import Array, lean
from polysense.core.errors import InputError
from polysense.core.signals.transducer import Transducer
from polysense.core.transforms import pose, transform_points
from polysense.envs.rig import Outcome, Rig, Task
from polysense.sim.conditions import Air, Conditions, Lighting
from polysense.sim.physics.scene import Arrival, Placement, Scene
from polysense.sim.physics.world import World
from polysense.sim.sensors.audio import ContactMicrophones
from polysense.sim.sensors.mounts import Mount
from polysense.sim.sensors.proprioception import Currents, Encoders
from polysense.sim.sensors.vision import Camera

OBJECT_X, ARRIVAL_TIME = 0.18, 0.5  # m in front of the torso; and s, so that the first pictures are of the background
WAITING = (-0.16, 0.2)  # on the desk, behind the robot
WIDEST, MAX_OBJECT_HEIGHT, LONGEST = 0.12, 0.13, 0.2


@dataclass(frozen=True)
class OnTheStick:
    """The experimenter lays the object on the stick, lengthwise, within `scatter` metres and `skew` radians."""

    scatter: float = 0.002
    skew: float = 0.04

    def __call__(self, robot: Robot, thing: Object, rng: np.random.Generator) -> Scene:
        flat = transform_points(resting_pose(thing, tallest=MAX_OBJECT_HEIGHT), thing.shape.vertices * thing.scale)[
            :, :2
        ]
        flat, turns = flat[:: len(flat) // 2000 + 1], np.arange(36) * np.pi / 36
        widths = np.ptp(flat @ [np.sin(turns), np.cos(turns)], axis=0)
        if widths.min() > WIDEST:
            raise InputError(f"{thing.name} is {widths.min():.3g} m wide, and the hands open to {WIDEST:g} m")
        is_round = widths.max() < 1.15 * widths.min()
        yaw = rng.uniform(-np.pi, np.pi) if is_round else turns[widths.argmin()] + np.pi * rng.integers(2)
        x, y = np.array([OBJECT_X, 0]) + rng.uniform(-self.scatter, self.scatter, 2)
        laid = pose((0, 0, table.STICK_TOP)) @ resting_pose(
            thing, (x, y), yaw + rng.uniform(-self.skew, self.skew), MAX_OBJECT_HEIGHT
        )
        placements = (
            Placement(thing, resting_pose(thing, WAITING, yaw, MAX_OBJECT_HEIGHT), arrival=Arrival(ARRIVAL_TIME, laid)),
            Placement(table.stick(), pose(table.STICK_MIDDLE), fixed=True, fastened_to=2),
            Placement(table.board(), pose(table.BOARD_MIDDLE), fixed=True),
            Placement(table.desk(), fixed=True),
        )
        return Scene(robot, placements)


@dataclass(frozen=True)
class Explore(Task):
    """With the object in both hands: hold it `lift` metres up for `hold` seconds, rub it `rub` metres along the
    stick, and tap the stick with it `taps` times. Then let go. Each of the four earns 1, in that order.

    Letting go before that loses nothing, but the episode fails if the object falls off the table.
    """

    lift: float = 0.015
    hold: float = 0.5
    rub: float = 0.02
    taps: int = 3

    def attach(self, world: World, target: int) -> Callable[[], Outcome]:
        sides = np.array([name.startswith("left") + 2 * name.startswith("right") for name in world.scene.names])
        sides[len(world.scene.robot.links) :] = 0
        stick, placed = world.layout.index("stick"), world.scene.placement(target)
        centre = np.append(placed.object.inertial.centre, 1)
        resting, row = (
            float((placed.arrival.pose if placed.arrival else placed.pose)[2] @ centre),
            world.poses[target, 2],
        )
        goals, stage, done, clear = (self.hold, self.rub, self.taps, 0.2), 0, 0.0, 0

        def judge() -> Outcome:
            nonlocal stage, done, clear
            hands, rubbing = _handled(world.contacts, sides, target, stick)
            height, touching = float(row.dot(centre)) - resting, world.forces.item(target, stick) > 0
            if world.time > ARRIVAL_TIME and height < -0.045:
                return Outcome(-1.0, True, False)
            if stage < len(goals) and hands == (3 if stage < 3 else 0):
                done += (world.dt * (height > self.lift), rubbing * world.dt, touching and clear >= 3, world.dt)[stage]
            clear = 0 if touching else clear + 1
            if passed := stage < len(goals) and done >= goals[stage] - 1e-9:
                stage, done = stage + 1, 0.0
            return Outcome(float(passed), stage == len(goals), stage == len(goals))

        return judge


@lean
def _handled(contacts: Array, sides: Array, target: int, stick: int) -> tuple[int, float]:
    """Which hands touch the object, as bits, and how fast it rubs along the stick."""
    hands, load, speed = 0, 1e-12, 0.0
    for contact in contacts:
        if contact.b == target:
            hands |= sides[contact.a]
        elif contact.a == target and contact.b == stick:
            load, speed = load + contact.force, speed + contact.force * contact.velocity[0]
    return hands, abs(speed) / load


@cache
def nao_explore() -> Rig:
    ahead = np.add(nao.LOWER_CAMERA, (np.cos(nao.LOWER_CAMERA_PITCH), 0, -np.sin(nao.LOWER_CAMERA_PITCH)))
    camera = Camera(nao.LOWER_CAMERA, tuple(ahead.tolist()), "head", fov=nao.FIELD_OF_VIEW, rate=5.0)
    microphones = (
        Mount("stick", (-0.105, 0, 0.008)),
        Mount("board", (0.135, 0, 0.01)),
        Mount("left_hand", (0.015, 0.025, 0), (0, 1, 0)),
        Mount("left_upper_arm", (0.04, 0.035, 0.015), (0, 0.8, 0.6)),
    )
    # The ceiling's lamps, and a standing one behind the robot that leaves hardly a shadow in its sight.
    lamps = Lighting(0.45, 0.55, np.pi, 0.85, (1, 0.97, 0.9), shadows=False)
    daylight = {
        "lighting.intensity": (0.15, 1.0),
        "lighting.ambient": (0.2, 0.6),
        "lighting.azimuth": (-2.2, 2.2),
        "lighting.elevation": (0.45, 1.1),
        "lighting.colour.0": (0.7, 1.0),
        "lighting.colour.2": (0.7, 1.1),
    }
    uncontrolled = {
        "conditions": Conditions(Air(noise=55), replace(lamps, colour=(1, 0.92, 1), shadows=True)),
        "randomize": daylight,
        "arrange": OnTheStick(0.005, 0.15),
        "agent": "polysense.agents.nao.explorer:ImpreciseExplorer",
    }
    return Rig(
        robot=nao.nao(),
        sensors={
            # The camera's peak signal to noise is the published 37 dB. The other flaws are assumed.
            "camera": replace(camera, transducer=Transducer(noise=1.0, shot_noise=0.047)),
            "joints": Encoders(nao.BODY, transducer=Transducer(noise=5e-4, offset_spread=0.002, step=nao.ENCODER_STEP)),
            "currents": Currents(nao.STRENGTHS, transducer=Transducer(noise=0.006, gain_spread=0.02, step=0.004)),
            "sound": ContactMicrophones(microphones, 1.0, 1000.0, transducer=Transducer(noise=0.003, gain_spread=0.05)),
            "depth": replace(camera, output="depth"),
            "mask": replace(camera, output="mask"),
        },
        streams=("camera", "joints", "currents", "sound"),
        task=Explore(),
        objects=tuple(NAO_SET),
        arrange=OnTheStick(),
        sizes=(0.03, LONGEST),
        duration=12.0,
        conditions=Conditions(lighting=lamps),
        view=Camera((0.78, -0.3, 0.36), (0.08, 0, 0.15), width=640, height=480, fov=32),
        agent="polysense.agents.nao.explorer:NaoExplorer",
        variants={"controlled": {}, "uncontrolled": uncontrolled},
    )
