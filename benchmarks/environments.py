"""Whole environments, through `gymnasium.make`, with the scripted agent and resets included."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import gymnasium as gym
import numpy as np

import polysense
from benchmarks.senses import Row

STREAMS = ["touch", "smell", "sound", "joints"]
ROUNDS = 5


def _timed(work: Callable[[], float]) -> float:
    """Simulated seconds, which `work` returns, for each real one."""
    start = time.perf_counter()
    return work() / (time.perf_counter() - start)


class Episodes:
    """Eleven scripted episodes; for the hand, one on each object."""

    def __init__(self, engine: str, streams: list[str] | None, name: str = "TouchSmell-v0") -> None:
        self.env = gym.make(f"polysense/{name}", engine=engine, streams=streams)
        if self.env.unwrapped.rig.duration > 100:  # a rescue's first quarter of a minute
            self.env = gym.make(f"polysense/{name}", engine=engine, streams=streams, duration=15)
        self.episodes: list[tuple[polysense.Scene, list]] = []
        self.run()

    def run(self) -> float:
        env, self.episodes = self.env, []
        for seed in range(11):
            observation, info = env.reset(seed=seed, options=env.unwrapped.catalogue.turn(seed))
            agent, actions = polysense.agents.scripted(env, seed), []
            while "is_success" not in info:
                actions.append(agent.act(observation))
                observation, *_, info = env.step(actions[-1])
            self.episodes.append((env.unwrapped.world.scene, actions))
        return sum(len(actions) for _, actions in self.episodes) * env.unwrapped.dt

    def bare(self) -> float:
        """Simulated seconds a second for the same scenes and targets, with no contact read and no sense."""
        env = self.env.unwrapped
        plans = [(scene, [env.actions.targets(action) for action in actions]) for scene, actions in self.episodes]

        def work() -> float:
            for scene, plan in plans:
                world = polysense.World(scene, env.engine, env.rig.rate, env.rig.substeps)
                plan = [each[: len(scene.robot.driven)] for each in plan]
                world.send(plan[0])  # which gives the engine its stiffnesses
                targets, driven = world.engine.servos["target"], np.array(scene.robot.driven)
                if arrival := scene.placements[0].arrival:
                    world.engine.place(scene.body(0), arrival.pose)
                for each in plan[1:]:
                    targets[driven] = each
                    world.engine.coast()
                world.close()
            return sum(len(plan) for _, plan in plans) * env.dt

        return _timed(work)


def touch_smell(peer_python: str) -> Iterator[Row]:
    script = Path(__file__).with_name("peer_hand.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    hands = {engine: Episodes(engine, STREAMS) for engine in ("mujoco", "pybullet")}
    with subprocess.Popen([peer_python, "-P", script], **pipes) as process:

        def peer() -> float:
            print(file=process.stdin, flush=True)
            return next(float(line.split()[1]) for line in process.stdout if line.startswith("speed"))

        rounds = [
            (peer(), *(each for hand in hands.values() for each in (_timed(hand.run), hand.bare())))
            for _ in range(ROUNDS)
        ]
    theirs, *ours = map(statistics.median, zip(*rounds, strict=True))
    for engine, speed, bare in zip(hands, ours[::2], ours[1::2], strict=True):
        peers = f"Gymnasium-Robotics {theirs:.0f}x; bare engine {bare:.0f}x"
        yield (
            f"`TouchSmell-v0`, {engine}",
            f"{speed:.0f}x real time",
            peers,
            f"{speed / theirs:.1f}x the peer; {bare / speed:.2f}x the bare time",
        )
    for engine in hands:
        yield (
            f"The same with its camera, {engine}",
            f"{_timed(Episodes(engine, None).run):.0f}x real time",
            "none",
            "",
        )


def others() -> Iterator[Row]:
    """Every other environment, without its camera and then with it."""
    names = "OdorSearch-v0", "ShapeHandling-v0", "NaoExplore-v0", "RubbleRescue-v0", "SkinGrasp-v0"
    for name, engine in product(names, ("mujoco", "pybullet")):
        usual = list(gym.make(f"polysense/{name}").observation_space)
        blind = Episodes(engine, [each for each in usual if not each.startswith("camera")], name)
        speed, bare = _timed(blind.run), blind.bare()
        seeing = f"; {_timed(Episodes(engine, None, name).run):.0f}x with its camera" if "camera" in str(usual) else ""
        ratio = f"{bare / speed:.1f}x the bare time"
        yield f"`{name}`, {engine}", f"{speed:.0f}x real time{seeing}", f"bare engine {bare:.0f}x", ratio
