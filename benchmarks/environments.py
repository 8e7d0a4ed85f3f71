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
ENGINES = ("mujoco", "pybullet")
OTHERS = {
    "OdorSearch-v0": 11,
    "ShapeHandling-v0": 3,
    "NaoExplore-v0": 4,
    "RubbleRescue-v0": 3,
    "SkinGrasp-v0": 4,
}  # episodes


def _timed(work: Callable[[], float]) -> float:
    """Simulated seconds, which `work` returns, for each real one."""
    start = time.perf_counter()
    return work() / (time.perf_counter() - start)


class Episodes:
    """Scripted episodes, with the objects in turn."""

    def __init__(self, name: str, count: int, **arguments: object) -> None:
        self.env, self.count = gym.make(f"polysense/{name}", **arguments), count
        if self.env.unwrapped.rig.duration > 100:  # a rescue's first quarter of a minute
            self.env = gym.make(f"polysense/{name}", **{"duration": 15, **arguments})
        self.episodes: list[tuple[polysense.Scene, list]] = []
        self.resets: list[float] = []
        self.run()

    def speed(self) -> float:
        return _timed(self.run)

    def run(self) -> float:
        env, self.episodes, self.resets = self.env, [], []
        for seed in range(self.count):
            start = time.perf_counter()
            observation, info = env.reset(seed=seed, options=env.unwrapped.catalogue.turn(seed))
            self.resets.append(time.perf_counter() - start)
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


def _row(name: str, blind: Episodes, speed: float, bare: float, peer: float | None = None) -> Row:
    engine, seeing = blind.env.unwrapped.engine, ""
    if any(each.startswith("camera") for each in gym.make(f"polysense/{name}").observation_space):
        seeing = f"; {Episodes(name, blind.count, engine=engine).speed():.0f}x with cameras"
    return (
        f"`{name}`, {engine}",
        f"{speed:.0f}x real time{seeing}; reset {1000 * statistics.median(blind.resets):.0f} ms",
        (f"Gymnasium-Robotics {peer:.0f}x; " if peer else "") + f"bare engine {bare:.0f}x",
        (f"{speed / peer:.1f}x the peer; " if peer else "") + f"{bare / speed:.2f}x the bare time",
    )


def touch_smell(peer_python: str) -> Iterator[Row]:
    script = Path(__file__).with_name("peer_hand.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    hands = [Episodes("TouchSmell-v0", 11, engine=engine, streams=STREAMS) for engine in ENGINES]
    with subprocess.Popen([peer_python, "-P", script], **pipes) as process:

        def peer() -> float:
            print(file=process.stdin, flush=True)
            return next(float(line.split()[1]) for line in process.stdout if line.startswith("speed"))

        rounds = [(peer(), *(each for hand in hands for each in (hand.speed(), hand.bare()))) for _ in range(5)]
    theirs, *ours = map(statistics.median, zip(*rounds, strict=True))
    for hand, speed, bare in zip(hands, ours[::2], ours[1::2], strict=True):
        yield _row("TouchSmell-v0", hand, speed, bare, theirs)


def others() -> Iterator[Row]:
    for (name, count), engine in product(OTHERS.items(), ENGINES):
        streams = [each for each in gym.make(f"polysense/{name}").observation_space if not each.startswith("camera")]
        blind = Episodes(name, count, engine=engine, streams=streams)
        rounds = [(blind.speed(), blind.bare()) for _ in range(3)]
        yield _row(name, blind, *map(statistics.median, zip(*rounds, strict=True)))
