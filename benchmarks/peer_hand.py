"""Gymnasium-Robotics' touch-sensing hand, in a Python of its own.

For each line that it reads, it prints `speed`, its real-time factor and its MuJoCo's version.
"""

import sys
import time

import gymnasium as gym
import gymnasium_robotics
import mujoco

EPISODES = 10
STEPS = 100  # the environment's own limit for an episode

gym.register_envs(gymnasium_robotics)
env = gym.make("HandManipulateEgg_ContinuousTouchSensors-v1")
env.action_space.seed(0)
for _ in sys.stdin:
    actions = [env.action_space.sample() for _ in range(STEPS)]
    start = time.perf_counter()
    for seed in range(EPISODES):
        env.reset(seed=seed)
        for action in actions:
            env.step(action)
    elapsed = time.perf_counter() - start
    print("speed", EPISODES * STEPS * env.unwrapped.dt / elapsed, mujoco.__version__, flush=True)
