"""Whole environments, through `gymnasium.make`, with the scripted agent and resets included."""

import statistics
import subprocess
import sys
import time
from argparse import Namespace
from itertools import product
from pathlib import Path

import gymnasium as gym
import numpy as np

import polysense
from benchmarks.timing import format_timings, time_once
from validation.figures import ENGINES, Figures, Place, format_verdict

HAND = "TouchSmell-v0"
HAND_STREAMS = ["touch", "smell", "sound", "joints"]
HAND_EPISODES = 11  # one of each object
OTHER_EPISODES = {
    "OdorSearch-v0": 11,
    "ShapeHandling-v0": 3,
    "NaoExplore-v0": 4,
    "RubbleRescue-v0": 3,
    "SkinGrasp-v0": 4,
}
RESCUE_DURATION = 15  # s, since a whole rescue takes minutes

# The targets. Overhead is the time with the senses over the bare engine's time.
MIN_SPEEDUP_OVER_PEER = {"mujoco": 3, "pybullet": 1}
MAX_HAND_OVERHEAD_ON_PYBULLET = 1.25
MAX_OVERHEAD = 1.5

HEADER = ["Environment", "Speed", "With cameras", "Reset", "Bare engine", "Overhead"]


class ScriptedEpisodes:
    """Episodes of the scripted agent, with the objects in turn. They run once when made, which warms the caches.

    Args:
        name: The environment's, without `polysense/`.
        count: How many episodes a run has.
        **arguments: For `gymnasium.make`.

    Attributes:
        scenes: Each episode's scene, in the last run.
        actions: Each episode's actions, in the last run.
        reset_times: The seconds that each reset took, in the last run.
    """

    def __init__(self, name: str, count: int, **arguments: object) -> None:
        if name == "RubbleRescue-v0":
            arguments.setdefault("duration", RESCUE_DURATION)
        self.name = name
        self.count = count
        self.env = gym.make(f"polysense/{name}", **arguments)
        self.scenes: list[polysense.Scene] = []
        self.actions: list[list[np.ndarray]] = []
        self.reset_times: list[float] = []
        self.run()

    @property
    def duration(self) -> float:
        """The simulated seconds in the last run."""
        return sum(map(len, self.actions)) * self.env.unwrapped.dt

    def run(self) -> None:
        """Run the episodes."""
        env = self.env
        self.scenes = []
        self.actions = []
        self.reset_times = []
        for seed in range(self.count):
            start = time.perf_counter()
            observation, info = env.reset(seed=seed, options=env.unwrapped.catalogue.turn(seed))
            self.reset_times.append(time.perf_counter() - start)
            agent = polysense.agents.scripted(env, seed)
            actions = []
            while "is_success" not in info:
                actions.append(agent.act(observation))
                observation, *_, info = env.step(actions[-1])
            self.scenes.append(env.unwrapped.world.scene)
            self.actions.append(actions)

    def measure_speed(self) -> float:
        """Run the episodes, and return the real-time factor: simulated seconds for each second of wall time."""
        elapsed = time_once(self.run)
        return self.duration / elapsed

    def measure_bare_speed(self) -> float:
        """Return the real-time factor of the last run's scenes and setpoints, with no contact read and no sense."""
        env = self.env.unwrapped
        plans = [[env.actions.targets(action) for action in actions] for actions in self.actions]

        def replay() -> None:
            for scene, plan in zip(self.scenes, plans, strict=True):
                world = polysense.World(scene, env.engine, env.rig.rate, env.rig.substeps)
                driven = np.array(scene.robot.driven)
                world.send(plan[0][: len(driven)])  # which gives the engine its stiffnesses
                setpoints = world.engine.servos["target"]
                if arrival := scene.placements[0].arrival:
                    world.engine.place(scene.body(0), arrival.pose)
                for targets in plan[1:]:
                    setpoints[driven] = targets[: len(driven)]
                    world.engine.coast()
                world.close()

        return self.duration / time_once(replay)


def _list_default_streams(name: str) -> list[str]:
    return list(gym.make(f"polysense/{name}").observation_space)


