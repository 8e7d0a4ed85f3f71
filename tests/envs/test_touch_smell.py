"""TouchSmell-v0: its streams, its scripted grasp, its rewards and its arguments."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import polysense
from polysense.assets.objects.star_nose.families import FAMILIES
from tests.helpers import assert_same, python
from validation.episodes import HAND, hand, play

FINGERTIP_LINKS = [6, 8, 10, 12, 14]


def test_streams_have_the_promised_shapes():
    env = gym.make(HAND)
    shapes = {name: space.shape for name, space in env.observation_space.items()}
    assert shapes == {"touch": (5, 14), "smell": (6,), "sound": (882, 1), "camera": (192, 256, 3), "joints": (14,)}
    assert (env.unwrapped.dt, env.unwrapped.engine) == (0.02, "mujoco")
    assert env.observation_space["touch"].high.max() == 400


@pytest.mark.parametrize("family", FAMILIES)
def test_the_hand_reaches_loads_holds_and_releases(engine, family):
    streams, infos, _ = play(hand(engine=engine, objects=[family], streams=["touch", "joints"]), seed=11)
    peak = streams["touch"].max(2)
    assert peak[:5].max() < 3
    assert peak[-10:].max() < 3
    assert (peak[250:420].min(0) > 2.5).sum() >= 2
    assert infos[-1]["is_success"]
    assert infos[-1]["object"] == family
    assert len(infos) == 501


@pytest.mark.parametrize("streams", [["touch"], ["joints"], ["smell"]])
def test_the_agent_grasps_with_any_one_stream(streams):
    assert play(hand(streams=streams))[1][-1]["is_success"]


def test_a_name_changes_nothing(engine):
    thing = FAMILIES["mug"].make(3)
    renamed = replace(thing, name="orange", material=replace(thing.material, name="fruit"))
    every = list(hand().unwrapped.rig.sensors)
    assert_same(*(play(hand(engine=engine, objects=[each], streams=every), steps=200)[0] for each in (thing, renamed)))


def test_reward_rises_from_idling_through_nearing_to_grasping():
    env = hand(streams=["touch", "joints"])
    _, infos, actions = play(env)
    idle, near = ([*actions[:stop], *[actions[stop]] * (500 - stop)] for stop in (0, 75))
    returns = [sum(info["reward"] for info in play(env, actions=each)[1][:-1]) for each in (idle, near, actions)]
    assert 0 < returns[0] < 0.8 * returns[1] < 0.3 * returns[2]
    assert infos[-1]["is_success"]
    assert not play(env, actions=near)[1][-1]["is_success"]


def test_leaning_on_the_table_is_punished():
    action = np.zeros(14, np.float32)
    action[[0, 2]] = 1, -1
    assert play(hand(streams=["joints"]), actions=[action] * 150)[1][-2]["reward"] < -0.3


def test_an_instance_is_the_same_whatever_the_seed_and_instances_vary():
    env = hand(objects=["orange"], streams=["joints"]).unwrapped
    drawn = []
    for seed, instance in ((0, 3), (9, 3), (0, 4), (0, 6)):
        assert env.reset(seed=seed, options={"object": "Orange", "instance": instance})[1]["instance"] == instance
        drawn.append(env.object)
    assert drawn[0] == drawn[1]
    assert drawn[0].shape is drawn[3].shape
    assert drawn[0].shape is not drawn[2].shape
    for other in drawn[2:]:
        assert other.size != drawn[0].size
        assert other.stiffness != drawn[0].stiffness
        assert other.odour != drawn[0].odour


def test_splits_share_no_instance():
    seen = {}
    for split in ("train", "validation", "test"):
        catalogue = hand(split=split).unwrapped.catalogue
        rng = np.random.default_rng(0)
        seen[split] = {catalogue.draw({}, rng)[1] for _ in range(400)}
    assert len(set.union(*seen.values())) == sum(map(len, seen.values())) > 900
    with pytest.raises(polysense.InputError, match="train split"):
        hand(split="test").reset(options={"instance": seen["train"].pop()})


def test_slow_streams_hold_their_value_and_say_when_it_was_taken():
    streams, infos, _ = play(hand(), steps=11)
    assert [info["sample_time"]["smell"] for info in infos] == [0.0] * 5 + [0.1] * 5 + [0.2] * 2
    assert (streams["smell"][5] == streams["smell"][9]).all()
    assert (streams["smell"][9] != streams["smell"][10]).any()
    assert [info["valid"]["sound"] for info in infos[:2]] == [False, True]


def test_truth_is_in_info_only_and_clean_signals_are_the_ideal_ones():
    streams, infos, actions = play(hand(truth=["poses", "contacts", "clean"]), steps=250)
    truth = infos[-1]["truth"]
    assert_same(streams, play(hand(), actions=actions)[0])
    ideal = play(hand(noise=False), actions=actions)[0]
    assert_same({name: each["value"] for name, each in truth["clean"].items()}, {n: v[-1] for n, v in ideal.items()})
    assert truth["poses"][4, 2] == pytest.approx(ideal["joints"][-1, 2])
    assert set(FINGERTIP_LINKS) <= set(truth["contacts"][-1]["a"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"streams": ["taste"]}, "unknown stream 'taste'.*touch"),
        ({"streams": []}, "at least one stream"),
        ({"engine": "havok"}, "mujoco, pybullet"),
        ({"objects": ["banana"]}, "orange, towel"),
        ({"objects": ["banana.obj"]}, "load_object"),
        ({"objects": []}, "at least one object"),
        ({"truth": ["labels"]}, "poses, contacts, clean"),
        ({"sensors": {"camera": {"widht": 3}}}, "widht.*width"),
        ({"sensors": {"sound": {"rate": 22_051}}}, "whole multiple"),
        ({"air": {"humidity": 60}}, "humidity.*0 to 1"),
        ({"duration": 0}, "duration"),
        ({"noise": "no"}, "True or False"),
        ({"sources": {"smell": "smell.csv"}}, "a device or a Source"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises(polysense.InputError, match=cause):
        hand(**arguments)


def test_importing_loads_nothing_heavy():
    loaded = python("import sys, polysense; print(*sys.modules)").split()
    assert not {"pybullet", "mujoco", "OpenGL", "pyrender", "torch", "numba", "trimesh"} & set(loaded)


@pytest.mark.slow
def test_the_default_renderer_needs_no_opengl():
    code = f"import sys, gymnasium, polysense; gymnasium.make({HAND!r}, engine='pybullet').reset(seed=0)"
    code += "; print(*sys.modules)"
    assert not {"OpenGL", "pyrender", "mujoco"} & set(python(code).split())
