import ast
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import polysense as ps
from polysense.cli import main
from tests.helpers import assert_same, contents
from validation.episodes import hand, play

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_panda_grasps_with_all_four_senses_and_views_and_replays(engine, tmp_path):
    flags = ["--engine", engine, "--episodes", "2", "--workers", "2", "--streams", "skin,sound,smell,camera,joints"]
    command = [sys.executable, "-m", "polysense", "generate", "panda:Panda-v0", *flags, "--out", tmp_path]
    subprocess.run(command, cwd=ROOT / "examples", check=True, capture_output=True)
    data = ps.open_dataset(tmp_path)
    for episode in data:
        skin = episode["skin"].values
        joints = episode["joints"].values
        assert episode.meta["success"] and (skin[400].max((1, 2)) > 5).all() and not skin[[50, -1]].any()
        assert np.ptp(joints[:, 7]) > 0.008 and joints[:, 8] == pytest.approx(joints[:, 7], abs=3e-4)
        assert episode.actions.shape == (500, 8)
        assert (episode["smell"].values[0] - episode["smell"].values[80]).max() > 0.05
        assert (episode["camera"].values[0] != episode["camera"].values[60]).mean() > 0.02
    assert np.abs(data[0]["sound"].values).max() > 0.1  # the knock on the wooden block
    kept = ps.load_robot(
        tmp_path / "robot/panda.urdf", ignore=["damping", "friction_anchor", "spinning_friction", "stiffness"]
    )
    assert len(kept.joints) == 9 and main(["view", str(tmp_path)]) == 0
    replayed = play(gym.make("examples.panda:Panda-v0", sources=data[0]), actions=data[0].actions)[0]
    assert (replayed["skin"] == data[0]["skin"].values).all()


@pytest.mark.parametrize("file", ["examples/panda.py", "polysense/envs/odor_search.py"])
def test_a_rig_needs_only_public_names(file):
    source = (ROOT / file).read_text()
    imported = [node.module for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]
    assert not [module for module in imported if module.startswith("polysense")]
    assert set(re.findall(r"\bps\.(\w+)", source)) <= set(ps.__all__)


def test_a_sensor_can_be_added_to_a_built_in_rig_or_replace_one():
    robot = hand().unwrapped.rig.robot
    sensors = {
        "palm": ps.Skin([ps.lay_skin(robot, "palm", (0, 0, -1), (20, 16))]),
        "sound": ps.ContactMicrophones([ps.Mount("table"), ps.Mount("index_tip")], rate=8000),
        "camera": {"width": 32},
    }
    streams = play(hand(objects=["can"], sensors=sensors), steps=200)[0]
    assert streams["sound"].shape[1:] == (160, 2) and streams["camera"].shape[1:] == (192, 32, 3)
    assert streams["palm"][-1].max() > 5 and not streams["palm"][0].any()


def test_a_sensor_on_a_link_that_is_not_there_is_named():
    with pytest.raises(ps.InputError, match=r"unknown link.*'elbow'.*palm"):
        hand(sensors={"gyro": ps.Gyroscope("elbow")}).reset()


class Waver:
    def __init__(self, env, seed):
        self.rng = np.random.default_rng(seed)
        self.count = env.action_space.shape

    def act(self, observation):
        return self.rng.uniform(-1, 1, self.count)


@pytest.mark.slow
def test_a_users_policy_generates_the_data(tmp_path):
    settings = {"objects": ["stone"], "streams": ["joints"], "duration": 0.2, "engine": "mujoco"}
    echo = ps.generate("TouchSmell-v0", tmp_path / "a", 2, workers=2, policy=lambda seen: -seen["joints"], **settings)[
        1
    ]
    assert (echo.actions == -echo["joints"].values[:-1]).all()
    flags = [
        "generate",
        "TouchSmell-v0",
        "--object",
        "stone",
        "--streams",
        "joints",
        "--duration",
        "0.2",
        "--engine",
        "mujoco",
    ]
    assert main([*flags, "--episodes", "2", "--policy", f"{__name__}:Waver", "--out", str(tmp_path / "b")]) == 0
    again = ps.generate("TouchSmell-v0", tmp_path / "c", 2, policy=Waver, **settings)
    assert_same(contents(ps.open_dataset(tmp_path / "b")), contents(again))
    with pytest.raises(ps.DatasetError, match="other settings"):
        ps.generate("TouchSmell-v0", tmp_path / "b", 3, **settings)


def test_the_generic_agent_can_work_the_five_finger_hand_too(engine):
    from polysense.envs.env import RigEnv

    rig = replace(hand().unwrapped.rig, agent=None)
    streams = play(RigEnv(rig, objects=["carton"], streams=["touch"], engine=engine))[0]
    assert (streams["touch"][400].max(1) > 4).sum() >= 2 and streams["touch"][[0, -1]].max() < 3


def searches(engine, seeds, **arguments):
    env = gym.make("polysense/OdorSearch-v0", engine=engine, **arguments)
    return np.mean([play(env, seed)[1][-1]["is_success"] for seed in seeds])


@pytest.mark.slow
def test_cast_and_surge_finds_the_source(engine):
    assert searches(engine, range(1000, 1030)) >= 0.8


@pytest.mark.slow
def test_without_smell_it_mostly_does_not():
    assert searches("mujoco", range(1000, 1020), streams=["wind", "joints"]) <= 0.3


@pytest.mark.slow
def test_a_rig_that_a_script_registered_reaches_the_workers(tmp_path):
    ps.register("Brief-v0", replace(hand().unwrapped.rig, duration=0.1, objects=["stone"], streams=["touch"]))
    assert [len(each.actions) for each in ps.generate("Brief-v0", tmp_path, 2, workers=2)] == [5, 5]
