"""Touch, sound and smell on robosuite's Lift, in which a Panda picks up a cube of fruit."""

import numpy as np
import robosuite

import polysense as ps

env = robosuite.make("Lift", robots="Panda", has_offscreen_renderer=False, use_camera_obs=False, seed=0)
observation = env.reset()
host = ps.attach(env, materials={"cube*": "fruit", "robot0*": "aluminium"})
fingers = {"gripper0_right_finger_joint1_tip": (0, -1, 0), "gripper0_right_finger_joint2_tip": (0, 1, 0)}
pads = [ps.lay_skin(host, finger, facing, cells=(8, 8)) for finger, facing in fingers.items()]
hand = [ps.Mount("gripper0_right_right_gripper", (0, 0, 0.04))]
sensors = {"touch": ps.Skin(pads), "sound": ps.ContactMicrophones(hand), "smell": ps.GasSensors(hand)}
senses = ps.Senses(host, sensors | {"camera": ps.Camera((0.7, 0.5, 1.3), (-0.1, 0, 0.95), width=480, height=360)})

with senses.record("episodes", "cube"):
    for height, grip in [(0.08, -1)] * 20 + [(0, -1)] * 20 + [(0, 1)] * 15 + [(0.03, 1)] * 25:
        towards_cube = observation["cube_pos"] - observation["robot0_eef_pos"] + (0, 0, height)
        observation, *_ = env.step(np.r_[10 * towards_cube, 0, 0, 0, grip])
        senses.update()
        observation |= senses.read()
ps.write_page(ps.open_dataset("episodes")[-1], "episode.html")
