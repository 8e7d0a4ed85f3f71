"""What is past a limit is refused by name, before any of the work is done."""

import struct
import zipfile
import zlib
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pytest
import trimesh

import polysense
from polysense import InputError, Link, MeshError, Robot
from polysense.assets import shape
from polysense.assets.geometry import remeshing
from polysense.core import limits
from validation.episodes import HAND


def hollow(path, size, start=b""):
    """A file that takes no room on the disk."""
    with path.open("wb") as file:
        file.write(start)
        file.truncate(int(size))
    return path


def png_header(width, height):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(100))) + chunk(b"IEND", b"")


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[1] / "docs/limits.md").read_text()
    stated = {name: each for name, each in vars(limits).items() if isinstance(each, limits.Limit)}
    assert stated and [name for name, each in stated.items() if f"| {each.maximum:,.0f} " not in page] == []


def test_meshes(tmp_path):
    with pytest.raises(MeshError, match=r"big.obj has 1,000,000,001 bytes, and the limit is 1,000,000,000"):
        polysense.load_object(hollow(tmp_path / "big.obj", 1e9 + 1))
    many = hollow(tmp_path / "many.stl", 84 + 50 * 5_000_001, bytes(80) + struct.pack("<I", 5_000_001))
    with pytest.raises(MeshError, match="5,000,001 triangles"):
        polysense.load_object(many)


def test_a_scene_counts_every_copy_of_a_mesh(tmp_path):
    scene = trimesh.Scene({"ball": trimesh.creation.icosphere(5)})
    for i in range(250):
        scene.graph.update(f"copy{i}", geometry="ball", translation=[i, 0, 0])
    scene.export(tmp_path / "copies.glb")
    with pytest.raises(MeshError, match=f"{251 * 20_480:,} triangles"):
        polysense.load_object(tmp_path / "copies.glb")


@pytest.mark.parametrize("side", [9000, 60_000])
def test_pictures_are_refused_by_their_header(tmp_path, side):
    (tmp_path / "big.png").write_bytes(png_header(side, side))
    (tmp_path / "a.mtl").write_text("newmtl paint\nmap_Kd big.png\n")
    (tmp_path / "a.obj").write_text("mtllib a.mtl\nusemtl paint\nv 0 0 0\nv .1 0 0\nv 0 .1 0\nvt 0 0\nf 1/1 2/1 3/1\n")
    with pytest.raises(MeshError, match=f"{side**2:,} pixels"):
        polysense.load_object(tmp_path / "a.obj")
    with pytest.raises(InputError, match=f"{side**2:,} pixels"):
        polysense.import_files(tmp_path / "big.png", tmp_path / "out")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"duration": 1e8}, "100,000,000 seconds"),
        ({"sensors": {"camera": {"width": 8193}}}, "8192"),
        ({"sensors": {"sound": {"rate": 1e10}}}, "bytes in one observation"),
    ],
)
def test_environments(arguments, cause):
    with pytest.raises(InputError, match=cause):
        gym.make(HAND, **arguments)


def test_skins_and_robots():
    with pytest.raises(InputError, match="25,000,000 taxels"):
        polysense.flat_patch("palm", (0.1, 0.1), (5000, 5000))
    with pytest.raises(InputError, match="501 links"):
        Robot("snake", tuple(Link(f"link{i}") for i in range(501)))


def test_pybullets_own_limit_is_named(tmp_path):
    links = "".join(f'<link name="l{i}"/>' for i in range(140))
    joint = '<joint name="j{0}" type="continuous"><parent link="l0"/><child link="l{0}"/></joint>'
    (tmp_path / "star.urdf").write_text(
        f"<robot name='star'>{links}{''.join(map(joint.format, range(1, 140)))}</robot>"
    )
    with pytest.raises(InputError, match="PyBullet's own"):
        polysense.World(polysense.Scene(polysense.load_robot(tmp_path / "star.urdf"), ()), "pybullet", 50, 4)


@pytest.mark.parametrize(("episodes", "duration", "cause"), [(1, 50_000, "2,500,000 steps"), (10**8, 1, "episodes")])
def test_jobs_leave_no_folder(tmp_path, episodes, duration, cause):
    with pytest.raises(InputError, match=f"{cause}, and the limit"):
        polysense.generate("TouchSmell-v0", tmp_path / "out", episodes, duration=duration)
    assert not (tmp_path / "out").exists()


def test_imports(tmp_path, monkeypatch):
    with h5py.File(tmp_path / "empty.h5", "w") as file:
        file.create_dataset("touch", (10**9, 4), "f4", chunks=(1000, 4))
    for path, cause in (
        (hollow(tmp_path / "long.csv", 3e8), "300,000,000 bytes of text"),
        (hollow(tmp_path / "long.wav", 5e9), "5,000,000,000 bytes"),
        (tmp_path / "empty.h5", "16,000,000,000 bytes once unpacked"),
    ):
        with pytest.raises(InputError, match=cause):
            polysense.import_files(path, tmp_path / "out")
    monkeypatch.setattr(limits, "IMPORT", limits.IMPORT._replace(maximum=1e6))
    with zipfile.ZipFile(tmp_path / "packed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", bytes(2_000_000))
    with pytest.raises(InputError, match=r"with packed.zip, this import has 2,000,000 bytes"):
        polysense.import_files(tmp_path / "packed.zip", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_fine_mesh_is_thinned_and_keeps_its_surface(tmp_path):
    trimesh.creation.icosphere(6, 0.04).export(tmp_path / "ball.stl")
    thing = polysense.load_object(tmp_path / "ball.stl")
    vertices, faces = thing.shape._decimated
    assert len(faces) <= shape.FINEST < len(thing.shape.faces) and remeshing.is_closed(faces)
    assert np.linalg.norm(vertices, axis=1) * thing.scale == pytest.approx(0.04, abs=2e-5)
