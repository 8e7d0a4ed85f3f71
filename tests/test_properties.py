"""What holds for any input. The examples are seeded: see `conftest.py`."""

import tempfile
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import trimesh
from hypothesis import example, given, settings
from hypothesis import strategies as some
from hypothesis.extra import numpy as some_numpy
from scipy.spatial import ConvexHull

import polysense
from polysense import DatasetError, DeviceError, MeshError, Reading, Source, StreamSpec, drivers, open_dataset
from polysense.hardware_bridge import packets
from tests.assets.test_meshes import KINDS, saved
from tests.helpers import DAMAGE, assert_same, contents, damaged

UNITS = some.text(max_size=5).filter(lambda unit: "\0" not in unit)
CUTS = some.lists(some.floats(0, 1), max_size=12)


def pieces(data, cuts):
    return [data[a:b] for a, b in pairwise([0, *sorted(int(each * len(data)) for each in cuts), len(data)])]


@given(
    some.lists(some.tuples(some.binary(min_size=11, max_size=11), some.binary(max_size=30), some.booleans())),
    some.integers(0, 2**16),
    some.floats(0, 4294),
    CUTS,
)
def test_every_whole_packet_is_found_among_noise_and_false_starts(sent, sequence, start, cuts):
    false_start = packets.SYNC + bytes([packets.SHAPE, 11])
    data = b"".join(
        false_start * false + noise + packets.encode_packet(packets.SHAPE, sequence + i, start + i, payload)
        for i, (payload, noise, false) in enumerate(sent)
    )
    parser = packets.Parser(packets.SHAPE, 11)
    found = []
    for piece in pieces(data, cuts):
        found += parser.feed(piece)
        assert len(parser.waiting) < 23
    assert [each.payload for each in found] == [each[0] for each in sent] and parser.lost == 0
    assert [each.time for each in found] == pytest.approx(start + np.arange(len(sent)), abs=1e-6)


@given(some.binary(min_size=24, max_size=24), some.sets(some.integers(0, 36 * 8 - 1), min_size=1, max_size=3))
def test_up_to_three_flipped_bits_never_give_a_packet(payload, flips):
    """CRC-16/CCITT's Hamming distance is four."""
    whole = int.from_bytes(packets.encode_packet(packets.GAS, 7, 1.5, payload))
    assert len(packets.Parser(packets.GAS, 24).feed(whole.to_bytes(36))) == 1
    assert packets.Parser(packets.GAS, 24).feed((whole ^ sum(1 << bit for bit in flips)).to_bytes(36)) == []


@given(some_numpy.arrays(bool, 24), some_numpy.arrays(float, 4, elements=some.floats(-1, 1)))
def test_a_shapes_payload_comes_back(pads, orientation):
    back = packets.decode_shape(packets.encode_shape(pads, orientation))
    assert (back[0] == pads).all() and back[1] == pytest.approx(orientation, abs=0.5 / 16_384 + 1e-12)


def lines_in(parts):
    board = drivers.Lines("loop://")
    board.fit("value", StreamSpec("x", (3,), "float32", "", 10.0, -1e9, 1e9))
    board.open()
    board.close()
    board._read = iter(parts).__next__
    return [sample.value.tolist() for _ in parts for sample in board.poll()]


@given(
    some.lists(some.lists(some.floats(-1e9, 1e9), min_size=3, max_size=3), max_size=8),
    some.sampled_from([",", ", ", ";", "\t", " "]),
    some.sampled_from(["\n", "\r\n", "\r"]),
    some.sampled_from(["{!r}", "x:{!r}", "x= {!r}", "{:+.17e}"]),
    CUTS,
)
def test_printed_numbers_come_back_however_they_are_cut(rows, between, end, form, cuts):
    text = end.join(["0,12.5,1", "booting", *(between.join(map(form.format, row)) for row in rows), ""])
    assert lines_in(pieces(text.encode(), cuts)) == rows


@given(some.binary() | some.text("0123456789.,;e-+:x \t\r\n").map(str.encode), CUTS)
def test_noise_on_a_line_gives_three_numbers_or_nothing(data, cuts):
    with suppress(DeviceError):
        found = lines_in(pieces(data, cuts))
        assert found == lines_in([data]) and all(len(each) == 3 for each in found)


class Listed(Source):
    origin = "simulated"

    def __init__(self, spec, values, valid):
        self.spec = spec
        self.values = values
        self.valid = valid

    def describe(self):
        return "listed"

    def read(self, time):
        step = round(time * 50)
        return Reading(self.values[step], time, self.valid[step])


