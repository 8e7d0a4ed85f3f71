import subprocess
import sys

import gymnasium as gym
import numpy as np

import polysense

HAND = "polysense/TouchSmell-v0"
SMALL_CAMERA = {"camera": {"width": 48, "height": 36}}


def hand(**arguments):
    return gym.make(HAND, **{"engine": "mujoco", "objects": ["stone"], "sensors": SMALL_CAMERA, **arguments})


def play(env, seed=0, steps=None, actions=None, **options):
    """Observations and infos (the reset's first) and actions, of the scripted agent or of given actions."""
    observation, info = env.reset(seed=seed, options=options)
    agent = polysense.agents.scripted(env, seed) if actions is None else None
    observations, infos, taken, over = [observation], [info], [], False
    while not over and len(taken) != (len(actions) if steps is None and agent is None else steps):
        taken.append(agent.act(observation) if agent else actions[len(taken)])
        observation, info["reward"], terminated, truncated, info = env.step(taken[-1])
        observations.append(observation)
        infos.append(info)
        over = terminated or truncated
    return {name: np.array([each[name] for each in observations]) for name in observation}, infos, taken


def assert_same(first, second, names=None):
    assert names or first.keys() == second.keys()
    for name in names or first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name, strict=True)


def contents(dataset):
    """Everything in a dataset, by name."""
    found = {"index": np.array(str(dataset.table.to_pylist()))}
    for i, episode in enumerate(dataset):
        found |= {f"{i} actions": episode.actions, f"{i} rewards": episode.rewards}
        for name, recording in episode.items():
            found |= {f"{i} {name}": recording.values, f"{i} {name} times": recording.times}
    return found


def python(code, *arguments, **how):
    """What a fresh interpreter prints."""
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, **how
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
