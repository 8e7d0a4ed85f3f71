"""A drive that is defined in the user's script, run in real processes."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.hardware_bridge.served import wait_until

PREAMBLE = Path(__file__).with_name("own_drive.py").read_text()


def run_script(folder, text):
    (folder / "script.py").write_text(PREAMBLE + text)
    command = [sys.executable, "-W", "error::ResourceWarning", folder / "script.py", folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "Traceback" not in done.stderr and "Warning" not in done.stderr, done.stderr
    assert (folder / "runs").read_text() == "run\n"
    return done


def read_log(folder, name):
    """Each call's name, time, process ID and `patience`."""
    return [(word, *map(float, rest)) for word, *rest in map(str.split, (folder / name).read_text().splitlines())]


def list_calls(folder, name):
    words = [entry[0] for entry in read_log(folder, name)]
    return [word for word, before in zip(words, [None, *words], strict=False) if word != before]


def test_each_drive_runs_in_its_own_process_and_is_stopped_when_the_script_ends(tmp_path):
    script = """
motors = make_motors()
motors.drives[0].position = 0.5
motors.reset()
motors.drives[0].patience = 7
move(motors)
print(os.getpid(), *motors.measured())
"""
    done = run_script(tmp_path, script)
    program, *positions = map(float, done.stdout.split())
    assert positions == pytest.approx([0.01, 0.49]) and "halting" in done.stderr
    assert list_calls(tmp_path, "x") == list_calls(tmp_path, "y") == ["open", "command", "halt", "close"]
    assert len({program, read_log(tmp_path, "x")[0][2], read_log(tmp_path, "y")[0][2]}) == 3
    assert [entry[3] for entry in read_log(tmp_path, "x")[:2]] == [1, 7]


def test_a_fault_holds_until_arming_and_a_reset_and_closed_motors_open_again(tmp_path):
    script = """
import pytest
from polysense import DeviceError

motors = make_motors()
motors.reset()
move(motors)
motors.halt("the user said so")
motors.arm()
with pytest.raises(DeviceError, match="the user said so; to go on, arm them and reset"):
    move(motors)
motors.reset()
move(motors)
motors.close()
motors.reset()
motors.armed = False
motors.send(np.ones(2))
motors.close()
"""
    run_script(tmp_path, script)
    assert list_calls(tmp_path, "x") == ["open", "command", "halt", "command", "halt", "close", "open", "close"]


def test_a_copy_and_a_forked_child_are_not_armed_and_the_childs_exit_stops_nothing(tmp_path):
    script = """
import copy, pytest
from polysense import DeviceError

motors = make_motors()
motors.reset()
move(motors)
assert not copy.deepcopy(motors).armed
if (child := os.fork()) == 0:
    assert not motors.armed
    for use in (motors.reset, lambda: motors.send(np.ones(2))):
        with pytest.raises(DeviceError, match="process"):
            use()
    motors.close()
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
move(motors)
"""
    run_script(tmp_path, script)
    assert list_calls(tmp_path, "x") == ["open", "command", "halt", "close"]


def test_a_drive_that_cannot_reach_its_process_or_lacks_a_library_says_so(tmp_path):
    script = """
import pytest
from polysense import InputError, PolysenseError
from polysense.core.extras import require_module

motors = make_motors()
shared = threading.Lock()
Slide.open = lambda self: shared.acquire()
with pytest.raises(InputError, match="cannot be sent to its own process"):
    motors.reset()
Slide.open = lambda self: require_module("no_such_library", "serial")
with pytest.raises(PolysenseError, match="no_such_library"):
    motors.reset()
Slide.open = lambda self: None
motors.reset()
move(motors)
"""
    run_script(tmp_path, script)


@pytest.mark.realtime
def test_a_library_that_holds_the_gil_stalls_neither_the_guard_nor_the_other_drive(tmp_path):
    script = """
from polysense import DeviceError

motors = make_motors(stale=0.15, patience=0.3)
motors.drives[1].hang_at = 0.05
motors.reset()
try:
    while True:
        motors.send(np.ones(2))
        time.sleep(0.02)
except DeviceError as error:
    print(error)
"""
    assert "stale" in run_script(tmp_path, script).stdout
    wait_until(lambda: list_calls(tmp_path, "y")[-1] == "close")
    hang = next(entry[1] for entry in read_log(tmp_path, "y") if entry[0] == "hang")
    halt = next(entry[1] for entry in read_log(tmp_path, "x") if entry[0] == "halt")
    assert halt - hang < 0.15 + 0.05
    assert list_calls(tmp_path, "y")[-4:] == ["hang", "open", "halt", "close"]  # by the process that replaced it


@pytest.mark.realtime
def test_a_pause_that_disarmed_the_motors_is_told_of_at_the_next_reset(tmp_path):
    script = """
motors = make_motors(patience=0.1)
motors.reset()
move(motors)
wait_until(lambda: not motors.armed)
motors.reset()
"""
    assert "disarmed, since no step came" in run_script(tmp_path, script).stderr
