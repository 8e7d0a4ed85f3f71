"""glTF's extensions, accessors and colours."""

import io
import json
import struct

import DracoPy
import numpy as np
import pytest
import trimesh
from PIL import Image

from polysense import MeshError, load_object
from polysense.assets.io.mesh_files import read_surfaces
from polysense.assets.io.mesh_gltf import write_glb
from polysense.assets.shape import Shape, Surface

BOX = trimesh.creation.box((0.04, 0.08, 0.02))
UPRIGHT = pytest.approx((0.04, 0.02, 0.08), rel=1e-3)
COMPONENT_TYPES = {"int16": 5122, "uint8": 5121, "uint16": 5123, "float32": 5126}


class Glb:
    """Builds a file with one node and one primitive, which start as `BOX`."""

    def __init__(self, *required):
        self.binary = b""
        self.node = {"mesh": 0}
        self.attributes = {}
        self.primitive = {"attributes": self.attributes}
        self.document = {"asset": {"version": "2.0"}, "scenes": [{"nodes": [0]}], "nodes": [self.node]}
        self.document |= {"meshes": [{"primitives": [self.primitive]}], "bufferViews": [], "accessors": []}
        self.document |= {"extensionsRequired": required, "extensionsUsed": required}
        self.attributes["POSITION"] = self.add_accessor(BOX.vertices)
        self.primitive["indices"] = self.add_accessor(BOX.faces.reshape(-1, 1), "uint16")

    def add_view(self, data):
        self.document["bufferViews"].append({"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(data)})
        self.binary += data + bytes(-len(data) % 4)
        return len(self.document["bufferViews"]) - 1

    def add_accessor(self, values, dtype="float32", **more):
        values = np.array(values).astype(dtype)
        count, width = values.shape
        accessor = {"componentType": COMPONENT_TYPES[dtype], "type": "SCALAR" if width == 1 else f"VEC{width}"}
        self.document["accessors"].append(
            {"bufferView": self.add_view(values.tobytes()), "count": count, **accessor, **more}
        )
        return len(self.document["accessors"]) - 1

    def paint(self, **pbr):
        self.document["materials"] = [{"pbrMetallicRoughness": pbr}]
        self.primitive["material"] = 0

    def add_texture(self, colour, kind="PNG"):
        image = io.BytesIO()
        Image.new("RGB", (2, 2), colour).save(image, kind, lossless=True)
        self.document["images"] = [{"bufferView": self.add_view(image.getvalue())}]
        self.document["textures"] = [{"source": 0}]
        self.attributes["TEXCOORD_0"] = self.add_accessor([(0.25, 0.5)] * 8)

    def save(self, folder):
        text = json.dumps({"buffers": [{"byteLength": len(self.binary)}], **self.document}).encode()
        text += b" " * (-len(text) % 4)
        chunks = (
            struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.binary), b"BIN") + self.binary
        )
        (folder / "a.glb").write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
        return folder / "a.glb"


def measure_extents(path):
    return np.ptp(load_object(path).corners, axis=0)


def test_draco(tmp_path):
    glb = Glb("KHR_draco_mesh_compression")
    colours = np.where(BOX.vertices[:, [1]] > 0, [255, 0, 0], [0, 0, 255]).astype(np.uint8)
    glb.attributes["COLOR_0"] = glb.add_accessor(colours, "uint8", normalized=True)
    for accessor in glb.document["accessors"]:
        del accessor["bufferView"]
    data = DracoPy.encode(BOX.vertices, BOX.faces, quantization_bits=14, colors=colours)
    ids = {each["attribute_type"]: each["unique_id"] for each in DracoPy.decode(data).attributes}
    attributes = {"POSITION": ids[DracoPy.AttributeType.POSITION], "COLOR_0": ids[DracoPy.AttributeType.COLOR]}
    draco = {"bufferView": glb.add_view(data), "attributes": attributes}
    glb.primitive["extensions"] = {"KHR_draco_mesh_compression": draco}
    assert measure_extents(glb.save(tmp_path)) == UPRIGHT
    (surface,) = read_surfaces(glb.save(tmp_path))
    assert surface.colours[:, 0] == pytest.approx(1.0 * (surface.vertices[:, 2] > 0))

    draco["bufferView"] = glb.add_view(data[:20])
    with pytest.raises(MeshError, match="Draco"):
        load_object(glb.save(tmp_path))


@pytest.mark.parametrize("name", ["EXT_meshopt_compression", "KHR_texture_basisu", "VENDOR_unheard_of"])
def test_another_extension_is_refused_by_name_only_if_it_is_required(tmp_path, name):
    glb = Glb(name)
    with pytest.raises(MeshError, match=f"requires {name}"):
        load_object(glb.save(tmp_path))
    del glb.document["extensionsRequired"]
    assert measure_extents(glb.save(tmp_path)) == UPRIGHT


def test_quantised_and_padded_positions(tmp_path):
    glb = Glb("KHR_mesh_quantization")
    padded = np.pad(np.round(BOX.vertices / 0.04 * 32767), ((0, 0), (0, 1)))
    glb.attributes["POSITION"] = glb.add_accessor(padded, "int16", normalized=True, type="VEC3")
    glb.document["bufferViews"][-1]["byteStride"] = 8
    glb.node["scale"] = [0.04] * 3
    assert measure_extents(glb.save(tmp_path)) == UPRIGHT