def _format_speeds(episodes: ScriptedEpisodes, speed: float, bare_speed: float) -> list[str]:
    """The cells under `HEADER`. The same episodes are timed once more with the cameras, if there are any."""
    engine = episodes.env.unwrapped.engine
    with_cameras = ""
    if any(stream.startswith("camera") for stream in _list_default_streams(episodes.name)):
        with_cameras = f"{ScriptedEpisodes(episodes.name, episodes.count, engine=engine).measure_speed():.0f}x"
    return [
        f"`{episodes.name}`, {ENGINES[engine]}",
        f"{speed:.0f}x",
        with_cameras,
        f"{1000 * statistics.median(episodes.reset_times):.0f} ms",
        f"{bare_speed:.0f}x",
        f"{bare_speed / speed:.2f}",
    ]


def _measure_peer(process: subprocess.Popen) -> tuple[float, str]:
    """Have `peer_hand.py` run once. Returns its real-time factor, and its MuJoCo's version."""
    print(file=process.stdin, flush=True)
    for line in process.stdout:
        if line.startswith("speed"):
            _, speed, version = line.split()
            return float(speed), version
    raise SystemExit("the peer stopped; --peer-python needs the packages in benchmarks/peers.txt")


def time_hand(options: Namespace) -> Figures:
    """Time the five-finger hand on each engine, in turns with Gymnasium-Robotics' hand.

    Args:
        options: `peer_python` is the peer's interpreter. With `quick`, there is one round of one episode.

    Returns:
        The table and the README's sentence, or nothing if there is no peer.
    """
    if not options.peer_python:
        print("the hand is left out, since it needs --peer-python", file=sys.stderr)
        return {}
    count = 1 if options.quick else HAND_EPISODES
    hands = {engine: ScriptedEpisodes(HAND, count, engine=engine, streams=HAND_STREAMS) for engine in ENGINES}
    peer_speeds = []
    samples = {engine: [] for engine in ENGINES}
    command = [options.peer_python, "-P", Path(__file__).with_name("peer_hand.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for _ in range(1 if options.quick else 5):
            peer_speed, peer_version = _measure_peer(process)
            peer_speeds.append(peer_speed)
            for engine, episodes in hands.items():
                samples[engine].append((episodes.measure_speed(), episodes.measure_bare_speed()))
    peer_speed = statistics.median(peer_speeds)

    rows = []
    speeds = {}
    for engine, episodes in hands.items():
        speed, bare_speed = np.median(samples[engine], axis=0)
        speeds[engine] = speed
        speedup = speed / peer_speed
        target = MIN_SPEEDUP_OVER_PEER[engine]
        verdicts = f"{target}x the peer: {format_verdict(speedup >= target)}"
        if engine == "pybullet":
            met = bare_speed / speed <= MAX_HAND_OVERHEAD_ON_PYBULLET
            verdicts += f". Overhead of {MAX_HAND_OVERHEAD_ON_PYBULLET}: {format_verdict(met)}"
        rows.append([*_format_speeds(episodes, speed, bare_speed), f"{speedup:.1f}x", verdicts])
    table = format_timings([*HEADER, "Over the peer", "Targets"], rows)
    peer = f"The peer ran at {peer_speed:.0f}x, on MuJoCo {peer_version}."
    headline = (
        f"- The hand runs at {speeds['mujoco']:.0f} times real time with touch, smell, sound and joints, on one core. "
        f"That is {speeds['mujoco'] / peer_speed:.1f} times the\n  speed of Gymnasium-Robotics' touch-only hand. "
        f"On PyBullet it runs at {speeds['pybullet']:.0f} times, "
        f"or {speeds['pybullet'] / peer_speed:.1f} of that hand's."
    )
    return {Place("docs/speed.md", "hand"): f"{table}\n{peer}", Place("README.md", "hand"): headline}


def time_other_environments(options: Namespace) -> Figures:
    """Time every other environment on each engine, in turns with the bare engine.

    Args:
        options: With `quick`, there is one round of one episode.

    Returns:
        The table.
    """
    rows = []
    for name, engine in product(OTHER_EPISODES, ENGINES):
        streams = [stream for stream in _list_default_streams(name) if not stream.startswith("camera")]
        count = 1 if options.quick else OTHER_EPISODES[name]
        episodes = ScriptedEpisodes(name, count, engine=engine, streams=streams)
        samples = [(episodes.measure_speed(), episodes.measure_bare_speed()) for _ in range(1 if options.quick else 3)]
        speed, bare_speed = np.median(samples, axis=0)
        rows.append([*_format_speeds(episodes, speed, bare_speed), format_verdict(bare_speed / speed <= MAX_OVERHEAD)])
    return {Place("docs/speed.md", "environments"): format_timings([*HEADER, f"Target: {MAX_OVERHEAD}"], rows)}
