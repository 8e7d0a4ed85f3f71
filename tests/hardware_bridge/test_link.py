"""Polling, reconnecting, clocks and staleness, on an injected clock."""

import copy
import pickle
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

from polysense import InputError, StreamSpec, drivers
from polysense.drivers import Sample
from polysense.hardware_bridge.clock import ClockMap
from polysense.hardware_bridge.link import MAX_BUFFERED_SAMPLES, Poller
from tests.hardware_bridge.fakes import ScriptedDevice, use_fake_clock


@pytest.mark.parametrize(("rate", "drift"), [(40, 500e-6), (700 / 14, -200e-6), (10, 50e-6), (1, 100e-6)])
def test_a_drifting_clock_is_mapped_within_2_5_ms_for_ten_minutes(rate, drift):
    rng = np.random.default_rng(0)
    true = np.arange(0, 600, 1 / rate)
    delays = 0.0005 + rng.exponential(0.002, len(true)) + 0.3 * (true % 97 > 95)  # with a hitch now and then
    arrivals = 5000 + np.maximum.accumulate(true + delays)
    clock = ClockMap()
    mapped = np.array(
        [clock(123 + taken * (1 + drift), arrival) for taken, arrival in zip(true, arrivals, strict=True)]
    )
    assert np.abs(mapped - true - 5000)[true > max(15, 60 / rate)].max() < 0.0025
    assert clock.drift == pytest.approx(-drift, abs=1e-5)


def count_silent_seconds(poller, clock):
    start = clock.now
    while poller.step():
        clock.now += 0.01
    return clock.now - start


def test_a_board_has_its_boot_time_after_each_opening_but_not_after_it_has_spoken():
    device = ScriptedDevice(boot_time=2)
    clock = use_fake_clock(device)
    poller = Poller(device.link)
    assert count_silent_seconds(poller, clock) == pytest.approx(3, abs=0.02)
    device.replies.append([Sample("value", 1)])
    assert count_silent_seconds(poller, clock) == pytest.approx(1, abs=0.03)
    assert device.calls == ["open", "close"] * 2 and "said nothing" in device.link.problem


def test_every_serial_driver_waits_for_a_bootloader():
    assert all(kind("port").boot_time >= 2 for kind in (drivers.PaddedShape, drivers.GasReader, drivers.Lines))


def test_only_a_wrong_setting_or_a_missing_library_ends_the_retries():
    device = ScriptedDevice()
    poller = Poller(device.link)
    device.failures["open"] = OSError("no such\nport")
    assert not poller.step() and device.link.problem == "no such port" and device.link.fatal is None
    device.failures["open"] = InputError("wrong")
    with pytest.raises(InputError, match="wrong"):
        device.link.start("user", ["value"])
    device.link.stop("user")


def test_a_queued_sample_keeps_its_age_and_a_clock_of_nan_is_an_error():
    device = ScriptedDevice()
    clock = use_fake_clock(device)
    poller = Poller(device.link)
    device.replies += [[Sample("value", 1, 5.0)], [Sample("value", 2, 5.01)], [Sample("value", 3, np.nan)]]
    assert poller.step() and poller.step()
    clock.now += 0.225
    assert poller.step() and device.link.age("value") == pytest.approx(0.215)
    assert not poller.step() and device.link.newest("value").value == 2


def test_a_device_whose_clock_has_slipped_is_opened_again_and_is_then_fresh():
    device = ScriptedDevice()
    clock = use_fake_clock(device)
    device.source("touch", StreamSpec("touch", (1,), "float32", "", 50, 0, 1), 50)
    poller = Poller(device.link)
    poller.step()
    for step in range(100):
        clock.now += 0.02 + 0.3 * (step == 10)  # it counts samples, and 0.3 s of them are lost
        device.replies = deque([[Sample("value", [1], 0.02 * step)]])
        poller.step()
    assert device.calls == ["open", "close", "open"] and device.link.age("value") == pytest.approx(0, abs=1e-6)


def test_buffers_are_bounded_in_samples_and_in_bytes():
    link = ScriptedDevice().link
    for number in range(300):
        link.store("small", [number], number)
    for number in range(12):
        link.store("large", np.zeros(2**24, np.uint8), number)
    assert len(link.buffers["small"]) == MAX_BUFFERED_SAMPLES and len(link.buffers["large"]) == 5


def open_source(spec):
    device = ScriptedDevice()
    clock = use_fake_clock(device)
    source = device.source(spec.name, spec, 50)
    device.link.reader = SimpleNamespace(start=lambda: device.link.store("value", np.zeros(spec.shape), clock.now))
    source.reset()
    source.follow(SimpleNamespace(origin=clock.now))
    return source, device.link, clock.now


def test_a_sample_is_stale_after_two_and_a_half_periods_and_40_ms_and_garbage_is_never_passed_on():
    source, link, origin = open_source(StreamSpec("gas", (2,), "float32", "", 10, 0, 5))
    link.store("value", [1, 9], origin + 0.1)
    assert link.store("value", [np.nan, 1], origin + 0.2) is link.store("value", [1, 2, 3], origin + 0.3) is None
    assert source.read(0.38).valid and source.read(0.38).value.tolist() == [1, 5]
    assert not source.read(0.40).valid and "shape" in source.problem and link.counts["garbled"] == 2


def test_audio_comes_in_blocks_with_no_gap_or_overlap():
    source, link, origin = open_source(StreamSpec("sound", (1,), "float32", "", 1000, 0, 1e6, "audio"))
    for start in range(1, 100, 33):
        link.store("value", np.arange(start, start + 33), origin + (start + 32) / 1000)
    readings = [source.read(0.1) for _ in range(6)]
    assert [reading.valid for reading in readings] == [True] * 5 + [False]
    assert np.concatenate([reading.value for reading in readings[:5]]).ravel().tolist() == list(range(100))
    assert [reading.time for reading in readings[:5]] == pytest.approx([0.019, 0.039, 0.059, 0.079, 0.099])


class OwnConstructor(ScriptedDevice):
    def __init__(self, address):
        super().__init__(latency=0.5)
        self.address = address


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda device: pickle.loads(pickle.dumps(device))])
def test_a_copy_has_the_present_settings_and_no_connection(duplicate):
    device = OwnConstructor("there")
    device.patience = 7
    device.link.store("value", 1, 0)
    other = duplicate(duplicate(device))
    assert (other.address, other.latency, other.patience, other.link.buffers) == ("there", 0.5, 7, {})
