"""The container of a binary glTF 2.0 (GLB) file: its JSON document, buffers and accessors."""

import base64
import json
import struct
from typing import Any

import numpy as np

from polysense.assets.io.mesh_side_files import SideFiles
from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import MeshError

Json = dict[str, Any]
_FILE_HEADER = struct.Struct("<4sII")  # magic, version, length
_CHUNK_HEADER = struct.Struct("<I4s")  # length, type
_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_COMPONENT_COUNTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


class GlbData:
    """Reads the arrays of a GLB file.

    Args:
        data: Its contents.
        side_files: Finds the buffers that it keeps in other files.

    Attributes:
        document: Its JSON chunk.
        side_files: As given.
    """

    def __init__(self, data: bytes, side_files: SideFiles) -> None:
        magic, version, length = _FILE_HEADER.unpack_from(data)
        if magic != b"glTF":
            raise ValueError("it does not begin as a GLB does")
        if version != 2:
            raise MeshError(f"{side_files.mesh.name} is glTF {version}, and only glTF 2 is read")
        if length > len(data):
            raise ValueError(f"it has {len(data)} bytes, but its header needs {length}")
        chunks: dict[bytes, memoryview] = {}
        position = _FILE_HEADER.size
        while position + _CHUNK_HEADER.size <= length:
            size, kind = _CHUNK_HEADER.unpack_from(data, position)
            position += _CHUNK_HEADER.size
            chunks.setdefault(kind, memoryview(data)[position : position + size])
            position += size
        self.document: Json = json.loads(bytes(chunks[b"JSON"]))
        self.side_files = side_files
        self._binary_chunk = chunks.get(b"BIN\0", memoryview(b""))
        self._buffers: dict[int, memoryview] = {}

    def read_view(self, index: int) -> memoryview:
        """Give the bytes of a buffer view.

        Args:
            index: Its index in the document.
        """
        view = self.document["bufferViews"][index]
        if view["buffer"] not in self._buffers:
            self._buffers[view["buffer"]] = self._read_buffer(self.document["buffers"][view["buffer"]])
        data = self._buffers[view["buffer"]][view.get("byteOffset", 0) :][: view["byteLength"]]
        if len(data) != view["byteLength"]:
            raise ValueError("a buffer is shorter than its views")
        return data

    def read_accessor(self, index: int, decoded: Array | None = None) -> Array:
        """Give an accessor's values, with sparse ones filled in and normalised integers as fractions.

        Args:
            index: Its index in the document.
            decoded: Its stored values, if they were compressed.

        Returns:
            (count, components).
        """
        accessor = self.document["accessors"][index]
        dtype = np.dtype(_COMPONENT_TYPES[accessor["componentType"]])
        shape = (accessor["count"], _COMPONENT_COUNTS[accessor["type"]])
        limits.TRIANGLES.check(self.side_files.mesh.name, accessor["count"] // 3, MeshError)
        if decoded is not None:
            values = np.array(decoded)
        elif "bufferView" in accessor:
            values = self._read_array(accessor, dtype, shape)
        else:
            values = np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_COMPONENT_TYPES[sparse["indices"]["componentType"]])
            rows = self._read_array(sparse["indices"], index_type, (sparse["count"], 1)).ravel()
            values[rows] = self._read_array(sparse["values"], dtype, (sparse["count"], shape[1]))
        if accessor.get("normalized") and values.dtype.kind in "iu":
            return np.maximum(values / np.iinfo(dtype).max, -1.0)
        return values

    def _read_array(self, source: Json, dtype: np.dtype[Any], shape: tuple[int, int]) -> Array:
        stride = self.document["bufferViews"][source["bufferView"]].get("byteStride") or shape[1] * dtype.itemsize
        view = self.read_view(source["bufferView"])
        offset = source.get("byteOffset", 0)
        if min(offset, stride) < 0 or offset + (shape[0] - 1) * stride + shape[1] * dtype.itemsize > len(view):
            raise ValueError("an accessor reaches outside its buffer view")
        return np.ndarray(shape, dtype, view, offset, (stride, dtype.itemsize)).copy()

    def _read_buffer(self, buffer: Json) -> memoryview:
        if "uri" not in buffer:
            return self._binary_chunk
        if buffer["uri"].startswith("data:"):
            return memoryview(decode_data_uri(buffer["uri"]))
        path = self.side_files.find(buffer["uri"], (".bin",))
        if path is None:
            raise MeshError(f"{self.side_files.mesh.name} needs {buffer['uri']}, which is not in or near its folder")
        return memoryview(self.side_files.read(path))


def decode_data_uri(uri: str) -> bytes:
    """Give the bytes that a URI holds.

    Args:
        uri: Of the form `data:TYPE;base64,DATA`.
    """
    return base64.b64decode(uri.partition(",")[2])
