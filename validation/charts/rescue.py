"""Four moments of a rescue."""

from functools import cache, partial

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes

import polysense
from polysense.agents.rescuer.agent import READS
from validation.charts.common import Sheet, show_image

SEED = 14
PROBING_AFTER = 12  # s, by when the rescuer has finished sniffing
CARRIED_WEIGHT = 1  # N at the wrist, above which a piece is in the hand
CARRIED_STEPS = 15


@cache
def _render_moments() -> list[tuple[str, np.ndarray]]:
    """The titles and images of the pile, the first touch, a piece in the air, and the end."""
    env = gym.make("polysense/RubbleRescue-v0", render_mode="rgb_array", streams=list(READS))
    observation, info = env.reset(seed=SEED, options={"object": "arm"})
    agent = polysense.agents.scripted(env, SEED)
    moments = [("The pile", env.render())]
    steps_carried = 0
    while "is_success" not in info:
        observation, *_, info = env.step(agent.act(observation))
        is_carrying = agent.phase == "carry" and agent.body.weight > CARRIED_WEIGHT
        steps_carried = steps_carried + 1 if is_carrying else 0
        if len(moments) == 1 and info["time"] > PROBING_AFTER and agent.body.fingertip_forces.any():
            moments.append(("Probing", env.render()))
        if len(moments) == 2 and steps_carried == CARRIED_STEPS:
            moments.append(("Carrying", env.render()))
    return [*moments, (f"Reported after {info['time']:.0f} s", env.render())]


def _draw_moment(number: int, ax: Axes) -> None:
    title, image = _render_moments()[number]
    show_image(ax, image, title)


SHEET = Sheet("rescue", 4, [partial(_draw_moment, number) for number in range(4)])
