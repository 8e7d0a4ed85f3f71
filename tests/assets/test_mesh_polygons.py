"""Faces that are not triangles, in every format that has them."""

import struct

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from polysense import MeshError, load_object
from polysense.assets.geometry.remeshing import is_closed

# Each outline in cm, with its area and perimeter.
OUTLINES = {
    "channel": ([(0, 0), (6, 0), (6, 4), (5, 4), (5, 1), (1, 1), (1, 4), (0, 4)], 12, 26),
    "dart": ([(0, 0), (4, 3), (8, 0), (4, 7.5)], 18, 27),
    "ell with a straight corner": ([(4, 0), (4, 1), (1, 1), (1, 4), (0, 4), (0, 2), (0, 0)], 7, 16),
}
HEIGHT = 2  # cm


def make_prism(outline):
    count = len(outline)
    points = np.array([(x, y, z) for z in (0, HEIGHT) for x, y in outline]) / 100
    sides = [[i, (i + 1) % count, (i + 1) % count + count, i + count] for i in range(count)]
    polygons = [list(range(count))[::-1], list(range(count, 2 * count)), *sides]
    return Rotation.from_rotvec((0.3, -1.1, 0.5)).apply(points), polygons


def join(numbers):
    return " ".join(map(str, np.ravel(numbers).tolist()))


def write_obj(points, polygons):
    return "".join([f"v {join(p)}\n" for p in points] + [f"f {join(np.add(p, 1))}\n" for p in polygons])


def write_loose_obj(points, polygons):
    """Each face follows its own vertices, and names them by relative indices, with tabs and comments."""
    text = ""
    for polygon in polygons:
        text += "".join(f"  v\t{join(points[i])} # a corner\nvt 0 0\n" for i in polygon)
        text += "f\t" + " \\\n".join(f"{i}/{i}" for i in range(-len(polygon), 0)) + "\n"
    return text + "# end\n"


def write_ply(points, polygons, encoding="ascii"):
    header = (
        f"ply\nformat {encoding} 1.0\nelement vertex {len(points)}\nproperty double x\nproperty double y\n"
        f"property double z\nelement face {len(polygons)}\nproperty list uchar int vertex_indices\n"
        "property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n"
    )
    if encoding == "ascii":
        return header + "".join([f"{join(p)}\n" for p in points] + [f"{len(p)} {join(p)} 0 255 0\n" for p in polygons])
    order = ">" if "big" in encoding else "<"
    faces = b"".join(struct.pack(f"{order}B{len(p)}i3B", len(p), *p, 0, 255, 0) for p in polygons)
    return header.encode() + points.astype(f"{order}f8").tobytes() + faces


def write_stl(points, polygons):
    loops = ("".join(f"vertex {join(points[i])}\n" for i in polygon) for polygon in polygons)
    facets = "".join(f"facet normal 0 0 0\nouter loop\n{loop}endloop\nendfacet\n" for loop in loops)
    return f"solid a\n{facets}endsolid a\n"


