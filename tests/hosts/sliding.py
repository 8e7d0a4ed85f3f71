"""Bodies that slide and roll in MuJoCo with its default contacts, and the impacts that are heard of them."""

from typing import NamedTuple

import mujoco
import numpy as np

from polysense.sim.sensors.audio.vibration import Vibrations
from tests.hosts.scenes import build, watch

GRAVITY = 9.81
_SMOOTHED = 'dyntype="filter" dynprm="0.05"'
_ANGLES = np.arange(7) * 2 * np.pi / 7
_PRISM = [(0.04 * np.cos(angle), 0.03 * np.sin(angle), z) for angle in _ANGLES for z in (-0.01, 0.01)]
MESH = f'<asset><mesh name="prism" vertex="{" ".join(f"{each:.5f}" for each in np.ravel(_PRISM))}"/></asset>'
# Each one's geom, and the height of its centre at rest. All are too low to tip over, whatever their friction.
SHAPES = {
    "box": ('type="box" size="0.04 0.03 0.01"', 0.01),
    "sphere": ('type="sphere" size="0.02"', 0.02),
    "capsule": ('type="capsule" size="0.01 0.04" euler="0 90 0"', 0.01),
    "mesh": ('type="mesh" mesh="prism"', 0.01),
    "roller": ('type="capsule" size="0.015 0.03" euler="90 0 0"', 0.015),
    "puck": ('type="cylinder" size="0.035 0.012"', 0.012),
    "book": ('type="box" size="0.1 0.07 0.015" euler="0 0 90"', 0.015),
}
FLOORS = {
    "plane": '<geom name="floor" type="plane" size="1 1 0.1"/>',
    "slab": '<geom name="floor" type="box" size="5 1 0.05" pos="3 0 -0.05"/>',
}


class Engine(NamedTuple):
    cone: str = "pyramidal"
    timestep: float = 0.002
    friction: float = 1.0
    floor: str = "plane"
    substeps: int = 20
    ignore_flicker: bool = True

    def build(self, bodies, rest=""):
        defaults = f'<default><geom friction="{self.friction}"/></default>'
        option = f'cone="{self.cone}" timestep="{self.timestep}"'
        return build(FLOORS[self.floor] + bodies, MESH + defaults + rest, option)


class Impact(NamedTuple):
    time: float
    bodies: frozenset
    impulse: float


class Recording(NamedTuple):
    impacts: list
    rise: float  # m: the most that any body rose above where it began


def free_body(shape, height=0.0, more=""):
    geom, resting_height = SHAPES[shape]
    return f'<body name="thing" pos="0 0 {resting_height + height}"><freejoint/><geom {geom} {more}/></body>'


def listen(model, data, engine, seconds, before_period=None):
    """Every impact, from a loop that takes a whole control period in each call."""
    senses = watch(model, data, rate=1 / (engine.substeps * engine.timestep))
    state = senses.state
    vibrations = Vibrations(state, 20 / engine.timestep, (), engine.ignore_flicker)
    impacts = []
    first_heights = state.poses[:, 2, 3].copy()
    rise = 0.0
    for period in range(round(seconds / state.dt)):
        if before_period:
            before_period(period * state.dt)
        mujoco.mj_step(model, data, nstep=engine.substeps)
        senses.update()
        rise = max(rise, (state.substep_poses[:, :, 2, 3] - first_heights).max())
        for drive in vibrations.excite()[0]:
            if drive["impulse"] > 0 and 0 <= drive["start"] < state.dt:
                bodies = frozenset(state.layout.names[drive[side]] for side in "ab")
                impacts.append(Impact(period * state.dt + drive["start"], bodies, drive["impulse"]))
    senses.close()
    return Recording(sorted(impacts), rise)


def _servo(target, gain):
    """A velocity servo whose command is smoothed, so that the steps between control periods do not jolt it."""
    return f'<general {target} {_SMOOTHED} gainprm="{gain}" biastype="affine" biasprm="0 0 {-gain}"/>'


def _ramp_up(data, speed):
    """Servo to a velocity, gently enough that nothing is struck."""

    def set_control(time):
        data.ctrl[0] = speed * min(time / 0.4, 1)

    return set_control


def coast(shape, speed, engine):
    model, data = engine.build(free_body(shape))
    data.qvel[0] = speed
    return listen(model, data, engine, 1.0)


def drag(shape, speed, engine):
    """Pulled along on a long, damped cord."""
    geom, height = SHAPES[shape]
    bodies = f"""<body name="thing" pos="0 0 {height}"><freejoint/><geom {geom}/><site name="eye"/></body>
    <site name="winch" pos="50 0 {height}"/>"""
    mass = engine.build(bodies)[0].body("thing").mass[0]
    rest = f"""<tendon><spatial name="cord"><site site="winch"/><site site="eye"/></spatial></tendon>
    <actuator>{_servo('tendon="cord" gear="-1"', 100 * mass)}</actuator>"""
    model, data = engine.build(bodies, rest)
    return listen(model, data, engine, 1.2, _ramp_up(data, speed + engine.friction * GRAVITY / 100))


def push(shape, speed, engine):
    """Pushed along by a wide paddle, which starts 10 µm away. The time in which they meet is left out."""
    probe = '<geom name="probe" type="box" size="0.01 0.5 0.1" pos="-0.51 0 0"/>'
    model, data = engine.build(free_body(shape) + probe)
    mujoco.mj_forward(model, data)
    gap = mujoco.mj_geomDistance(model, data, model.geom("probe").id, model.body("thing").geomadr[0], 1.0, None)
    paddle = f"""<body name="paddle" pos="{gap - 0.51 - 1e-5} 0 0.101"><joint name="x" type="slide" axis="1 0 0"/>
    <geom type="box" size="0.01 0.5 0.1" mass="5"/></body>"""
    servo = _servo('joint="x"', 500)
    model, data = engine.build(free_body(shape) + paddle, f"<actuator>{servo}</actuator>")
    impacts, rise = listen(model, data, engine, 1.2, _ramp_up(data, speed))
    met_by = engine.substeps * engine.timestep + 0.05  # it is first told to move after one control period
    return Recording([impact for impact in impacts if impact.time > max(met_by, 0.1)], rise)


def stroke(load, speed, engine):
    """A fingertip that is pressed down with `load` newtons and drawn along."""
    finger = """<body name="finger" pos="0 0 0.01"><joint name="x" type="slide" axis="1 0 0" armature="2"/>
    <joint name="z" type="slide" axis="0 0 1" damping="2"/><geom type="sphere" size="0.01" mass="0.1"/></body>"""
    servo = _servo('joint="x"', 300)
    model, data = engine.build(finger, f'<actuator>{servo}<general joint="z" {_SMOOTHED}/></actuator>')
    set_speed = _ramp_up(data, speed + engine.friction * (load + 0.1 * GRAVITY) / 300)

    def set_control(time):
        set_speed(time)
        data.ctrl[1] = -load * min(time / 0.1, 1)

    return listen(model, data, engine, 1.2, set_control)