@some.composite
def streams(draw):
    steps = draw(some.integers(1, 6))
    block = draw(some.sampled_from([1, 2, 7]))
    shape = draw(some_numpy.array_shapes(max_dims=3, max_side=4))
    dtype = np.dtype(draw(some.sampled_from(["uint8", "int16", "uint16", "int32", "float32", "float64"])))
    most = np.finfo("float32") if dtype.kind == "f" else np.iinfo(dtype)
    spec = StreamSpec("extra", shape, dtype.name, draw(UNITS), 50.0 * block, float(most.min), float(most.max))
    elements = some.floats(width=32, allow_nan=False, allow_infinity=False) if dtype.kind == "f" else None
    values = draw(some_numpy.arrays(dtype, (steps + 1, *spec.observed_shape(50)), elements=elements))
    return Listed(spec, values, draw(some.lists(some.booleans(), min_size=steps + 1, max_size=steps + 1)))


@pytest.mark.slow
@settings(max_examples=30)
@given(streams(), some.text(min_size=1, max_size=12).filter(str.strip))
def test_any_stream_and_label_come_back_from_a_dataset_exactly(source, label):
    thing = polysense.Object(label, polysense.sphere(0.03), polysense.MATERIALS["wood"])
    block = source.spec.block(50)
    arguments = {"engine": "mujoco", "objects": [thing], "streams": ["extra", "joints"], "sources": {"extra": source}}
    with tempfile.TemporaryDirectory() as folder:
        polysense.generate("TouchSmell-v0", folder, 1, duration=(len(source.valid) - 1) / 50, **arguments)
        episode = open_dataset(folder)[0]
        back = episode["extra"]
        kept = np.flatnonzero(source.valid)
        assert (episode.label, back.spec, back.valid.tolist()) == (label, source.spec, source.valid)
        assert back.values.dtype == source.values.dtype and back.values.tobytes() == source.values[kept].tobytes()
        assert back.times[block - 1 :: block] == pytest.approx(kept / 50)
        for step in kept:
            np.testing.assert_array_equal(back.read(step / 50).value, source.values[step], strict=True)


def test_a_unit_that_could_not_be_stored_is_refused_at_once():
    with pytest.raises(polysense.InputError, match="NUL"):
        StreamSpec("force", (1,), "float32", "N\0", 50.0, 0.0, 1.0)


@cache
def stored():
    folder = Path(__file__).with_name("stored") / "format-3/generated"
    files = {each.relative_to(folder): each.read_bytes() for each in sorted(folder.rglob("*.*"))}
    return SimpleNamespace(files=files, contents=contents(open_dataset(folder)))


@given(some.sampled_from(["manifest.json", "index.parquet", "000000.h5"]), DAMAGE)
def test_a_damaged_dataset_opens_or_names_its_file(name, damage):
    with tempfile.TemporaryDirectory() as folder:
        for path, data in stored().files.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_bytes(damaged(data, damage) if path.name == name else data)
        try:
            found = contents(open_dataset(folder))
        except DatasetError as error:
            assert name != "index.parquet" and folder in str(error)
        else:
            assert_same(found, stored().contents, ["0 actions"] if name != "000000.h5" else ["index"])


@settings(max_examples=60)
@given(some.integers(0, 10**6), some.integers(5, 60), some.sampled_from(list(KINDS)), some.floats(0.02, 0.5))
def test_any_convex_mesh_keeps_its_volume_in_any_format_order_and_winding(seed, count, kind, size):
    rng = np.random.default_rng(seed)
    hull = ConvexHull(points := rng.uniform(-size / 2, size / 2, (count, 3)) + rng.normal(size=3) * size)
    with tempfile.TemporaryDirectory() as folder:  # Qhull winds its faces any way
        mesh = trimesh.Trimesh(points, rng.permutation(hull.simplices), process=False)
        mesh.remove_unreferenced_vertices()
        thing = polysense.load_object(saved(Path(folder), mesh, kind), "wood")
    assert thing.kilograms == pytest.approx(750 * hull.volume, rel=2e-3)
    assert thing.size == pytest.approx(np.ptp(points, axis=0).max(), rel=1e-4)


@pytest.mark.slow
@settings(max_examples=300)
@example("obj", ([(0.5, ord("\n"))], 1.0))  # in the middle of a vertex
@given(some.sampled_from(list(KINDS)), DAMAGE)
def test_a_damaged_mesh_is_a_solid_or_is_named(kind, damage):
    with tempfile.TemporaryDirectory() as folder:
        path = saved(Path(folder), trimesh.creation.icosphere(1, 0.04), kind)
        path.write_bytes(damaged(path.read_bytes(), damage))
        try:
            thing = polysense.load_object(path)
        except MeshError as error:
            assert "thing" in str(error)
        else:
            assert 0 < thing.kilograms < np.inf and np.isfinite(thing.inertial.gyration).all()
