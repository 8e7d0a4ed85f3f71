"""Datasets that earlier releases wrote must open whole."""

from pathlib import Path

import h5py
import pytest

import polysense
from polysense import Windows, open_dataset
from validation.episodes import hand, play

STORED = Path(__file__).parents[1] / "stored"


def test_a_dataset_of_format_1_opens_whole():
    folder = STORED / "format-1"
    (episode,) = open_dataset(folder)
    assert episode.phases == []
    assert episode.label == "stone" and episode.actions.shape == (5, 14)
    assert set(episode.truth) == {"poses", "contacts", "clean", "bodies"}
    with h5py.File(episode.path) as file:
        assert set(episode) == set(file["streams"]) == {"touch", "smell", "sound", "camera", "joints"}
        for name, recording in episode.items():
            assert (recording.values == file[f"streams/{name}/values"][()]).all() and recording.times[-1] == 0.1
    assert (play(hand(sources=episode), actions=episode.actions)[0]["joints"] == episode["joints"].values).all()


def test_a_dataset_of_format_2_opens_whole():
    (episode,) = open_dataset(STORED / "format-2")
    assert episode.phases == [("background", 0, 0.48), ("look", 0.48, 0.6)]
    assert episode["currents"].values.shape == (31, 14)


def test_datasets_of_format_3_open_whole():
    folder = STORED / "format-3"
    (skin,) = open_dataset(folder / "generated")
    (imported,) = open_dataset(folder / "imported")
    (recorded,) = open_dataset(folder / "recorded")
    assert skin["skin"].values.shape == (3, 9, 12, 12) and skin["skin"].spec.zero == pytest.approx(655.35)
    assert imported.label == "lemon" and imported["smell"].spec.unit == "R/R0"
    assert imported["smell"].times.tolist() == pytest.approx([0, 0.1, 0.2, 0.3])
    assert imported["smell"].values[:, 0].tolist() == [1, 0.75, 0.5, 0.25]
    assert (recorded.label, recorded.meta["day"], recorded["smell"].origin) == ("lemon", "2026-03-04", "real")
    assert recorded["smell"].values[:3, 0].tolist() == [1, 0.75, 0.5]


@pytest.mark.parametrize(
    "name", ["format-1", "format-2", "format-3/generated", "format-3/recorded", "format-3/imported"]
)
def test_every_stored_format_has_windows_exports_and_a_page(name, tmp_path):
    data = polysense.open_dataset(STORED / name)
    assert any(valid.any() for valid in Windows(data, 0.2)[0]["valid"].values())
    for format in ("webdataset", "mcap", "plain"):
        assert any(path.stem == "000000" for path in polysense.export(data, tmp_path / format, format).iterdir())
    assert "data:image/jpeg" in polysense.write_overview(data, tmp_path / "all.html").read_text("utf-8")
