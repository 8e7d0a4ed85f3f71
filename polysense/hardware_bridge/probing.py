"""Trying each configured device, without moving anything."""

import time
from collections.abc import Iterator, Mapping

from polysense.core.errors import PolysenseError
from polysense.core.streams import SourceMaker, StreamSpec
from polysense.hardware_bridge.device import Device

LISTEN = 1.0  # s


def probed(
    sources: Mapping[str, SourceMaker], specs: Mapping[str, StreamSpec], rate: float
) -> Iterator[tuple[bool, str]]:
    """For each stream that a device gives: whether it works, and a line that says how."""
    for name, device in sources.items():
        if not isinstance(device, Device):
            continue
        source, link = device.source(name, specs[name], rate), device.link
        output = name if name in device.outputs else device.outputs[0]
        try:
            source.reset()
            first = link.buffers[output][-1]
            time.sleep(max(LISTEN, 1.5 * (device.period(output) or 1 / specs[name].rate)))
            last, sound = link.buffers[output][-1], specs[name].block(rate) > 1
            pace = (last.number - first.number) / max(last.time - first.time, 1e-9)
            found = f"{'runs' if sound else 'samples'} at {pace:.3g} Hz"
            found += f", from {last.value.min():.3g} to {last.value.max():.3g}"
            flaws = "".join(f"; {link.counts[kind]} {kind}" for kind in ("garbled", "lost") if link.counts[kind])
            good = last.number > first.number
            yield good, f"{name}: {device.title}, " + (f"{found} {specs[name].unit}{flaws}" if good else "has stopped")
        except PolysenseError as error:
            yield False, f"{name}: {error}"
        finally:
            source.close()
