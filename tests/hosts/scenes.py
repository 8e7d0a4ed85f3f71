"""Small MuJoCo models, written as a user would write them."""

import subprocess
import sys
from pathlib import Path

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


class ForceMeter:
    """MuJoCo's own normal force between some bodies and another, at every step. Make it after the senses."""

    def __init__(self, monkeypatch, bodies, other):
        self.bodies = bodies
        self.other = other
        self.steps = []
        for name in ("mj_step", "mj_step2"):
            monkeypatch.setattr(mujoco, name, self.measuring(getattr(mujoco, name)))

    def measuring(self, step):
        def measured_step(model, data, nstep=1):
            for _ in range(nstep):
                step(model, data)
                self.measure(model, data)

        return measured_step

    def measure(self, model, data):
        forces = dict.fromkeys(self.bodies, 0.0)
        for *geoms, force, _ in contact_forces(model, data):
            names = {model.body(model.geom_bodyid[geom]).name for geom in geoms}
            for body in names & forces.keys() if self.other in names else ():
                forces[body] += force
        self.steps.append(list(forces.values()))

    def take_mean(self):
        """Each body's mean force since the last call."""
        mean = np.sum(self.steps, axis=0) / max(len(self.steps), 1)
        self.steps = []
        return mean


def check_example(name, folder):
    """An example is short, runs, and stores an episode in which each sense has noticed something."""
    path = Path(__file__).parents[2] / "examples/hosts" / f"{name}.py"
    assert len(path.read_text().splitlines()) <= 25
    done = subprocess.run([sys.executable, path], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    episode = ps.open_dataset(folder / "episodes")[0]
    peak_pressures = episode["touch"].values.reshape(len(episode["touch"].values), -1).max(1)
    assert peak_pressures[0] == 0
    assert np.count_nonzero(peak_pressures > 1) >= 5
    assert np.abs(episode["sound"].values).max() > 0.1
    assert episode["smell"].values.min() < 0.85
    assert (folder / "episode.html").stat().st_size > 10**4
