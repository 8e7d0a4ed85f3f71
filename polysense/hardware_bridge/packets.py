"""polysense's own serial packet, for the padded shape and the gas reader. Everything is little-endian.

    A5 5A | kind, u8 | length, u8 | sequence, u16 | device time in µs, u32 | payload | CRC, u16

The CRC is CRC-16/CCITT-FALSE, of all between the two sync bytes and itself. The sequence and the time wrap.
"""

import struct
from binascii import crc_hqx
from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array

SYNC, HEAD, CRC = b"\xa5\x5a", struct.Struct("<BBHI"), struct.Struct("<H")
SHAPE, GAS = 1, 2
_SHAPE, UNIT = struct.Struct("<3s4h"), 16_384  # a bit for each pad, lowest first, 1 if touched; then w, x, y and z


class Packet(NamedTuple):
    kind: int
    time: float  # s, no longer wrapped
    payload: bytes


def packed(kind: int, sequence: int, seconds: float, payload: bytes) -> bytes:
    body = HEAD.pack(kind, len(payload), sequence % 2**16, round(seconds * 1e6) % 2**32) + payload
    return SYNC + body + CRC.pack(crc_hqx(body, 0xFFFF))


def shape_payload(pads: Array, orientation: Array) -> bytes:
    return _SHAPE.pack(np.packbits(pads, bitorder="little").tobytes(), *np.round(orientation * UNIT).astype(int))


def shape_of(payload: bytes) -> tuple[Array, Array]:
    bits, *quaternion = _SHAPE.unpack(payload)
    return np.unpackbits(np.frombuffer(bits, np.uint8), bitorder="little"), np.array(quaternion) / UNIT


class Parser:
    """Finds packets of one kind and length in bytes that may be cut anywhere. It holds less than one packet."""

    def __init__(self, kind: int, length: int) -> None:
        self._start, self._size = SYNC + bytes([kind, length]), len(SYNC) + HEAD.size + length + CRC.size
        self.waiting, self.garbled, self.lost = b"", 0, 0
        self._last: tuple[int, int] | None = None

    def feed(self, data: bytes) -> list[Packet]:
        data, found, at = self.waiting + data, [], 0
        while (first := data.find(self._start, at)) >= 0 and first + self._size <= len(data):
            body, at = data[first + len(SYNC) : first + self._size - CRC.size], first + 1
            if CRC.unpack_from(data, first + self._size - CRC.size)[0] != crc_hqx(body, 0xFFFF):
                self.garbled += 1
                continue
            (kind, _, sequence, micros), at = HEAD.unpack_from(body), first + self._size
            if self._last:
                if sequence == self._last[0]:  # sent again: it is not new
                    continue
                self.lost += (sequence - self._last[0] - 1) % 2**16
                micros = self._last[1] + (micros - self._last[1] + 2**31) % 2**32 - 2**31
            self._last = sequence, micros
            found.append(Packet(kind, micros / 1e6, body[HEAD.size :]))
        self.waiting = data[first if first >= 0 else max(at, len(data) - len(self._start) + 1) :]
        return found
