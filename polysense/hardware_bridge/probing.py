"""Trying each configured device, without moving anything."""

import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from polysense.core.errors import PolysenseError
from polysense.core.streams import SourceMaker, StreamSpec
from polysense.hardware_bridge.device import Device
from polysense.hardware_bridge.motors.group import Motors

LISTEN_TIME = 1.0  # s for which each stream is read


class ProbeResult(NamedTuple):
    """The verdict on one stream or drive.

    Attributes:
        works: Whether it can be used.
        summary: One line that names it, and says what was found.
    """

    works: bool
    summary: str


def probe_sources(
    sources: Mapping[str, SourceMaker], specs: Mapping[str, StreamSpec], control_rate: float
) -> Iterator[ProbeResult]:
    """Read each stream that comes from a device for a second.

    Args:
        sources: By stream, where it comes from. Recordings are passed over.
        specs: By stream, what the rig expects.
        control_rate: The environment's steps a second.

    Yields:
        For each such stream, its rate and range, or why it did not come.
    """
    for name, device in sources.items():
        if not isinstance(device, Device):
            continue
        source = device.source(name, specs[name], control_rate)
        try:
            source.reset()
            yield _listen(name, device, specs[name], control_rate)
        except PolysenseError as error:
            yield ProbeResult(False, f"{name}: {error}")
        finally:
            source.close()


def _listen(name: str, device: Device, spec: StreamSpec, control_rate: float) -> ProbeResult:
    link = device.link
    output = name if name in device.outputs else device.outputs[0]
    first = link.buffers[output][-1]
    time.sleep(max(LISTEN_TIME, 1.5 * (device.period(output) or 1 / spec.rate)))
    last = link.buffers[output][-1]
    if last.number == first.number:
        return ProbeResult(False, f"{name}: {device.title}, has stopped")
    rate = (last.number - first.number) / (last.time - first.time)
    summary = f"{name}: {device.title}, {'blocks' if spec.block(control_rate) > 1 else 'samples'} at {rate:.3g} Hz"
    summary += f", from {last.value.min():.3g} to {last.value.max():.3g} {spec.unit}"
    summary += "".join(f"; {link.counts[flaw]} {flaw}" for flaw in ("garbled", "lost") if link.counts[flaw])
    return ProbeResult(True, summary)


def probe_motors(motors: Motors) -> list[ProbeResult]:
    """Ask each drive whether it would move if it were armed.

    Args:
        motors: Motors that an environment has been given.

    Returns:
        A result for each drive, or one that says why they could not be reached.
    """
    user = object()
    try:
        motors.connect(user, ["joints"])
        return [
            ProbeResult(not drive.link.stop_state, f"motors: {drive.title} {drive.link.stop_state or 'is ready'}")
            for drive in motors.drives
        ]
    except PolysenseError as error:
        return [ProbeResult(False, f"motors: {error}")]
    finally:
        motors.disconnect(user)
