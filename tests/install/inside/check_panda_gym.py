"""Run where panda-gym and the wheel are installed."""

import gymnasium as gym
import numpy as np
import panda_gym  # noqa: F401

import polysense as ps
from tests.hosts.scenes import check_example


def make_sensors(host):
    return {"sound": ps.ContactMicrophones([ps.Mount("table")]), "joints": ps.Encoders()}


def test_the_example(tmp_path):
    check_example("panda_gym_push", tmp_path)


def test_the_trajectory_is_the_same_bit_for_bit():
    trajectories = []
    for env in (gym.make("PandaPickAndPlace-v3"), ps.AddSenses(gym.make("PandaPickAndPlace-v3"), make_sensors)):
        env.action_space.seed(0)
        observations = []
        for seed in range(2):
            observations.append(env.reset(seed=seed)[0])
            observations += [env.step(env.action_space.sample() - 0.3)[0] for _ in range(40)]
        trajectories.append(np.array([each["observation"] for each in observations]))
    assert trajectories[0].tobytes() == trajectories[1].tobytes()


def test_make_vec():
    envs = gym.make_vec("PandaPush-v3", 2, "sync", wrappers=[lambda env: ps.AddSenses(env, make_sensors)])
    envs.reset(seed=0)
    for _ in range(10):
        observation, *_ = envs.step(np.array([[1, 0, 0], [-1, 0, 0]], np.float32))
    assert observation["sound"].shape == (2, 1764, 1)
    assert np.abs(observation["joints"][0] - observation["joints"][1]).max() > 0.1
