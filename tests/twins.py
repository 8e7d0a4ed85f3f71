"""A twin in a process of its own, as users run one."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import gymnasium as gym
import numpy as np

import polysense

# The UR5's ports are fixed, so each of the tests' workers has a loopback address of its own.
HOST = f"127.0.0.{2 + int(os.environ.get('PYTEST_XDIST_WORKER', 'gw0')[2:])}"


class Served:
    def __init__(self, rig, process, config, variables):
        self.rig, self.process, self.config, self.variables = rig, process, config, variables

    def order(self, text):
        print(text, file=self.process.stdin, flush=True)

    def arguments(self, *streams):
        """For just these streams, with time to spare for a busy machine."""
        given = polysense.load_config(self.config)
        sources = {name: each for name, each in given["sources"].items() if name in streams}
        motors = given.get("motors") if "joints" in streams else None
        motors = motors and polysense.drivers.Motors(*motors.drives, stale=0.5, patience=0.6)
        return {"streams": list(streams), "sources": sources, "motors": motors, "duration": 600, "engine": "mujoco"}

    @contextmanager
    def env(self, *streams, **changes):
        env = gym.make(
            f"polysense/{self.rig}", disable_env_checker=True, **self.arguments(*streams) | changes
        ).unwrapped
        try:
            yield env
        finally:
            env.close()


@contextmanager
def twin(rig, folder, *flags):
    config, command = folder / "twin.toml", [sys.executable, "-m", "polysense", "twin", rig, "--engine", "mujoco"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--host", HOST, "--out", config, "--seconds", "900", *flags], **pipes) as process:
        try:
            variables = {}
            while not (line := process.stdout.readline()).startswith("ready"):
                assert line, "the twin did not start"
                variables |= dict([line.split("export ")[1].strip().split("=")] if "export " in line else [])
            yield Served(rig, process, config, variables)
        finally:
            process.terminate()


def until(env, holds, action=None, seconds=25):
    """Step until `holds(observation, info)`, and give those two."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        observation, *_, info = env.step(np.zeros(env.action_space.shape) if action is None else action)
        if holds(observation, info):
            return observation, info
    raise AssertionError(f"it never came about; the last info was {info}")