def test_a_sparse_morph_target_with_a_default_weight(tmp_path):
    glb = Glb()
    top = np.flatnonzero(BOX.vertices[:, 1] > 0)
    sparse = {
        "count": 4,
        "indices": {"bufferView": glb.add_view(top.astype("u1").tobytes()), "componentType": 5121},
        "values": {"bufferView": glb.add_view(np.array([(0, 0.04, 0)] * 4, "<f4").tobytes())},
    }
    glb.primitive["targets"] = [{"POSITION": glb.add_accessor(np.zeros((8, 3)), sparse=sparse)}]
    del glb.document["accessors"][-1]["bufferView"]
    glb.document["meshes"][0]["weights"] = [0.5]
    assert measure_extents(glb.save(tmp_path)) == pytest.approx((0.04, 0.02, 0.1))


def test_instances_under_a_turned_node(tmp_path):
    glb = Glb("EXT_mesh_gpu_instancing")
    translations = glb.add_accessor([(0, 0, 0), (0.1, 0, 0)])
    scales = glb.add_accessor([(1, 1, 1), (-1, 1, 1)])
    glb.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": translations, "SCALE": scales}}}
    glb.node["rotation"] = [0, 0, 0.5**0.5, 0.5**0.5]
    assert measure_extents(glb.save(tmp_path)) == pytest.approx((0.08, 0.02, 0.14))
    assert load_object(glb.save(tmp_path)).inertial.amount == pytest.approx(2 * BOX.volume)


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_and_fans(tmp_path, mode, order):
    glb = Glb()
    glb.attributes["POSITION"] = glb.add_accessor(np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])[order])
    glb.primitive["mode"] = mode
    del glb.primitive["indices"]
    sheet = load_object(glb.save(tmp_path)).shape.sheet
    assert (sheet.amount, *sheet.centre) == pytest.approx((1, 0, 0, 0))


def test_an_accessor_cannot_reach_outside_its_view(tmp_path):
    glb = Glb()
    glb.document["accessors"][0]["count"] = 9
    with pytest.raises(MeshError, match="damaged"):
        load_object(glb.save(tmp_path))


def test_colours_are_linear(tmp_path):
    # By IEC 61966-2-1, these linear levels are 128, 188 and 7 of 255 in sRGB.
    linear = (0.21586, 0.50289, 0.00212)
    expected = pytest.approx(np.tile([128, 188, 7], (8, 1)) / 255, abs=1e-3)
    glb = Glb()
    glb.paint(baseColorFactor=[*linear, 1])
    assert read_surfaces(glb.save(tmp_path))[0].colours == expected
    glb.paint(baseColorFactor=[0.5, 1, 1, 1])
    levels = np.round(np.multiply([linear] * 8, (2, 1, 1)) * 65535)
    glb.attributes["COLOR_0"] = glb.add_accessor(levels, "uint16", normalized=True)
    assert read_surfaces(glb.save(tmp_path))[0].colours == expected


def test_a_texture_is_srgb_and_is_multiplied_by_the_linear_factor(tmp_path):
    glb = Glb("EXT_texture_webp")
    glb.add_texture((255, 100, 30), "WEBP")
    glb.document["textures"] = [{"extensions": {"EXT_texture_webp": {"source": 0}}}]
    glb.paint(baseColorTexture={"index": 0}, baseColorFactor=[0.21586, 1, 1, 1])
    assert (read_surfaces(glb.save(tmp_path))[0].texture == (128, 100, 30)).all()


def test_a_texture_transform_of_the_second_coordinates(tmp_path):
    glb = Glb("KHR_texture_transform")
    glb.add_texture("red")
    glb.attributes["TEXCOORD_1"] = glb.add_accessor([(1, 0)] * 8)
    # Anticlockwise in the image: right becomes up, which is towards lower v in glTF.
    transform = {"scale": [0.5, 1], "rotation": np.pi / 2, "offset": [0.1, 0.7]}
    glb.paint(baseColorTexture={"index": 0, "texCoord": 1, "extensions": {"KHR_texture_transform": transform}})
    assert read_surfaces(glb.save(tmp_path))[0].uv[0] == pytest.approx((0.1, 0.8))


def test_side_files(tmp_path, caplog):
    glb = Glb()
    glb.add_texture("red")
    glb.paint(baseColorTexture={"index": 0})
    glb.document["images"] = [{"uri": "my%20skin.png"}]
    glb.document["buffers"] = [{"uri": "a.bin", "byteLength": len(glb.binary)}]
    with pytest.raises(MeshError, match=r"needs a\.bin"):
        load_object(glb.save(tmp_path))
    (tmp_path / "a.bin").write_bytes(glb.binary)
    assert read_surfaces(glb.save(tmp_path))[0].texture is None and "my%20skin.png" in caplog.text
    Image.new("RGB", (3, 3), "blue").save(tmp_path / "my skin.png")
    assert (read_surfaces(glb.save(tmp_path))[0].texture == (0, 0, 255)).all()


def test_a_written_file_gives_its_colours_and_texture_back(tmp_path):
    rng = np.random.default_rng(0)
    coloured = Surface(BOX.vertices, BOX.faces, colours=rng.random((8, 3)) ** 3)
    textured = Surface(
        BOX.vertices + 0.1, BOX.faces, None, rng.random((8, 2)), rng.integers(256, size=(3, 5, 3), dtype="u1")
    )
    write_glb(Shape([coloured, textured]), tmp_path / "a.glb")
    first, second = sorted(read_surfaces(tmp_path / "a.glb"), key=lambda surface: surface.vertices.sum())
    assert first.colours == pytest.approx(coloured.colours, abs=1e-6)
    assert second.vertices == pytest.approx(textured.vertices) and second.uv == pytest.approx(textured.uv, abs=1e-6)
    assert (second.texture == textured.texture).all()
