"""Small MuJoCo models, written as a user would write them."""

import mujoco
import numpy as np

import polysense as ps

FLOOR = '<geom name="floor" type="plane" size="1 1 0.1"/>'
# The cube comes first, so the robot's links are not numbered first. A weighted finger rests on it.
PRESS = f"""{FLOOR}
<body name="cube" pos="0 0 0.02"><freejoint/><geom type="box" size="0.02 0.02 0.02" density="700"/></body>
<body name="finger" pos="0 0 0.06">
  <joint name="lift" type="slide" axis="0 0 1" damping="5"/>
  <geom name="tip" type="box" size="0.01 0.01 0.01" mass="0.1"/>
</body>"""
MOTOR = '<actuator><motor joint="lift"/></actuator>'


def build(bodies, rest="", option=""):
    model = mujoco.MjModel.from_xml_string(f"<mujoco><option {option}/><worldbody>{bodies}</worldbody>{rest}</mujoco>")
    return model, mujoco.MjData(model)


def run(model, data, senses, periods):
    """Each stream's observations, stacked, from a loop that takes a whole period in each call."""
    observations = []
    for _ in range(periods):
        mujoco.mj_step(model, data, nstep=senses.state.substeps)
        assert senses.update() == 1
        observations.append(senses.read())
    return {name: np.array([each[name] for each in observations]) for name in senses.specs}


def watch(model, data, **options):
    """Senses whose only use is their state."""
    return ps.Senses(ps.attach(model, data), {"gyro": ps.Gyroscope("world")}, **options)


def contact_forces(model, data):
    """MuJoCo's own account of each contact: the two geoms, the normal force, and the force on the second."""
    found = []
    for index, contact in enumerate(data.contact):
        wrench = np.zeros(6)
        mujoco.mj_contactForce(model, data, index, wrench)
        found.append((*contact.geom, wrench[0], wrench[:3] @ contact.frame.reshape(3, 3)))
    return found
