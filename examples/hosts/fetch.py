"""Touch, sound and smell on Gymnasium-Robotics' Fetch, which picks up a block of fruit."""

import gymnasium as gym
import gymnasium_robotics  # noqa: F401 - registers its environments
import numpy as np

import polysense as ps

env = gym.make("FetchPickAndPlace-v4")
fingers = {"robot0:l_gripper_finger_link": (0, 1, 0), "robot0:r_gripper_finger_link": (0, -1, 0)}
pads = [ps.lay_skin(ps.attach(env), finger, facing, cells=(16, 8)) for finger, facing in fingers.items()]
palm = [ps.Mount("robot0:gripper_link")]
sensors = {"touch": ps.Skin(pads, full_scale=2000), "sound": ps.ContactMicrophones(palm), "smell": ps.GasSensors(palm)}
sensors["camera"] = ps.Camera((2.0, 1.4, 1.0), (1.2, 0.75, 0.5), width=480, height=360)
env = ps.AddSenses(env, sensors, materials={"object0": "fruit", "*finger_link": "aluminium"})

with env.record("episodes", "block"):
    observation, info = env.reset(seed=0)
    for height, grip in [(0.08, 1)] * 12 + [(0, 1)] * 10 + [(0, -1)] * 10 + [(0.03, -1)] * 18:
        towards_block = np.add(observation["observation"][6:9], (0, 0, height))
        observation, *_ = env.step(np.append(8 * towards_block, grip))
ps.write_page(ps.open_dataset("episodes")[-1], "episode.html")
