"""`polysense twin` in a process of its own, as users run it."""

import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import gymnasium as gym
import numpy as np

import polysense

# The UR5's ports are fixed, so each of the tests' workers has a loopback address of its own.
HOST = f"127.0.0.{2 + int(os.environ.get('PYTEST_XDIST_WORKER', 'gw0')[2:])}"
HAND = "polysense/TouchSmell-v0"


class ServedRig:
    def __init__(self, rig, process, config, variables):
        self.rig = rig
        self.process = process
        self.config = config
        self.variables = variables

    def order(self, text):
        print(text, file=self.process.stdin, flush=True)

    def load_arguments(self, *streams):
        given = polysense.load_config(self.config)
        sources = {name: device for name, device in given["sources"].items() if name in streams}
        motors = given.get("motors") if "joints" in streams else None
        return {"streams": list(streams), "sources": sources, "motors": motors, "duration": 600, "engine": "mujoco"}

    def open_env(self, *streams, **changes):
        arguments = self.load_arguments(*streams) | changes
        return closing(gym.make(f"polysense/{self.rig}", disable_env_checker=True, **arguments).unwrapped)


@contextmanager
def serve_rig(rig, folder, *flags):
    config = folder / "twin.toml"
    command = [sys.executable, "-m", "polysense", "twin", rig, "--engine", "mujoco", "--host", HOST, "--out", config]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--seconds", "900", *flags], **pipes) as process:
        try:
            variables = {}
            while not (line := process.stdout.readline()).startswith("ready"):
                assert line, "the emulators did not start"
                if "export " in line:
                    name, value = line.split("export ")[1].strip().split("=")
                    variables[name] = value
            yield ServedRig(rig, process, config, variables)
        finally:
            process.terminate()


def step_until(env, holds, action=None, seconds=25):
    """Step until `holds(observation, info)`, and give those two."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        observation, *_, info = env.step(np.zeros(env.action_space.shape) if action is None else action)
        if holds(observation, info):
            return observation, info
    raise AssertionError(f"it never came about; the last info was {info}")


def is_valid(stream):
    return lambda observation, info: info["valid"][stream]


def break_and_mend(order, env, stream, device, states):
    env.reset()
    for state in states:
        step_until(env, is_valid(stream))
        order(f"{state} {device}")
        _, broken = step_until(env, lambda observation, info: not info["valid"][stream])
        assert broken["problems"][stream]
        step_until(env, lambda observation, info, broken=broken: info["time"] > broken["time"] + 0.45)
        for _ in range(10):  # nothing is passed off as fresh while it lasts
            _, info = step_until(env, lambda observation, info: True)
            assert not info["valid"][stream] and info["sample_time"][stream] < info["time"] - 0.4
        order(f"mend {device}")
        _, info = step_until(env, is_valid(stream))
        assert info["sample_time"][stream] > info["time"] - 0.7


def wait_until(holds, seconds=30):
    """For what must come about, however slow the machine is."""
    end = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < end, "it never came about"
        time.sleep(0.005)
