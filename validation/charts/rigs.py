"""A view of each rig, in the middle of a scripted episode."""

from functools import partial

import gymnasium as gym
from matplotlib.axes import Axes

from validation.charts.common import Sheet, show_image
from validation.episodes import play

SEED = 1
SKIN_GRASP_STREAMS = ["skin", "wrist_force", *(f"camera_{number}" for number in range(6))]


def _draw_rig(name: str, steps: int, streams: list[str], ax: Axes, **options: object) -> None:
    """`streams` are those that the agent needs beside the joints, and `options` are the reset's."""
    env = gym.make(name, render_mode="rgb_array", streams=["joints", *streams])
    play(env, SEED, steps, **options)
    show_image(ax, env.render(), env.spec.name + f"-v{env.spec.version}")


def _draw_nao_camera(ax: Axes) -> None:
    env = gym.make("polysense/NaoExplore-v0", sensors={"camera": {"width": 640, "height": 480, "rate": 1}})
    show_image(ax, play(env, SEED, 200, object="toy_corn").observations["camera"][-1], "What the NAO sees")


PANELS = (
    partial(_draw_rig, "polysense/TouchSmell-v0", 250, ["touch"], object="orange"),
    partial(_draw_rig, "polysense/ShapeHandling-v0", 150, ["orientation"], object="lat15"),
    partial(_draw_rig, "polysense/NaoExplore-v0", 200, [], object="red_mesh_sponge"),
    _draw_nao_camera,
    partial(_draw_rig, "polysense/RubbleRescue-v0", 550, ["touch", "smell", "wrist_force"], object="arm"),
    partial(_draw_rig, "polysense/SkinGrasp-v0", 80, SKIN_GRASP_STREAMS, object="hard_cone"),
    partial(_draw_rig, "polysense/OdorSearch-v0", 60, ["smell", "wind"]),
    partial(_draw_rig, "examples.panda:Panda-v0", 350, ["skin"]),
)
SHEET = Sheet("rigs", 4, PANELS)
