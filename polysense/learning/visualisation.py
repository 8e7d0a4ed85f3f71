"""A policy's learning curve, and a video of it."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from polysense.agents import Policy
from polysense.core.arrays import Array
from polysense.core.video import write_mp4
from polysense.datasets.exporting.plain import write_csv
from polysense.envs.display import Dashboard
from polysense.learning.evaluation import roll_out

VIDEO_FRAME_RATE = 10  # Hz, roughly
MAX_VIDEO_DURATION = 30.0  # s


def write_learning_curve(header: Mapping[str, Any], folder: Path) -> None:
    """Write each training episode's return, as `curve.csv` and `curve.png`.

    Args:
        header: A learned policy's.
        folder: Where the two files go.
    """
    write_csv(folder / "curve.csv", ["decisions", "seconds", "return", "success"], header["curve"])
    _, seconds, returns, _ = np.array(header["curve"], float).reshape(-1, 4).T
    minutes = seconds / 60
    figure = import_module("matplotlib.figure").Figure((6.4, 3.6), layout="constrained")
    axes = figure.add_subplot()
    axes.plot(minutes, returns, ".", color="#9db8d2", ms=3, label="An episode")
    if len(returns):
        window = max(len(returns) // 20, 1)
        moving_average = np.convolve(returns, np.ones(window) / window, "valid")
        axes.plot(minutes[window - 1 :], moving_average, color="#0b5394", label=f"Mean of the last {window}")
    axes.set(xlabel="Minutes of training", ylabel="Return, while exploring", title=header["environment"])
    axes.legend()
    figure.savefig(folder / "curve.png", dpi=130)


def write_video(env: gym.Env, policy: Policy, path: Path) -> None:
    """Record one episode, with every stream beside the scene.

    Args:
        env: One that renders `rgb_array`. It is closed afterwards.
        policy: What acts.
        path: The .mp4 file.
    """
    control_rate = env.metadata["render_fps"]
    steps_per_frame = max(round(control_rate / VIDEO_FRAME_RATE), 1)
    dashboard = Dashboard(env.get_wrapper_attr("specs"), control_rate)

    def render_frames() -> Iterator[Array]:
        for step, (observation, _, info) in enumerate(roll_out(env, policy, seed=0, episode=0)):
            dashboard.record(observation, info)
            if step % steps_per_frame == 0:
                yield dashboard.draw(env.render())
            if info["time"] >= MAX_VIDEO_DURATION:
                return

    with env:
        write_mp4(path, render_frames(), control_rate / steps_per_frame)