def write_collada(
    points, tag, body, asset="<up_axis>Z_UP</up_axis>", libraries="", node='<instance_geometry url="#g"/>'
):
    """Each corner has two indices: a texture coordinate's, then a position's."""
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
    <asset>{asset}</asset>{libraries}<library_geometries><geometry id="g"><mesh>
    <source id="p"><float_array id="pa" count="{points.size}">{join(points)}</float_array><technique_common>
    <accessor source="#pa" count="{len(points)}" stride="3"><param name="X" type="float"/>
    <param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common></source>
    <source id="t"><float_array id="ta" count="2">0.25 0.5</float_array><technique_common>
    <accessor source="#ta" count="1" stride="2"><param name="S" type="float"/><param name="T" type="float"/>
    </accessor></technique_common></source>
    <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
    <{tag} material="m"><input semantic="TEXCOORD" source="#t" offset="0"/>
    <input semantic="VERTEX" source="#v" offset="1"/>{body}</{tag}></mesh></geometry></library_geometries>
    <library_visual_scenes><visual_scene id="s"><node id="n">{node}</node></visual_scene></library_visual_scenes>
    <scene><instance_visual_scene url="#s"/></scene></COLLADA>"""


def list_corners(polygon):
    return " ".join(f"0 {index}" for index in polygon)


def write_polylist(points, polygons, **more):
    body = f"<vcount>{join([len(p) for p in polygons])}</vcount><p>{' '.join(map(list_corners, polygons))}</p>"
    return write_collada(points, "polylist", body, **more)


def write_polygons(points, polygons):
    return write_collada(points, "polygons", "".join(f"<p>{list_corners(p)}</p>" for p in polygons))


WRITERS = {
    "a.obj": write_obj,
    "loose.obj": write_loose_obj,
    "ascii.ply": write_ply,
    "little.ply": lambda *mesh: write_ply(*mesh, "binary_little_endian"),
    "big.ply": lambda *mesh: write_ply(*mesh, "binary_big_endian"),
    "a.stl": write_stl,
    "polylist.dae": write_polylist,
    "polygons.dae": write_polygons,
}


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def measure(thing):
    """Its area in cm² and its volume in cm³."""
    assert is_closed(thing.shape.faces)
    return thing.shape.sheet.amount * thing.scale**2 * 1e4, thing.inertial.amount * 1e6


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("shape", OUTLINES)
def test_a_concave_face_keeps_its_outline_whichever_corner_comes_first(tmp_path, name, shape):
    outline, area, perimeter = OUTLINES[shape]
    for first in range(len(outline)):
        thing = load_object(save(tmp_path / name, WRITERS[name](*make_prism(np.roll(outline, first, axis=0)))))
        assert measure(thing) == pytest.approx((2 * area + perimeter * HEIGHT, area * HEIGHT), rel=1e-5)
    if name.endswith("ply"):
        assert np.allclose(thing.shape.look[0].colours, (0, 1, 0))


def test_faces_with_holes(tmp_path):
    points, (bottom, top, *sides) = make_prism([(0, 0), (6, 0), (6, 6), (0, 6)])
    bore_points, bore = make_prism([(2, 2), (4, 2), (4, 4), (2, 4)])
    bottom_hole, top_hole, *bore_sides = np.add(bore, 8).tolist()
    points = np.concatenate([points, bore_points])
    sides += [side[::-1] for side in bore_sides]
    expected = pytest.approx((2 * 32 + 32 * HEIGHT, 32 * HEIGHT), rel=1e-5)

    body = "".join(f"<p>{list_corners(side)}</p>" for side in sides)
    for outline, hole in ((bottom, bottom_hole), (top, top_hole[::-1])):
        body += f"<ph><p>{list_corners(outline)}</p><h>{list_corners(hole)}</h></ph>"
    assert measure(load_object(save(tmp_path / "a.dae", write_collada(points, "polygons", body)))) == expected

    # An OBJ has no holes, so its face runs in to the hole and back along one edge.
    caps = [[*cap, cap[0], hole[0], *hole[::-1]] for cap, hole in ((bottom, bottom_hole), (top, top_hole))]
    assert measure(load_object(save(tmp_path / "a.obj", write_obj(points, caps + sides)))) == expected


def test_each_corner_of_a_ply_polygon_keeps_its_texture_coordinates(tmp_path):
    outline = np.array(OUTLINES["channel"][0]) / 6
    Image.new("RGB", (4, 4), "lime").save(tmp_path / "skin.png")
    header = (
        "ply\nformat ascii 1.0\ncomment TextureFile C:\\scans\\Skin.png\nelement vertex 8\nproperty float x\n"
        "property float y\nproperty float z\nelement face 1\nproperty list uchar int vertex_indices\n"
        "property list uchar float texcoord\nend_header\n"
    )
    body = "".join(f"{x} {y} 0\n" for x, y in outline) + f"8 {join(range(8))} 16 {join(outline)}\n"
    (surface,) = load_object(save(tmp_path / "a.ply", header + body)).shape.look
    assert surface.uv == pytest.approx(surface.vertices[:, :2] - surface.vertices[:, :2].min(0), abs=1e-6)
    assert (surface.texture == (0, 255, 0)).all()


@pytest.mark.parametrize("name", ["little.ply", "ascii.ply", "polylist.dae"])
def test_a_truncated_file_of_polygons_is_refused(tmp_path, name):
    data = WRITERS[name](*make_prism(OUTLINES["channel"][0]))
    with pytest.raises(MeshError, match="cut off"):
        load_object(save(tmp_path / name, data[:-9]))


def test_loose_edges_at_the_end_of_an_obj_are_passed_over(tmp_path):
    outline, area, _ = OUTLINES["dart"]
    text = write_obj(*make_prism(outline)) + "usemtl wire\nf 1 7\nf 2 8 # the last\n"
    assert measure(load_object(save(tmp_path / "a.obj", text)))[1] == pytest.approx(area * HEIGHT)
