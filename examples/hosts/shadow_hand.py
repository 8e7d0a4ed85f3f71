"""Touch, sound and smell on Gymnasium-Robotics' Shadow hand, which closes on an egg-shaped fruit."""

import gymnasium as gym
import gymnasium_robotics  # noqa: F401 - registers its environments
import numpy as np

import polysense as ps

env = gym.make("HandManipulateEgg-v1")
host = ps.attach(env)
links = ["robot0:palm", *(f"robot0:{finger}distal" for finger in ("ff", "mf", "rf", "lf", "th"))]
pads = [ps.lay_skin(host, link, facing=(0, -1, 0), cells=(12, 12)) for link in links]
palm = [ps.Mount("robot0:palm", (0, -0.012, 0.02), (0, -1, 0))]
sensors = {"touch": ps.Skin(pads, full_scale=1000), "sound": ps.ContactMicrophones(palm), "smell": ps.GasSensors(palm)}
sensors["camera"] = ps.Camera((1.25, 0.75, 0.45), (1.0, 0.92, 0.17), width=480, height=360)
env = ps.AddSenses(env, sensors, materials={"object": "fruit", "robot0:*": "plastic"})

flexes = np.array([0, 0, *[0, 1, 1] * 3, 0, 0, 1, 1, 0, 1, 0, 0, -1])
with env.record("episodes", "egg"):
    env.reset(seed=0)
    for step in range(100):
        env.step(flexes * -0.6 * np.cos(step / 8))
ps.write_page(ps.open_dataset("episodes")[-1], "episode.html")
