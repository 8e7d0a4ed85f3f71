import numpy as np
import pytest
import trimesh
from PIL import Image

import polysense
from polysense import MeshError, load_object
from validation.episodes import hand, play

BOX = (0.08, 0.05, 0.03)
KINDS = {"obj": "obj", "stl": "stl", "ascii.stl": "stl_ascii", "ply": "ply", "ascii.ply": "ply", "glb": "glb"}


def saved(folder, mesh, kind="stl"):
    data = mesh.export(file_type=KINDS[kind], **({"encoding": "ascii"} if kind == "ascii.ply" else {}))
    path = folder / f"thing.{kind}"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_every_format_gives_the_same_solid(tmp_path, kind):
    thing = load_object(saved(tmp_path, trimesh.creation.box(BOX).apply_translation((1, 2, 3)), kind), "wood")
    order = [0, 2, 1] if kind == "glb" else [0, 1, 2]  # glTF's y is up
    assert thing.shape.extents[order] * thing.scale == pytest.approx(BOX, rel=1e-4)
    assert thing.kilograms == pytest.approx(750 * np.prod(BOX), rel=1e-3)
    assert np.diag(thing.inertial.gyration)[order] == pytest.approx(
        (np.square(BOX).sum() - np.square(BOX)) / 12, rel=1e-3
    )
    assert thing.inertial.centre == pytest.approx(0, abs=1e-6)


def test_units_size_mass_and_name(tmp_path):
    path = saved(tmp_path, trimesh.creation.box((80, 50, 30)))
    for units in ("mm", "MM", "millimetres", "Millimeter"):
        assert load_object(path, units=units).size == pytest.approx(0.08)
    thing = load_object(path, size=0.2, mass=0.5, name="brick")
    assert (thing.size, thing.kilograms, thing.name) == (pytest.approx(0.2), 0.5, "brick")
    with pytest.raises(polysense.InputError, match="in kilograms"):
        load_object(path, units="mm", mass=150)
    (tmp_path / "Mug").mkdir()
    assert load_object(path.rename(tmp_path / "Mug" / "textured.STL"), units="mm").name == "Mug"


@pytest.mark.parametrize(
    ("side", "advice"), [(80, "probably in mm"), (5, "probably in in .*cm"), (1e-5, "give its size")]
)
def test_an_absurd_size_names_the_likely_unit(tmp_path, side, advice):
    with pytest.raises(MeshError, match=advice):
        load_object(saved(tmp_path, trimesh.creation.box((side,) * 3)))


def test_a_size_that_is_absurd_for_the_rig_names_the_likely_unit(tmp_path):
    path = saved(tmp_path, trimesh.creation.box((2, 1, 1)))
    with pytest.raises(MeshError, match=r"2 m across.*0.6 m.*probably in in"):
        hand(objects=[load_object(path)])
    with pytest.raises(MeshError, match="check its units"):
        hand(objects=[load_object(path, units="mm")])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kept", [0, 0.02, 0.3, 0.75, 0.9])
def test_an_empty_or_cut_off_file_is_refused(tmp_path, kind, kept):
    path = saved(tmp_path, trimesh.creation.icosphere(2, 0.03), kind)
    # An OBJ that lacks only whole lines at its very end is a valid open mesh, so the cut is never at a line's end.
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)].rstrip())
    with pytest.raises(MeshError, match=rf"thing.{kind}.*(empty|cut off)"):
        load_object(path)


