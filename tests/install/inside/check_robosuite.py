"""Run where robosuite and the wheel are installed."""

import cv2
import numpy as np
import pytest
import robosuite
from robosuite.wrappers import GymWrapper

import polysense as ps
from tests.hosts.scenes import ForceMeter, check_example

PADS = {"gripper0_right_finger_joint1_tip": (0, -1, 0), "gripper0_right_finger_joint2_tip": (0, 1, 0)}


def make(name):
    return robosuite.make(name, robots="Panda", has_offscreen_renderer=False, use_camera_obs=False, seed=0)


def make_sensors(host):
    hand = [ps.Mount("gripper0_right_right_gripper")]
    pads = [ps.lay_skin(host, finger, facing, (8, 8)) for finger, facing in PADS.items()]
    return {"touch": ps.Skin(pads), "sound": ps.ContactMicrophones(hand), "smell": ps.GasSensors(hand)}


def test_its_own_opencv_still_has_windows():
    gui = next(line for line in cv2.getBuildInformation().splitlines() if "GUI:" in line)
    assert "NONE" not in gui


@pytest.mark.parametrize("name", ["robosuite_lift", "robosuite_door"])
def test_the_example(name, tmp_path):
    check_example(name, tmp_path)


@pytest.mark.parametrize("name", ["Lift", "Door"])
def test_the_trajectory_is_the_same_bit_for_bit_through_rebuilt_models(name):
    trajectories = []
    for add_senses in (False, True):
        env = GymWrapper(make(name))
        env = ps.AddSenses(env, make_sensors) if add_senses else env
        states = []
        for seed in range(2):
            env.reset(seed=seed)
            for action in np.random.default_rng(seed).uniform(-1, 0.5, (20, 7)):
                env.step(action)
                states.append(env.unwrapped.sim.data.qpos.copy())
        trajectories.append(np.array(states))
    assert trajectories[0].tobytes() == trajectories[1].tobytes()
    assert env.senses.info["time"] == 1


def test_taxels_sum_to_mujocos_own_force_on_each_new_cube(monkeypatch):
    env = make("Lift")
    host = ps.attach(env)
    sensors = make_sensors(host)
    senses = ps.Senses(host, sensors)
    meter = ForceMeter(monkeypatch, list(PADS), "cube_main")
    areas = np.array([patch.cell_areas for patch in sensors["touch"].patches])
    for _ in range(2):
        observation = env.reset()
        senses.reset()
        cube = senses.state.layout.solids[senses.state.layout.index("cube_main")]
        assert cube.shape.extents == pytest.approx(2 * np.array(env.cube.size))
        for height, grip in [(0.08, -1)] * 20 + [(0, -1)] * 20 + [(0, 1)] * 15 + [(0.03, 1)] * 10:
            meter.take_mean()
            towards_cube = observation["cube_pos"] - observation["robot0_eef_pos"] + (0, 0, height)
            observation, *_ = env.step(np.r_[10 * towards_cube, 0, 0, 0, grip])
            assert senses.update() == 1
            own = meter.take_mean()
            assert 1e3 * (senses.read()["touch"] * areas).sum((1, 2)) == pytest.approx(own, rel=0.02, abs=1e-3)
        assert own.min() > 1
