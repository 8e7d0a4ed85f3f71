"""What ten times as much costs, on MuJoCo."""

import os
import statistics
import tempfile
import tracemalloc
from argparse import Namespace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import trimesh

import polysense
from benchmarks.environments import ScriptedEpisodes
from benchmarks.timing import format_timings, time_once
from validation.episodes import HAND, play
from validation.figures import Figures, Place

WORK = (
    "A ring of 50,000 triangles, to its first step",
    "Grasping that ring, with the camera",
    "A pile of 2 pieces and 1 beside",
    "Generating 10 s of `ShapeHandling-v0`",
)


def time_sizes(options: Namespace) -> Figures:
    """Time a mesh, a pile and a stored episode, each at two sizes.

    Args:
        options: With `quick`, the larger size is left out.

    Returns:
        The table.
    """
    ScriptedEpisodes("ShapeHandling-v0", 1, duration=1)  # warms the caches

    def time_column(scale: int) -> list[str]:
        return [*_time_mesh(50_000 * scale), _time_pile(2 * scale), _time_generation(10 * scale)]

    small = time_column(1)
    large = [""] * len(WORK) if options.quick else time_column(10)
    rows = zip(WORK, small, large, strict=True)
    return {Place("docs/speed.md", "sizes"): format_timings(["Work", "Small", "Ten times as large"], rows)}


def _time_mesh(triangles: int) -> tuple[str, str]:
    """The cells for loading and for grasping a bumpy ring, which needs several convex hulls."""
    minor_sections = round((triangles / 4) ** 0.5)
    mesh = trimesh.creation.torus(0.03, 0.014, 2 * minor_sections, minor_sections)
    mesh.vertices *= 1 + 0.03 * np.sin(300 * mesh.vertices).prod(axis=1, keepdims=True)
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, POLYSENSE_CACHE=folder):
        path = Path(folder) / "ring.stl"
        mesh.export(path)
        gym.make(HAND).reset(seed=0)  # caches the hand's own entries

        def take_first_step() -> None:
            play(gym.make(HAND, objects=[polysense.load_object(path)]), steps=1)

        cold = time_once(take_first_step)
        cached = time_once(take_first_step)
        speed = ScriptedEpisodes("TouchSmell-v0", 2, objects=[polysense.load_object(path)]).measure_speed()
    return f"{cold:.1f} s; cached, {cached:.1f} s", f"{speed:.0f}x real time"


def _time_pile(pieces: int) -> str:
    scene = {"pieces": pieces, "beside": pieces // 2, "burial": 0.1}
    episodes = ScriptedEpisodes("RubbleRescue-v0", 2, scene=scene, streams=["touch", "smell", "joints"], duration=5)
    episodes.run()
    stepping_time = time_once(episodes.run) - sum(episodes.reset_times)
    bodies = statistics.mean(len(scene.placements) for scene in episodes.scenes)
    reset_time = statistics.mean(episodes.reset_times)
    return f"{bodies:.0f} bodies: reset {reset_time:.2f} s; {episodes.duration / stepping_time:.0f}x real time"


def _time_generation(seconds: float) -> str:
    """Tracing memory is slow, so the episode is generated a second time for that."""
    generate = partial(polysense.generate, "ShapeHandling-v0", episodes=1, duration=seconds)
    with tempfile.TemporaryDirectory() as folder:
        elapsed = time_once(partial(generate, out=Path(folder) / "timed"))
        tracemalloc.start()
        file_size = generate(out=Path(folder) / "traced")[0].path.stat().st_size
        _, peak_memory = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return f"{elapsed:.1f} s; {file_size / 1e6:,.0f} MB in {peak_memory / 1e6:.0f} MB of memory"
