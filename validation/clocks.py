"""Streams at three rates from twins with a drifting clock, for ten real minutes: `python -m
validation.clocks [SECONDS]`.

Each sample's value says when, on the host's clock, it was really taken. So its time stamp can be checked.
"""

import sys
import tempfile
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import polysense  # noqa: F401
from polysense.hardware_bridge.twin.boards import GasServer, LinesServer
from polysense.hardware_bridge.twin.ni_card import NiServer
from polysense.hardware_bridge.twin.server import LOOPBACK, Moment

DRIFT, NAME = 500e-6, "polysense/TouchSmell-v0"


def serve(servers, stop):
    start, step = time.monotonic(), 0
    while not stop.is_set():
        step += 1
        time.sleep(max((due := start + 0.02 * step / (1 + DRIFT)) - time.monotonic(), 0))
        values = {
            "touch": np.full((5, 14), 300 * (due % 1)),
            "smell": np.full(6, due % 1),
            "joints": np.full(14, due % 1),
        }
        for server in servers:
            server.publish(Moment(values, {"touch", "joints", *["smell"] * (step % 5 == 0)}, 0.02 * step))


def errors(seconds):
    """By stream: each new sample's stamp less its true time, from the tenth second on."""
    specs, stop = gym.make(NAME).unwrapped.specs, threading.Event()
    with tempfile.TemporaryDirectory() as folder:
        servers = {
            "touch": NiServer(LOOPBACK, specs["touch"]),
            "smell": GasServer(Path(folder, "a"), specs["smell"]),
            "joints": LinesServer(Path(folder, "b"), specs["joints"]),
        }
        for server in servers.values():
            server.become("mend")
        (feeder := threading.Thread(target=serve, args=(servers.values(), stop))).start()
        sources = {name: server.device for name, server in servers.items()}
        env, found = gym.make(NAME, streams=list(servers), sources=sources, duration=seconds).unwrapped, {}
        try:
            over = not env.reset()
            while not over:
                observation, _, _, over, info = env.step(np.zeros(14))
                for name in (name for name in servers if info["valid"][name] and info["time"] > 10):
                    true = float(observation[name].flat[0]) / (300 if name == "touch" else 1)
                    stamp = info["sample_time"][name]
                    found.setdefault(name, {}).setdefault(
                        stamp, (stamp + env.suite.pacer.origin - true + 0.5) % 1 - 0.5
                    )
        finally:
            stop.set()
            feeder.join()
            env.close()
            for server in servers.values():
                server.become("unplug")
    return {name: np.array(list(each.values())) for name, each in found.items()}


if __name__ == "__main__":
    every = errors(float(sys.argv[1]) if sys.argv[1:] else 600)
    for name, each in every.items():
        print(f"{name}: {len(each)} samples, from {1000 * each.min():.2f} to {1000 * each.max():.2f} ms off")
    print(f"so any two are within {1000 * np.ptp(np.concatenate(list(every.values()))):.2f} ms")
