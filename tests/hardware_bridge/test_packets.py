"""The serial packet."""

import numpy as np
import pytest

from polysense.hardware_bridge import packets


def test_packets_survive_any_cut_and_any_damage():
    rng = np.random.default_rng(0)
    payloads = [rng.bytes(24) for _ in range(300)]
    # The sequence number and the clock both wrap in here.
    frames = [packets.encode_packet(packets.GAS, 65_400 + i, 4290 + 0.1 * i, each) for i, each in enumerate(payloads)]
    damaged = set(rng.choice(300, 40, replace=False).tolist()) - {0, 299}
    for i in damaged:
        frame = bytearray(frames[i])
        place = rng.integers(len(frame))
        frame[place] ^= int(rng.integers(1, 256))
        frames[i] = bytes(frame[: place if i % 3 == 0 else None]) + packets.SYNC * (i % 2)
    data = b"".join(frames)
    parser = packets.Parser(packets.GAS, 24)
    found = []
    for part in np.split(np.frombuffer(data, np.uint8), np.sort(rng.integers(len(data), size=700))):
        found += parser.feed(part.tobytes())
        assert len(parser.waiting) < 36
    good = sorted(set(range(300)) - damaged)
    assert [each.payload for each in found] == [payloads[i] for i in good] and parser.lost == len(damaged)
    assert [each.time for each in found] == pytest.approx(4290 + 0.1 * np.array(good), abs=1e-5)


def test_the_documented_packet_is_the_one_sent():
    payload = packets.encode_shape(np.arange(24) == 9, np.array([1.0, 0, 0, 0]))
    packet = packets.encode_packet(packets.SHAPE, 7, 1.0, payload)
    assert packet[:-2].hex() == "a55a010b070040420f00" + "000200" + "0040" + "0000" * 3
    assert packets.crc_hqx(b"123456789", packets.CRC_SEED) == 0x29B1  # CRC-16/CCITT-FALSE's published check value
