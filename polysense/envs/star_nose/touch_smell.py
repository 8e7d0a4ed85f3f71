"""TouchSmell-v0: the sensing hand of Liu et al. (2022) feels and smells an object on a table."""

from dataclasses import replace
from functools import cache

from polysense.assets.objects.star_nose.families import FAMILIES
from polysense.assets.robots.digits import tip_frame
from polysense.assets.robots.star_nose import sensing_hand as hand
from polysense.core.signals.transducer import Transducer
from polysense.envs.rig import OnTable, Rig
from polysense.envs.tasks import GentleGrasp
from polysense.sim.sensors.audio import AirMicrophones, ContactMicrophones
from polysense.sim.sensors.mounts import Mount
from polysense.sim.sensors.olfaction import GasSensors
from polysense.sim.sensors.proprioception import Encoders, Gyroscope
from polysense.sim.sensors.tactile import Skin, fingertip_patch
from polysense.sim.sensors.vision import PIXEL_NOISE, Camera

TAXEL_ROWS = (3, 3, 3, 3, 2)
PAD_LENGTH = 0.016  # m
# The paper's cells give 15 mV/kPa after their amplifier. Its recordings at rest have 6 mV of noise, and its
# converter's step is 0.3 mV. The rest is assumed.
TAXEL_TRANSDUCER = Transducer(noise=0.4, step=0.02, gain_spread=0.03, creep=0.04, creep_time=2.0, hysteresis=0.02)


@cache
def touch_smell() -> Rig:
    tips = tuple(f"{digit.name}_tip" for digit in hand.DIGITS)
    pads = tuple(
        fingertip_patch(tip, tip_frame(digit), hand.FINGER_RADIUS, PAD_LENGTH, TAXEL_ROWS)
        for tip, digit in zip(tips, hand.DIGITS, strict=True)
    )
    view = Camera((0.07, 0.42, 0.22), (-0.01, 0.0, 0.09), width=640, height=480, fov=42)
    camera = replace(view, width=256, height=192, rate=10.0)
    return Rig(
        robot=hand.sensing_hand(),
        sensors={
            "touch": Skin(pads, transducer=TAXEL_TRANSDUCER),
            "smell": GasSensors(tuple(Mount("palm", place) for place in hand.GAS_SENSORS), rate=10.0),
            "sound": ContactMicrophones((Mount("palm", hand.MICROPHONE),), transducer=Transducer(noise=3e-4)),
            "camera": replace(camera, transducer=PIXEL_NOISE),
            "joints": Encoders(transducer=Transducer(noise=5e-5)),
            "shear": Skin(pads, "shear", transducer=Transducer(noise=0.4)),
            "slip": Skin(pads, "slip"),
            "air_sound": AirMicrophones((Mount("mount", view.position),), transducer=Transducer(noise=2e-4)),
            "depth": replace(camera, output="depth"),
            "mask": replace(camera, output="mask"),
            "gyro": Gyroscope("palm"),
        },
        streams=("touch", "smell", "sound", "camera", "joints"),
        task=GentleGrasp(tips),
        objects=tuple(FAMILIES),
        arrange=OnTable(centre=(0.008, 0.0), scatter=0.008, tallest=0.22),
        sizes=(0.01, 0.6),
        view=view,
        agent="polysense.agents.star_nose.hand_explorer:HandExplorer",
    )
