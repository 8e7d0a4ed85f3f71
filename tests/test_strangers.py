"""A stranger's dataset, profile, model or policy runs none of their code, and reads nothing outside its folder."""

import json
import os
import pickle
import shutil
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pytest

import polysense
from polysense import DatasetError, InputError, open_dataset
from polysense.agents.learned import load_policy
from polysense.recognition import load_model
from tests.helpers import contents, python
from validation.episodes import HAND

STORED = Path(__file__).with_name("stored")
EPISODE = "episodes/000000.h5"
VALUES = "streams/skin/values"


@pytest.fixture
def folder(tmp_path):
    """Beside it lies `private`, which holds the same, so that following a link there would work."""
    shutil.copytree(STORED / "format-3/generated", tmp_path / "private")
    return shutil.copytree(STORED / "format-3/generated", tmp_path / "theirs")


def edit(path, change):
    change(stored := json.loads(path.read_text()))
    path.write_text(json.dumps(stored))


class Trap:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["manifest.json", "index.parquet", "episodes", EPISODE])
def test_a_link_out_of_the_folder_is_not_followed(folder, name):
    (folder / name).rename(folder / "moved")
    (folder / name).symlink_to(folder / "moved")
    assert contents(open_dataset(folder))
    (folder / name).unlink()
    (folder / name).symlink_to(folder.parent / "private" / name)
    with pytest.raises(DatasetError, match="leads out of"):
        contents(open_dataset(folder))


def test_a_link_to_the_whole_folder_is_the_users_own_and_a_shard_is_not(folder):
    (folder.parent / "shortcut").symlink_to(folder)
    assert len(open_dataset(folder.parent / "shortcut")) == 1
    (folder / "shard-0-of-1").symlink_to(folder.parent / "private")
    with pytest.raises(DatasetError, match="leads out of"):
        open_dataset(folder)


def test_a_pipe_does_not_hang_the_reader(folder):
    (folder / EPISODE).unlink()
    os.mkfifo(folder / EPISODE)
    with pytest.raises(DatasetError, match="not an ordinary file"):
        contents(open_dataset(folder))


@pytest.mark.parametrize("how", ["link", "group link", "soft link", "storage", "virtual", "unwritten"])
def test_hdf5_takes_nothing_from_other_files(folder, how):
    private = str(folder.parent / "private" / EPISODE)
    with h5py.File(folder / EPISODE, "r+") as file:
        shape = file[VALUES].shape
        dtype = file[VALUES].dtype
        del file["streams" if how == "group link" else VALUES]
        if how == "link":
            file[VALUES] = h5py.ExternalLink(private, VALUES)
        elif how == "group link":
            file["streams"] = h5py.ExternalLink(private, "streams")
        elif how == "soft link":
            file["way"], file[VALUES] = h5py.ExternalLink(private, "/"), h5py.SoftLink(f"/way/{VALUES}")
        elif how == "storage":
            file.create_dataset(VALUES, shape, dtype, external=[(private, 0, h5py.h5f.UNLIMITED)])
        elif how == "virtual":
            layout = h5py.VirtualLayout(shape, dtype)
            layout[:] = h5py.VirtualSource(private, VALUES, shape)
            file.create_virtual_dataset(VALUES, layout)
        else:
            file.create_dataset(VALUES, (10**10, *shape[1:]), dtype, chunks=True)
    data = open_dataset(folder)
    for read in (
        lambda: data[0]["skin"].values,
        lambda: polysense.Windows(data, 0.04, streams=["skin"])[0],
        lambda: polysense.export(data, folder.parent / "out", "webdataset"),
        lambda: polysense.write_page(data[0], folder.parent / "page.html"),
    ):
        with pytest.raises(DatasetError, match=r"000000.h5 is damaged.*(link|another file|far larger)"):
            read()


@pytest.mark.parametrize(
    "change",
    [
        lambda streams: streams.update({"../../escape": streams.pop("skin")}),
        lambda streams: streams["skin"].update(dtype="O"),
        lambda streams: streams["skin"].update(shape=[10**6, 10**6]),
        lambda streams: streams["skin"].update(rate=0),
    ],
)
def test_a_manifest_names_only_harmless_streams(folder, change):
    edit(folder / "manifest.json", lambda manifest: change(manifest["streams"]))
    with pytest.raises(DatasetError, match=r"manifest.json is damaged"):
        open_dataset(folder)


def test_no_module_in_the_folder_is_imported_whatever_the_manifest_says(folder):
    for module in ("trap", "imageio_ffmpeg", "triton", "pandas", "torch", "numexpr"):  # libraries try optional ones
        (folder / f"{module}.py").write_text("open('sprung', 'w')")
    names = {
        "environment": "trap:Rig-v0",
        "policy": "trap:agent",
        "arguments": {"rig": "trap:rig", "task": "trap:task"},
    }
    edit(folder / "manifest.json", lambda manifest: manifest.update(names))
    code = "import sys; sys.path.remove(''); from polysense.cli import main\n"
    code += "for each in sys.argv[1:]: assert not main(each.split())"
    python(
        code, "view . --out ../a.html", "view . --all --out ../b.html", "export . --format plain --out ../c", cwd=folder
    )
    assert not (folder / "sprung").exists()


@pytest.mark.parametrize("load", [load_model, load_policy, polysense.load_profile])
@pytest.mark.parametrize("inside", [False, True])
def test_nothing_is_unpickled(tmp_path, load, inside):
    trap = Trap(tmp_path / "sprung")
    path = tmp_path / "theirs.npz"
    np.savez(path, header=np.array(trap)) if inside else path.write_bytes(pickle.dumps(trap))
    with pytest.raises(InputError, match=r"theirs.npz"):
        load(path)
    assert not trap.path.exists()
    np.load(path, allow_pickle=True)["header"] if inside else np.load(path, allow_pickle=True)
    assert trap.path.exists()


@pytest.mark.parametrize("kind", ["backbone", "os:system", "__class__", "load_model"])
def test_a_model_names_only_the_kinds_that_can_be_saved(tmp_path, kind):
    np.savez(tmp_path / "theirs.npz", header=json.dumps({"format": 1, "model": {kind: {}}}))
    with pytest.raises(InputError, match="not a model"):
        load_model(tmp_path / "theirs.npz")


@pytest.mark.parametrize("settings", [{"renderer": "trap:Renderer"}, {"__class__": "trap"}, {"transducer": "trap:it"}])
def test_a_profile_sets_only_numbers_and_known_names(tmp_path, monkeypatch, settings):
    (tmp_path / "trap.py").write_text("raise SystemExit('sprung')")
    monkeypatch.syspath_prepend(tmp_path)
    path = shutil.copy(STORED / "profile-1.json", tmp_path / "theirs.json")
    edit(path, lambda profile: profile["sensors"].update(camera=settings))
    with pytest.raises(InputError):
        gym.make(HAND, engine="mujoco", profile=path).reset()


def test_a_dataset_does_not_tell_where_its_sources_were(tmp_path):
    sources = {"touch": polysense.generate(HAND, tmp_path / "first", 1, engine="mujoco", duration=0.2)[0]["touch"]}
    made = polysense.generate(
        HAND, tmp_path / "mixed", 1, engine="mujoco", streams=["touch", "joints"], sources=sources
    )
    files = [each for each in made.folder.rglob("*") if each.is_file()]
    assert len(files) > 2 and not [each for each in files if str(tmp_path).encode() in each.read_bytes()]