@pytest.mark.parametrize("kind", ["obj", "stl", "ply"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_vertex_that_is_not_finite_is_refused(tmp_path, kind, value):
    mesh = trimesh.creation.box(BOX)
    mesh.vertices[3, 1] = value
    with np.errstate(all="ignore"):
        path = saved(tmp_path, mesh, kind)
    with pytest.raises(MeshError, match="not finite"):
        load_object(path)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("line.obj", "v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "no area"),
        ("cloud.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no triangles"),
        ("index.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "damaged"),
        ("part.step", "ISO-10303", ".obj, .stl, .ply, .glb"),
        ("absent.obj", None, "no mesh file"),
    ],
)
def test_other_bad_files_are_named(tmp_path, name, text, cause):
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(MeshError, match=cause):
        load_object(tmp_path / name)


def test_an_obj_as_windows_saves_it(tmp_path):
    path = saved(tmp_path, trimesh.creation.box(BOX), "obj")
    clean = load_object(path)
    lines = [line for line in path.read_text().splitlines() if line[:1] in "vf" and line]
    path.write_bytes(b"\xef\xbb\xbf" + "\r\n".join([lines[0], "# W\xfcrfel", *lines[1:]]).encode("cp1252"))
    assert load_object(path).shape.key == clean.shape.key


def test_holes_and_wrong_winding_hardly_change_the_mass(tmp_path):
    ball = trimesh.creation.icosphere(3, 0.03)
    solid_mass = 1070 * 4 / 3 * np.pi * 0.03**3
    mixed = np.where(np.arange(len(ball.faces))[:, None] % 3 == 0, ball.faces[:, ::-1], ball.faces)
    for faces in (ball.faces[ball.triangles_center[:, 2] < 0.028], ball.faces[:, ::-1], mixed):
        thing = load_object(saved(tmp_path, trimesh.Trimesh(ball.vertices, faces, process=False)))
        assert thing.kilograms == pytest.approx(solid_mass, rel=0.03)


@pytest.mark.slow
def test_an_open_sheet_can_be_touched(tmp_path):
    (path := tmp_path / "card.obj").write_text("v 0 0 0\nv .1 0 0\nv .1 .1 0\nv 0 .1 0\nf 1 2 3 4\n")
    env = hand(objects=[load_object(path)])
    assert (
        env.reset(seed=0)[0] in env.observation_space
        and env.step(env.action_space.sample())[0] in env.observation_space
    )


def test_a_wall_makes_a_shell(tmp_path):
    thing = load_object(
        saved(tmp_path, trimesh.creation.cylinder(0.03, 0.1, sections=96)), "aluminium", wall_thickness=1e-4
    )
    assert thing.kilograms == pytest.approx(2700 * 1e-4 * 2 * np.pi * 0.03 * 0.13, rel=0.01)
    assert thing.stiffness < 3000


def test_a_concave_mesh_keeps_its_hole(tmp_path, engine):
    from validation.bench import STAND, TABLE, ball, run, world_of

    ring = load_object(saved(tmp_path, trimesh.creation.torus(0.04, 0.012, 24, 12)))
    placed = (
        polysense.Placement(ball(0.015), polysense.pose((0, 0, 0.06))),
        polysense.Placement(ring, polysense.resting_pose(ring)),
    )
    world = world_of(STAND, *placed, TABLE, engine=engine)
    run(world, 0.5, ())
    assert world.poses[1, 2, 3] == pytest.approx(0.015, abs=5e-4)


def test_a_texture_is_used_if_it_is_there(tmp_path):
    (tmp_path / "a.mtl").write_text("newmtl skin\nKd 0.6 0.6 0.6\nmap_Kd skin.png\n")
    corners = "v 0 0 0\nv .05 0 0\nv 0 .05 0\nv 0 0 .05\nvt 0 0\nvt 1 0\nvt 0 1\n"
    faces = "".join(f"f {a}/1 {b}/2 {c}/3\n" for a, b, c in ((1, 3, 2), (1, 2, 4), (1, 4, 3), (2, 3, 4)))
    (path := tmp_path / "a.obj").write_text(f"mtllib a.mtl\n{corners}usemtl skin\n{faces}")

    def colour():
        seen = hand(objects=[load_object(path)], streams=["camera", "mask"], sensors={}).reset(seed=0)[0]
        return seen["camera"][seen["mask"] == 16].mean(0)

    assert colour().argmax() == 2  # plastic's blue
    Image.new("RGB", (5, 7), (20, 220, 20)).save(tmp_path / "skin.png")
    assert colour().argmax() == 1


@pytest.mark.parametrize("mesh", [trimesh.creation.cylinder(0.004, 0.18), trimesh.creation.box((0.1, 0.1, 0.003))])
def test_the_hand_touches_things_that_lie_flat(tmp_path, engine, mesh):
    env = hand(objects=[load_object(saved(tmp_path, mesh))], engine=engine, streams=["touch", "joints"])
    play(env, steps=350)
    world = env.unwrapped.world
    assert world.forces[: world.scene.body(0), world.scene.body(0)].sum() > 0.5


def test_an_object_too_tall_for_the_rig_is_refused_at_once(tmp_path):
    with pytest.raises(polysense.InputError, match="taller than"):
        hand(objects=[load_object(saved(tmp_path, trimesh.creation.box((0.4, 0.4, 0.3))))])
