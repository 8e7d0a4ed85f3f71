"""Run where Gymnasium-Robotics and the wheel are installed."""

import gymnasium as gym
import gymnasium_robotics  # noqa: F401
import numpy as np
import pytest

import polysense as ps
from tests.hosts.scenes import ForceMeter, check_example

FINGERS = {"robot0:l_gripper_finger_link": (0, 1, 0), "robot0:r_gripper_finger_link": (0, -1, 0)}


def fetch_sensors(host):
    palm = [ps.Mount("robot0:gripper_link")]
    pads = [ps.lay_skin(host, finger, facing, (16, 8)) for finger, facing in FINGERS.items()]
    return {"touch": ps.Skin(pads), "sound": ps.ContactMicrophones(palm), "smell": ps.GasSensors(palm)}


def hand_sensors(host):
    palm = ps.lay_skin(host, "robot0:palm", (0, -1, 0), (8, 8))
    return {"touch": ps.Skin([palm]), "sound": ps.ContactMicrophones([ps.Mount("robot0:palm")])}


@pytest.mark.parametrize("name", ["fetch", "shadow_hand"])
def test_the_example(name, tmp_path):
    check_example(name, tmp_path)


@pytest.mark.parametrize(
    ("name", "sensors"), [("FetchPickAndPlace-v4", fetch_sensors), ("HandManipulateEgg-v1", hand_sensors)]
)
def test_the_trajectory_is_the_same_bit_for_bit(name, sensors):
    trajectories = []
    for env in (gym.make(name), ps.AddSenses(gym.make(name), sensors)):
        env.action_space.seed(0)
        observations = []
        for seed in (0, None):
            observations.append(env.reset(seed=seed)[0])
            observations += [env.step(env.action_space.sample())[0] for _ in range(40)]
        trajectories.append(np.array([np.r_[each["observation"], each["desired_goal"]] for each in observations]))
    assert trajectories[0].tobytes() == trajectories[1].tobytes()


def test_taxels_sum_to_mujocos_own_force_in_a_grasp(monkeypatch):
    env = ps.AddSenses(gym.make("FetchPickAndPlace-v4"), fetch_sensors)
    meter = ForceMeter(monkeypatch, list(FINGERS), "object0")
    areas = np.array([patch.cell_areas for patch in env.senses.setup.sensors["touch"].patches])
    observation, _ = env.reset(seed=1)
    for height, grip in [(0.08, 1)] * 12 + [(0, 1)] * 10 + [(0, -1)] * 10 + [(0.03, -1)] * 10:
        meter.take_mean()
        towards_block = np.add(observation["observation"][6:9], (0, 0, height))
        observation, *_ = env.step(np.append(8 * towards_block, grip))
        own = meter.take_mean()
        assert 1e3 * (observation["touch"] * areas).sum((1, 2)) == pytest.approx(own, rel=0.02, abs=1e-3)
    assert own.min() > 100
    assert observation["achieved_goal"][2] > 0.45


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_make_vec(mode):
    envs = gym.make_vec("FetchPickAndPlace-v4", 2, mode, wrappers=[lambda env: ps.AddSenses(env, fetch_sensors)])
    envs.reset(seed=0)
    for _ in range(55):  # past the end of an episode
        observation, *_, info = envs.step(np.full((2, 4), -0.5, np.float32))
    envs.close()
    assert observation["sound"].shape == (2, 1764, 1)
    assert np.abs(observation["sound"]).max() > 0
    assert info["time"] == pytest.approx([4 * 0.04] * 2)
