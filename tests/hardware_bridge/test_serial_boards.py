"""Serial drivers through pyserial, polled by hand."""

import numpy as np
import pytest

from polysense import StreamSpec, drivers
from polysense.hardware_bridge.emulators.base import Snapshot
from polysense.hardware_bridge.emulators.serial_boards import GasEmulator
from polysense.hardware_bridge.link import Poller
from tests.hardware_bridge.fakes import use_fake_clock

pytest.importorskip("serial")
SMELL = StreamSpec("smell", (6,), "float32", "R/R0", 10, 0, 10, "gas")


@pytest.mark.parametrize(
    ("clean", "exposed", "settings"),
    [
        (
            "9,100,200,300,400,500,600\r\n",
            "9,50,200,300,400,500,300\r\n",
            {"columns": range(1, 7), "convert": "resistance"},
        ),
        ("ready\na: 1 b=1 c:1 d:1 e:1 f:1\n", "a: 0.5 b=1 c:1 d:1 e:1 f:.5\n", {"unit": "R/R0"}),
        ("1,0;1;1;1;1;1\n", "0,5;1;1;1;1;0,5\n", {"unit": "R/R0"}),
        # Over a load like the sensor, 5 V gives 2.5 V; and once the sensor has halved, 3.33 V.
        (
            "512\t512\t512\t512\t512\t512\n",
            "682.67\t512\t512\t512\t512\t682.67\n",
            {"convert": "divider", "scale": 5 / 1024},
        ),
    ],
)
def test_any_board_that_prints_numbers(clean, exposed, settings):
    board = drivers.Lines("loop://", settle=0.3, **settings)
    board.fit("value", SMELL)
    board.open()
    board._port.write(f"7,7,7,7,7,7\n{clean * 3}1,2\n{exposed}".encode())  # the first line may be only part of one
    *_, before, after = board.poll()
    board.close()
    assert before.value == pytest.approx(1) and after.value == pytest.approx([0.5, 1, 1, 1, 1, 0.5], abs=1e-3)


def test_a_slow_streams_board_is_not_taken_for_a_silent_one():
    board = drivers.Lines("loop://")
    board.fit("value", StreamSpec("weather", (1,), "float32", "", 0.5, 0, 1))
    assert board.period("value") == 2


@pytest.mark.parametrize(("settings", "gives_data"), [({}, True), ({"boot_time": 0}, False)])
def test_a_board_that_resets_when_its_port_opens(tmp_path, settings, gives_data):
    emulator = GasEmulator(tmp_path / "port", SMELL)
    emulator.set_state("mend")
    board = drivers.GasReader(str(tmp_path / "port"), baseline=1.0, **settings)
    clock = use_fake_clock(board)
    poller = Poller(board.link)
    for _ in range(14):
        poller.step()
        clock.now += 0.25
        emulator.publish(Snapshot({"smell": np.ones(6)}, {"smell"}, clock.now))
    board.close()
    emulator.set_state("unplug")
    assert (board.link.newest("value") is not None) == gives_data == (board.link.counts["opened"] == 1)
