"""A recording that is cut off at any byte keeps every step that was whole."""

import dataclasses

import numpy as np

from polysense import StreamSpec, open_dataset
from polysense.datasets.journal import Journal
from polysense.datasets.writing import open_for_writing

SPEC = StreamSpec("force", (2,), "float32", "N", 5.0, 0, 100)  # a sample every other step
MANIFEST = {"control_rate": 10.0, "streams": {"force": {**dataclasses.asdict(SPEC), "origin": "real"}}}


def write_journal(folder, steps):
    """Return the journal's path, and its length after the reset and after each step."""
    lengths = []
    with open_for_writing(folder, MANIFEST):
        journal = Journal(folder, {"episode": 0, "label": "lime", "split": "train"})
        for step in range(steps + 1):
            sample = step // 2
            info = {"sample_time": {"force": sample / SPEC.rate}, "valid": {"force": True}, "late": 0.01 * (step == 2)}
            outcome = (np.array([step]), 0.5, False, step == steps, "press") if step else None
            journal.add({"force": np.full(2, sample, np.float32)}, info, outcome)
            lengths.append(journal.path.stat().st_size)
        journal.close()
    return journal.path, lengths


def test_a_whole_journal_becomes_an_episode_with_each_sample_once(tmp_path):
    path, _ = write_journal(tmp_path, 4)
    (episode,) = open_dataset(tmp_path)
    assert episode["force"].values[:, 0].tolist() == [0, 1, 2] and episode["force"].times.tolist() == [0, 0.2, 0.4]
    assert episode.actions.ravel().tolist() == [1, 2, 3, 4] and episode.phases == [("press", 0, 0.4)]
    expected = {"steps": 4, "return": 2.0, "cut_short": False, "late_steps": 1, "most_late": 0.01}
    assert {key: episode.meta[key] for key in expected} == expected
    assert not path.exists()


def test_a_journal_that_is_cut_off_keeps_its_whole_steps(tmp_path):
    path, lengths = write_journal(tmp_path / "whole", 4)
    data = path.read_bytes()
    # Inside a step's last bytes, which are its header's or its sample's, and inside the next one's header.
    for cut in [length + offset for length in lengths[:-1] for offset in (-1, 0, 5)]:
        path, _ = write_journal(tmp_path / str(cut), 4)
        path.write_bytes(data[:cut])
        whole_steps = sum(length <= cut for length in lengths[1:])
        found = [(episode.meta["steps"], episode.meta["cut_short"]) for episode in open_dataset(tmp_path / str(cut))]
        assert found == ([(whole_steps, True)] if whole_steps else [])
