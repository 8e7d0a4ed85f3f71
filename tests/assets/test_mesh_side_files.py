"""The material libraries and textures that a mesh names."""

import numpy as np
import pytest
from PIL import Image

from polysense import MeshError, load_object
from polysense.assets.io.mesh_files import read_surfaces
from tests.assets.test_mesh_polygons import save, write_polylist
from tests.test_limits import png_header

GREEN = (10, 200, 30)
TRIANGLE = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nvt 0 0\nvt 1 0\nvt 0 1\nusemtl my paint\nf 1/1 2/2 3/3\n"


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "package" / "meshes" / "visual"
    path.mkdir(parents=True)
    return path


def save_image(path, side=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (side, side), GREEN).save(path, "PNG")


def save_obj(folder, name):
    save(folder / "a.mtl", f"newmtl my paint\nKd 1 1 1\nmap_Kd {name}\n")
    return save(folder / "a.obj", f"mtllib a.mtl\n{TRIANGLE}")


def save_collada(folder, name):
    libraries = f"""<library_images><image id="i"><init_from>{name}</init_from></image></library_images>
    <library_effects><effect id="e"><profile_COMMON>
    <newparam sid="surface"><surface type="2D"><init_from>i</init_from></surface></newparam>
    <newparam sid="sampler"><sampler2D><source>surface</source></sampler2D></newparam><technique sid="c">
    <lambert><diffuse><texture texture="sampler" texcoord="uv"/></diffuse></lambert></technique></profile_COMMON>
    </effect></library_effects><library_materials><material id="paint"><instance_effect url="#e"/></material>
    </library_materials>"""
    node = """<instance_geometry url="#g"><bind_material><technique_common>
    <instance_material symbol="m" target="#paint"/></technique_common></bind_material></instance_geometry>"""
    return save(folder / "a.dae", write_polylist(np.eye(3) / 10, [[0, 1, 2]], libraries=libraries, node=node))


def is_green(surface):
    return surface.texture is not None and (surface.texture == GREEN).all()


@pytest.mark.parametrize("save_mesh", [save_obj, save_collada])
@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("../images/a.png", "../images/a.png"),
        ("..\\..\\Materials\\A.PNG", "../../materials/a.png"),
        ("./maps/green paint.png", "maps/green paint.png"),
        ("green%20paint.png", "green paint.png"),
        ('"grün.png"', "grün.png"),
        ("C:\\Users\\me\\maps\\a.png", "maps/a.png"),
        ("file:///home/me/a.png", "a.png"),
    ],
)
def test_a_texture_is_found_however_it_is_named(folder, caplog, save_mesh, name, place):
    save_image(folder / place)
    files = []
    (surface,) = read_surfaces(save_mesh(folder, name), files)
    assert is_green(surface) and not caplog.text
    assert files[-1].samefile(folder / place)


@pytest.mark.parametrize(
    ("options", "corners"),
    [
        ("-s 2 3 1 -o 0.5 -.25", [(0.5, -0.25), (2.5, -0.25), (0.5, 2.75)]),
        ("-s 2", [(0, 0), (2, 0), (0, 1)]),
        ("-blendu off -mm 0 1 -clamp on -bm 1e-1 -imfchan r", [(0, 0), (1, 0), (0, 1)]),
    ],
)
def test_options_come_before_the_name(folder, options, corners):
    save_image(folder / "2 tone.png" if "imfchan" in options else folder / "1.png", side=1)
    (surface,) = read_surfaces(save_obj(folder, f"{options} {'2 tone.png' if 'imfchan' in options else '1.png'}"))
    assert is_green(surface) and surface.uv == pytest.approx(np.array(corners))


@pytest.mark.parametrize("lines", ["mtllib b.mtl LIB\\my a.mtl", "# mtllib next\nmtllib b.mtl\nmtllib lib/my a.mtl"])
def test_every_library_is_read_and_names_textures_from_its_own_folder(folder, lines):
    save_image(folder / "lib" / "grün.png")
    save(folder / "b.mtl", "newmtl red\nKd 1 0 0\n")
    save(folder / "lib" / "my a.mtl", "newmtl my paint\r\n\tmap_kd grün.png\r\n".encode("cp1252"))
    red, green = read_surfaces(save(folder / "a.obj", f"{lines}\n{TRIANGLE}v 0 0 .1\nusemtl red\nf 1 2 4\n"))
    assert is_green(green) and np.allclose(red.colours, (1, 0, 0))


@pytest.mark.parametrize("save_mesh", [save_obj, save_collada])
@pytest.mark.parametrize(
    ("contents", "cause"), [(None, "cannot find the texture skin.png"), ("?", "skin.png is damaged")]
)
def test_an_unusable_texture_is_reported(folder, caplog, save_mesh, contents, cause):
    if contents:
        save(folder / "skin.png", contents)
    (surface,) = load_object(save_mesh(folder, "skin.png")).shape.look
    assert surface.texture is None and surface.colours is None
    assert caplog.text.count(cause) == 1


def test_a_missing_library_or_material_is_reported(folder, caplog):
    path = save(folder / "a.obj", f"mtllib a.mtl\n{TRIANGLE}")
    load_object(path)
    assert "cannot find the material library a.mtl" in caplog.text
    save(folder / "a.mtl", "newmtl other\n")
    load_object(path)
    assert "does not define my paint" in caplog.text


def test_a_huge_texture_is_refused(folder):
    save(folder / "big.png", png_header(60_000, 60_000))
    with pytest.raises(MeshError, match="3,600,000,000 pixels"):
        load_object(save_collada(folder, "big.png"))


@pytest.mark.parametrize("name", ["../../../private.png", "{top}/private.png", "link.png", "../notes.txt"])
def test_files_that_are_far_away_or_of_another_kind_are_not_read(tmp_path, folder, caplog, name):
    save_image(tmp_path / "private.png")
    save_image(folder.parent / "notes.txt")
    if name == "link.png":
        (folder / name).symlink_to(tmp_path / "private.png")
    files = []
    (surface,) = read_surfaces(save_obj(folder, name.format(top=tmp_path)), files)
    assert surface.texture is None and "cannot find" in caplog.text
    assert [file.name for file in files] == ["a.obj", "a.mtl"]


def test_a_collada_part_outlives_a_broken_link_to_its_texture(folder, caplog):
    path = save_collada(folder, "skin.png")
    save(path, path.read_text().replace("<source>surface</source>", "<source>renamed</source>"))
    assert load_object(path).size == pytest.approx(0.1)
    assert "material #paint is missing or damaged" in caplog.text
