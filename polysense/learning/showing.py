"""A policy's learning curve, and its film."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from polysense.agents import Policy
from polysense.datasets.exporting.plain import write_csv, write_mp4
from polysense.envs.display import Dashboard
from polysense.learning.evaluation import played

FRAMES, LONGEST = 10, 30.0  # a second; s


def write_curve(header: Mapping[str, Any], folder: Path) -> None:
    write_csv(folder / "curve.csv", ["decisions", "seconds", "return", "success"], header["curve"])
    _, seconds, returns, _ = np.array(header["curve"], float).reshape(-1, 4).T
    figure = import_module("matplotlib.figure").Figure((6.4, 3.6), layout="constrained")
    axes, width = figure.add_subplot(), max(len(returns) // 20, 1)
    axes.plot(seconds / 60, returns, ".", color="#9db8d2", ms=3, label="An episode")
    if len(returns):
        means = np.convolve(returns, np.ones(width) / width, "valid")
        axes.plot(seconds[width - 1 :] / 60, means, color="#0b5394", label=f"Mean of the last {width}")
    axes.set(xlabel="Minutes of training", ylabel="Return, while exploring", title=header["environment"])
    axes.legend()
    figure.savefig(folder / "curve.png", dpi=130)


def write_film(env: gym.Env, policy: Policy, path: Path) -> None:
    """One episode, with every stream beside the scene."""
    rate = env.metadata["render_fps"]
    board, every = Dashboard(env.get_wrapper_attr("specs"), rate), max(round(rate / FRAMES), 1)

    def frames() -> Any:
        for step, (observation, _, info) in enumerate(played(env, policy, 0, 0)):
            board.record(observation, info)
            if step % every == 0:
                yield board.draw(env.render())
            if info["time"] >= LONGEST:
                return

    with env:
        write_mp4(path, frames(), rate / every)
