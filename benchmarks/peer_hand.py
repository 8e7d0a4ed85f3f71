"""Gymnasium-Robotics' touch-sensing hand, in a Python of its own. For each line read, it prints its speed."""

import sys
import time

import gymnasium as gym
import gymnasium_robotics

gym.register_envs(gymnasium_robotics)
env = gym.make("HandManipulateEgg_ContinuousTouchSensors-v1")
env.action_space.seed(0)
for _ in sys.stdin:
    actions, start = [env.action_space.sample() for _ in range(100)], time.perf_counter()
    for seed in range(10):
        env.reset(seed=seed)
        for action in actions:
            env.step(action)
    print("speed", 1000 * env.unwrapped.dt / (time.perf_counter() - start), flush=True)
