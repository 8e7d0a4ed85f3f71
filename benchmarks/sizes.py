"""What ten times as much costs, on MuJoCo; and a dataset's writing and reading."""

import os
import statistics
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import h5py
import numpy as np
import trimesh

import polysense
from benchmarks.environments import Episodes
from benchmarks.senses import Row
from benchmarks.timing import once, race
from polysense.datasets.recorder import Recorder
from validation.episodes import HAND, play


def _mesh(triangles: int) -> Iterator[str]:
    """A bumpy ring, which needs several hulls."""
    around = round((triangles / 4) ** 0.5)
    mesh = trimesh.creation.torus(0.03, 0.014, 2 * around, around)
    mesh.vertices *= 1 + 0.03 * np.sin(300 * mesh.vertices).prod(1, keepdims=True)
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, POLYSENSE_CACHE=folder):
        mesh.export(path := Path(folder) / "ring.stl")
        gym.make(HAND, engine="mujoco").reset(seed=0)  # the hand's own entries

        def first_step() -> None:
            play(gym.make(HAND, engine="mujoco", objects=[polysense.load_object(path)]), steps=1)

        yield f"{once(first_step):.1f} s; cached, {once(first_step):.1f} s"
        grasps = Episodes("TouchSmell-v0", 2, engine="mujoco", objects=[polysense.load_object(path)])
        yield f"{grasps.speed():.0f}x real time"


def _pile(pieces: int) -> str:
    scene = {"pieces": pieces, "beside": pieces // 2, "burial": 0.1}
    piles = Episodes(
        "RubbleRescue-v0", 2, engine="mujoco", scene=scene, streams=["touch", "smell", "joints"], duration=5
    )
    piles.run()
    stepping = once(piles.run) - sum(piles.resets)
    bodies = statistics.mean(len(scene.placements) for scene, _ in piles.episodes)
    return f"{bodies:.0f} bodies: reset {statistics.mean(piles.resets):.2f} s; {10 / stepping:.0f}x real time"


def _episode(seconds: float) -> str:
    with tempfile.TemporaryDirectory() as folder:
        generate = partial(polysense.generate, "ShapeHandling-v0", episodes=1, engine="mujoco", duration=seconds)
        spent = once(partial(generate, out=Path(folder) / "timed"))
        tracemalloc.start()
        size = generate(out=Path(folder) / "traced")[0].path.stat().st_size
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return f"{spent:.1f} s; {size / 1e6:,.0f} MB in {peak / 1e6:.0f} MB of memory"


def rows() -> Iterator[tuple[str, ...]]:
    names = "A ring of 50,000 triangles, to its first step", "Grasping it, with the camera"
    yield from zip(names, list(_mesh(50_000)), list(_mesh(500_000)), strict=True)
    yield "A pile of 2 pieces and 1 beside", _pile(2), _pile(20)
    Episodes("ShapeHandling-v0", 1, engine="mujoco", duration=1)
    yield "Generating 10 s of `ShapeHandling-v0`", _episode(10), _episode(100)


def storage() -> Iterator[Row]:
    """One default episode of the hand, beside h5py on arrays that are already stacked. Both wait for the disk."""
    env = gym.make(HAND, engine="mujoco")
    observation, info = env.reset(seed=0)
    steps = [(observation, info)]
    while "is_success" not in info:
        observation, *_, info = env.step(action := np.zeros(env.action_space.shape))
        steps.append((observation, info))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        episode = polysense.generate(HAND, folder / "data", 1, engine="mujoco")[0]
        arrays = {stream: recording.values for stream, recording in episode.items()}

        def write() -> None:
            recorder = Recorder(env.unwrapped.specs, folder)
            for step in steps:
                recorder.observe(*step)
                recorder.act(action, 0.0, False, False)
            recorder.save(folder / "ours.h5", {})

        def write_plainly() -> None:
            with h5py.File(folder / "plain.h5", "w") as file:
                file.update(arrays)
                file.flush()
                os.fsync(file.id.get_vfd_handle())

        def read_plainly() -> None:
            with h5py.File(episode.path) as file:
                for stream in arrays:
                    file[f"streams/{stream}/values"][()]

        def read() -> None:
            for recording in polysense.open_dataset(folder / "data")[0].values():
                recording.part(slice(None))

        for work, ours, theirs in (("Writing", write, write_plainly), ("Opening and reading", read, read_plainly)):
            mine, plain = race({"ours": ours, "theirs": theirs}).values()
            size = sum(each.nbytes for each in arrays.values()) / 1e6
            times = f"{1000 * mine:.0f} ms", f"h5py {1000 * plain:.0f} ms", f"{mine / plain:.1f}x its time"
            yield f"{work} an episode of {size:.0f} MB", *times
