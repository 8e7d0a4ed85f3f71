import gymnasium as gym
import numpy as np

from validation.charts.common import ENGINES, picture
from validation.episodes import play


def _show(ax, name, steps, **options):
    env = gym.make(name, render_mode="rgb_array", streams=["joints", *options.pop("streams")])
    play(env, 1, steps, **options)
    picture(ax, env.render(), name.split("/")[-1].split(":")[-1])


def _success(name, engine, streams, episodes):
    env = gym.make(name, engine=engine, streams=streams)
    return int(np.sum([play(env, seed)[1][-1]["is_success"] for seed in range(5000, 5000 + episodes)]))


def touch_smell(ax):
    _show(ax, name := "polysense/TouchSmell-v0", 250, object="orange", streams=["touch"])
    return {engine: f"{_success(name, engine, ['touch', 'joints'], 200)} of 200" for engine in ENGINES}


def odor_search(ax):
    _show(ax, name := "polysense/OdorSearch-v0", 60, streams=["smell", "wind"])
    found = {engine: _success(name, engine, None, 100) for engine in ENGINES}
    return "of 100", found, {"with no smell": _success(name, "pybullet", ["wind", "joints"], 100)}


def panda(ax):
    _show(ax, name := "examples.panda:Panda-v0", 350, streams=["skin"])
    return {engine: f"{_success(name, engine, ['skin'], 50)} of 50" for engine in ENGINES}


def shape_handling(ax):
    _show(ax, "polysense/ShapeHandling-v0", 150, object="lat15", streams=["orientation"])


def nao(ax):
    _show(ax, "polysense/NaoExplore-v0", 200, object="red_mesh_sponge", streams=[])


def nao_camera(ax):
    env = gym.make("polysense/NaoExplore-v0", sensors={"camera": {"width": 640, "height": 480, "rate": 1}})
    picture(ax, play(env, 1, 200, object="toy_corn")[0]["camera"][-1], "What the NAO sees")


def rubble_rescue(ax):
    _show(ax, "polysense/RubbleRescue-v0", 550, object="arm", streams=["touch", "smell", "wrist_force"])


def skin_grasp(ax):
    cameras = [f"camera_{i}" for i in range(6)]
    _show(ax, "polysense/SkinGrasp-v0", 80, object="hard_cone", streams=["skin", "wrist_force", *cameras])


PANELS = touch_smell, shape_handling, nao, nao_camera, rubble_rescue, skin_grasp, odor_search, panda
