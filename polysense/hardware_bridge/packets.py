"""polysense's own serial packet, for the padded shape and the gas reader. Everything is little-endian.

    A5 5A | kind, u8 | length, u8 | sequence, u16 | device time in µs, u32 | payload | CRC, u16

The CRC is CRC-16/CCITT-FALSE, of all between the two sync bytes and itself. The sequence and the time wrap.
"""

import struct
from binascii import crc_hqx
from typing import NamedTuple

import numpy as np

from polysense.core.arrays import Array

SYNC = b"\xa5\x5a"
HEADER = struct.Struct("<BBHI")  # kind, length, sequence and time
CRC = struct.Struct("<H")
CRC_SEED = 0xFFFF
SHAPE = 1  # the kind of the padded shape's packets
GAS = 2  # the kind of the gas reader's packets
SHAPE_PAYLOAD = struct.Struct("<3s4h")  # a bit for each pad, lowest first, 1 if touched; then w, x, y and z
QUATERNION_UNIT = 16_384  # counts that stand for 1


class Packet(NamedTuple):
    """A packet that has passed its check.

    Attributes:
        kind: `SHAPE` or `GAS`.
        time: The device's time in s, no longer wrapped.
        payload: The bytes between the header and the CRC.
    """

    kind: int
    time: float
    payload: bytes


def encode_packet(kind: int, sequence: int, seconds: float, payload: bytes) -> bytes:
    """Frame a payload as a board does.

    Args:
        kind: `SHAPE` or `GAS`.
        sequence: The packet's number, which is wrapped.
        seconds: The device's time in s, which is wrapped.
        payload: At most 255 bytes.

    Returns:
        The bytes from the sync to the CRC.
    """
    body = HEADER.pack(kind, len(payload), sequence % 2**16, round(seconds * 1e6) % 2**32) + payload
    return SYNC + body + CRC.pack(crc_hqx(body, CRC_SEED))


def encode_shape(pads: Array, orientation: Array) -> bytes:
    """Make the padded shape's payload.

    Args:
        pads: (24,) 1 where a pad is touched.
        orientation: (4,) a unit quaternion, w first.

    Returns:
        The 11 bytes.
    """
    bits = np.packbits(pads, bitorder="little").tobytes()
    return SHAPE_PAYLOAD.pack(bits, *np.round(orientation * QUATERNION_UNIT).astype(int))


def decode_shape(payload: bytes) -> tuple[Array, Array]:
    """Read the padded shape's payload.

    Args:
        payload: The 11 bytes.

    Returns:
        (24,) 1 where a pad is touched, and (4,) the orientation as a quaternion, w first.
    """
    bits, *quaternion = SHAPE_PAYLOAD.unpack(payload)
    return np.unpackbits(np.frombuffer(bits, np.uint8), bitorder="little"), np.array(quaternion) / QUATERNION_UNIT


class Parser:
    """Finds packets of one kind and length in bytes that may be cut anywhere.

    Args:
        kind: `SHAPE` or `GAS`.
        length: The payload's length in bytes.

    Attributes:
        waiting: Bytes that may begin a packet; always fewer than a whole one.
        garbled: How many packets failed their check.
        lost: How many sequence numbers were skipped.
    """

    def __init__(self, kind: int, length: int) -> None:
        self.waiting = b""
        self.garbled = 0
        self.lost = 0
        self._prefix = SYNC + bytes([kind, length])
        self._size = len(SYNC) + HEADER.size + length + CRC.size
        self._last_sequence: int | None = None
        self._last_micros = 0

    def feed(self, data: bytes) -> list[Packet]:
        """Take the next bytes from the port.

        Args:
            data: Any number of bytes.

        Returns:
            The packets that they complete, without any that fails its check or repeats the last.
        """
        data = self.waiting + data
        packets = []
        position = 0
        while (start := data.find(self._prefix, position)) >= 0 and start + self._size <= len(data):
            crc_start = start + self._size - CRC.size
            body = data[start + len(SYNC) : crc_start]
            if CRC.unpack_from(data, crc_start)[0] != crc_hqx(body, CRC_SEED):
                self.garbled += 1
                position = start + 1
                continue
            position = start + self._size
            kind, _, sequence, micros = HEADER.unpack_from(body)
            if sequence == self._last_sequence:
                continue
            if self._last_sequence is not None:
                self.lost += (sequence - self._last_sequence - 1) % 2**16
                micros = self._last_micros + (micros - self._last_micros + 2**31) % 2**32 - 2**31
            self._last_sequence = sequence
            self._last_micros = micros
            packets.append(Packet(kind, micros / 1e6, body[HEADER.size :]))
        if start < 0:
            start = max(position, len(data) - len(self._prefix) + 1)
        self.waiting = data[start:]
        return packets
