"""Writing and reading a dataset's episode, beside plain h5py."""

import os
import tempfile
from argparse import Namespace
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np

import polysense
from benchmarks.timing import format_timings, race
from polysense.datasets.recorder import Recorder
from validation.episodes import HAND
from validation.figures import Figures, Place


def time_storage(options: Namespace) -> Figures:
    """Time one default episode of the hand. h5py gets arrays that are already stacked. Both wait for the disk.

    Args:
        options: With `quick`, each rival has one turn.

    Returns:
        The table.
    """
    env = gym.make(HAND)
    action = np.zeros(env.action_space.shape)
    observation, info = env.reset(seed=0)
    steps = [(observation, info)]
    while "is_success" not in info:
        observation, *_, info = env.step(action)
        steps.append((observation, info))

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        episode = polysense.generate(HAND, folder / "data", 1)[0]
        arrays = {stream: recording.values for stream, recording in episode.items()}
        megabytes = sum(array.nbytes for array in arrays.values()) / 1e6

        def write() -> None:
            recorder = Recorder(env.unwrapped.specs, folder)
            for step in steps:
                recorder.observe(*step)
                recorder.act(action, 0.0, False, False)
            recorder.save(folder / "ours.h5", {})

        def write_with_h5py() -> None:
            with h5py.File(folder / "plain.h5", "w") as file:
                file.update(arrays)
                file.flush()
                os.fsync(file.id.get_vfd_handle())

        def read() -> None:
            for recording in polysense.open_dataset(folder / "data")[0].values():
                recording.part(slice(None))

        def read_with_h5py() -> None:
            with h5py.File(episode.path) as file:
                for stream in arrays:
                    file[f"streams/{stream}/values"][()]

        rivals_by_work = {
            "Writing": {"ours": write, "h5py": write_with_h5py},
            "Opening and reading": {"ours": read, "h5py": read_with_h5py},
        }
        rows = []
        for work, rivals in rivals_by_work.items():
            ours, plain = race(rivals, 1 if options.quick else 7).values()
            cells = [f"{1000 * ours:.0f} ms", f"{1000 * plain:.0f} ms", f"{ours / plain:.1f}x its time"]
            rows.append([f"{work} an episode of {megabytes:.0f} MB", *cells])
    return {Place("docs/speed.md", "storage"): format_timings(["Work", "polysense", "h5py", "Ratio"], rows)}
