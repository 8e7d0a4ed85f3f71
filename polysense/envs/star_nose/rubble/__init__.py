"""RubbleRescue-v0: the arm and hand of Liu et al. (2022) dig in the dark for somebody who may be under a pile."""

from dataclasses import replace
from functools import cache

from polysense.assets.robots import allegro
from polysense.assets.robots.star_nose.rescue_robot import rescue_robot
from polysense.core.signals.transducer import Transducer
from polysense.envs.rig import Rig
from polysense.envs.star_nose.rubble.pile import MOST_PIECES, RUINS, Rubble
from polysense.envs.star_nose.rubble.task import Rescue
from polysense.envs.star_nose.touch_smell import PAD_LENGTH, TAXEL_ROWS, TAXEL_TRANSDUCER
from polysense.sim.conditions import Air, Conditions, Lighting
from polysense.sim.sensors.audio import ContactMicrophones
from polysense.sim.sensors.mounts import Mount
from polysense.sim.sensors.olfaction import GasSensors
from polysense.sim.sensors.proprioception import Encoders, ForceTorque
from polysense.sim.sensors.tactile import Skin, fingertip_patch
from polysense.sim.sensors.vision import PIXEL_NOISE, Camera

DRAUGHT = 0.003  # m/s; assumed
DARK = 1e-4  # share of daylight
_DAY = Lighting(background=(0.5, 0.48, 0.45))


@cache
def rubble_rescue() -> Rig:
    pads = tuple(
        fingertip_patch(tip, allegro.tip_frame(i), allegro.RADIUS, PAD_LENGTH, TAXEL_ROWS)
        for i, tip in enumerate(allegro.TIPS)
    )
    view = Camera((1.3, -0.85, 0.72), (0.45, 0.02, 0.16), width=640, height=480, fov=40)
    camera = replace(view, width=256, height=192, rate=2.0)
    return Rig(
        robot=rescue_robot(),
        sensors={
            "touch": Skin(pads, transducer=TAXEL_TRANSDUCER),
            "smell": GasSensors(tuple(Mount("palm", place) for place in allegro.GAS_SENSORS), rate=10.0),
            "sound": ContactMicrophones(
                (Mount("palm", allegro.MICROPHONE, (1, 0, 0)),), transducer=Transducer(noise=3e-4)
            ),
            "joints": Encoders(transducer=Transducer(noise=3e-5)),
            "wrist_force": ForceTorque("wrist_sensor", transducer=Transducer(noise=0.02, gain_spread=0.01)),
            "camera": replace(camera, transducer=PIXEL_NOISE),
            "depth": replace(camera, output="depth"),
        },
        streams=("touch", "smell", "sound", "joints", "wrist_force", "camera"),
        task=Rescue(),
        objects=("arm", "leg", "nobody"),
        arrange=Rubble(),
        sizes=(0.03, 0.6),
        substeps=2,
        duration=480.0,
        conditions=Conditions(
            Air(draught=DRAUGHT), replace(_DAY, intensity=DARK * _DAY.intensity, ambient=DARK * _DAY.ambient)
        ),
        view=replace(view, exposure=1 / DARK),
        agent="polysense.agents.rescuer:Rescuer",
        most_bodies=len(rescue_robot().links) + MOST_PIECES + len(RUINS) + 1,
        variants={
            "easy": {"arrange": Rubble(burial=0.4, pieces=2, beside=2, decoys=0.0)},
            "normal": {},
            "hard": {"arrange": Rubble(burial=0.9, pieces=9, beside=6, decoys=0.8, scatter=0.05, turn=0.5)},
        },
    )
