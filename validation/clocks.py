"""How well a drifting device clock is mapped to the host's: `python -m validation.clocks [SECONDS]`.

Three emulated devices at two rates share a clock that runs fast. Each sample's value says when, on the host's clock,
it was really taken, so its timestamp can be checked. By default this takes ten minutes.
"""

import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path

import gymnasium as gym
import numpy as np

import polysense  # noqa: F401
from polysense.hardware_bridge.emulators.base import LOOPBACK, Emulator, Snapshot
from polysense.hardware_bridge.emulators.ni_card import NiCardEmulator
from polysense.hardware_bridge.emulators.serial_boards import GasEmulator, LinesEmulator
from validation.figures import format_table, write_figures

ENVIRONMENT = "polysense/TouchSmell-v0"
DRIFT = 500e-6  # the fraction by which the devices' clock runs fast
PERIOD = 0.02  # s on that clock
WARM_UP = 10.0  # s that are left out, while the drift is first estimated
SCALES = {"touch": 300.0, "smell": 1.0, "joints": 1.0}  # each stream's value for one second
DEVICES = {"touch": "NI card, 50 Hz", "smell": "Gas reader, 10 Hz", "joints": "Lines, 50 Hz"}


def _publish_times(emulators: Iterable[Emulator], shapes: dict[str, tuple], stop: threading.Event) -> None:
    start = time.monotonic()
    step = 0
    while not stop.is_set():
        step += 1
        due = start + PERIOD * step / (1 + DRIFT)
        time.sleep(max(due - time.monotonic(), 0))
        values = {name: np.full(shapes[name], scale * (due % 1)) for name, scale in SCALES.items()}
        new = set(SCALES) if step % 5 == 0 else {"touch", "joints"}
        for emulator in emulators:
            emulator.publish(Snapshot(values, new, PERIOD * step))


def measure_timestamp_errors(seconds: float) -> dict[str, np.ndarray]:
    """Read the three devices in real time.

    Args:
        seconds: For how long; more than `WARM_UP`.

    Returns:
        By stream, each sample's timestamp less its true time, in s.
    """
    specs = gym.make(ENVIRONMENT).unwrapped.specs
    stop = threading.Event()
    errors: dict[str, dict[float, float]] = {name: {} for name in SCALES}
    with tempfile.TemporaryDirectory() as folder:
        emulators = {
            "touch": NiCardEmulator(LOOPBACK, specs["touch"]),
            "smell": GasEmulator(Path(folder, "smell"), specs["smell"]),
            "joints": LinesEmulator(Path(folder, "joints"), specs["joints"]),
        }
        for emulator in emulators.values():
            emulator.set_state("mend")
        sources = {name: emulator.make_driver() for name, emulator in emulators.items()}
        env = gym.make(ENVIRONMENT, streams=list(sources), sources=sources, duration=seconds).unwrapped
        shapes = {name: specs[name].shape for name in SCALES}
        publisher = threading.Thread(target=_publish_times, args=(emulators.values(), shapes, stop))
        publisher.start()
        try:
            env.reset()
            is_over = False
            while not is_over:
                observation, _, _, is_over, info = env.step(np.zeros(env.action_space.shape))
                for name, scale in SCALES.items():
                    if info["valid"][name] and info["time"] > WARM_UP:
                        timestamp = info["sample_time"][name]
                        error = timestamp + env.suite.pacer.origin - float(observation[name].flat[0]) / scale
                        errors[name].setdefault(timestamp, (error + 0.5) % 1 - 0.5)  # the values wrap each second
        finally:
            env.close()
            stop.set()
            publisher.join()
            for emulator in emulators.values():
                emulator.set_state("unplug")
    return {name: np.array(list(by_time.values())) for name, by_time in errors.items()}


def main(seconds: float = 600.0) -> None:
    """Measure for some seconds, and write the table into the docs."""
    errors = measure_timestamp_errors(seconds)
    rows = [
        (DEVICES[name], f"{len(each):,}", f"{1000 * each.min():.2f} to {1000 * each.max():.2f}")
        for name, each in errors.items()
    ]
    spread = 1000 * np.ptp(np.concatenate(list(errors.values())))
    summary = (
        f"Over {seconds:g} s, any two timestamps agree within {spread:.2f} ms. "
        f"With a fixed offset, the drift alone would reach {1000 * DRIFT * seconds:.0f} ms."
    )
    table = format_table(["Emulated device", "Samples", "Timestamp less true time, ms"], rows)
    write_figures("docs/hardware.md", "clocks", f"{table}\n\n{summary}")


if __name__ == "__main__":
    main(*map(float, sys.argv[1:2]))
