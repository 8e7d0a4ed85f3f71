from functools import cache, partial

import gymnasium as gym

import polysense
from validation.charts.common import picture


@cache
def _moments():
    """The pile, the first touch, the second piece in the air, and the end."""
    env = gym.make("polysense/RubbleRescue-v0", engine="mujoco", render_mode="rgb_array", streams=READS)
    observation, info = env.reset(seed=14, options={"object": "arm"})
    agent, found, carrying = polysense.agents.scripted(env, 14), {"The pile": env.render()}, 0
    while "is_success" not in info:
        observation, *_, info = env.step(agent.act(observation))
        carrying = carrying + 1 if agent.phase == "carry" and agent.body.weight > 1 else 0
        if info["time"] > 12 and agent.body.fingertip_forces.any() and len(found) == 1:
            found["Feeling"] = env.render()
        if carrying == 15 and len(found) == 2:
            found["Carrying"] = env.render()
    return [*found.items(), (f"Reported after {info['time']:.0f} s", env.render())]


def _moment(number, ax):
    title, image = _moments()[number]
    picture(ax, image, title)


READS = ["touch", "smell", "joints", "wrist_force"]
PANELS = tuple(partial(_moment, number) for number in range(4))
