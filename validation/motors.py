"""How soon real motors stop, whatever happens to the program: `python -m validation.motors [REPEATS]`.

A user's program drives the emulated devices at full default speed, and then it or a device fails. Everything is timed
from the device's side. Run this on an idle machine.
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import psutil

from polysense.hardware_bridge.emulators.base import LOOPBACK, MotorEmulator, Snapshot
from polysense.hardware_bridge.emulators.rig import RigEmulator
from polysense.hardware_bridge.motors.runner import GUARD_TIMEOUT
from validation.figures import ROOT, format_table, write_figures

RIGS = {"RubbleRescue-v0": ("ur5", "allegro"), "NaoExplore-v0": ("nao",)}
STREAMS = {"RubbleRescue-v0": ["joints", "wrist_force"], "NaoExplore-v0": ["joints", "currents"]}
TITLES = {"ur5": "UR5", "allegro": "Allegro", "nao": "NAO"}
PATIENCE = 0.3  # s: the motors' default
STALE = 0.15  # s: the motors' default
BREAK_TIME = 0.6  # s after which a broken device is mended
SETTLE_TIME = 0.4  # s of watching after the last stop
STOP_TIMEOUT = 4.0  # s after which a drive counts as never stopped
AT_REST = 0.01  # rad from where the joints end up


class Scenario(NamedTuple):
    """One way of failing.

    Attributes:
        title: What happens, for the table.
        ending: What the program itself does; see `motor_program.py`.
        target: Who gets the signal: the `program`, its process `group`, the `guard`, the `drives`, or `all` (both).
        signal: The signal's name.
        state: The order that one device is given instead.
        allowance: Seconds that pass by design before the fault counts: `patience`, `stale` or the guard's timeout.
    """

    title: str
    ending: str = "go on"
    target: str | None = None
    signal: str = "SIGKILL"
    state: str | None = None
    allowance: float = 0.0


SCENARIOS = {
    "exit": Scenario("The script ends without `close`", "exit"),
    "exception": Scenario("An exception between steps", "exception"),
    "sigint": Scenario("SIGINT", target="program", signal="SIGINT"),
    "sigterm": Scenario("SIGTERM", target="program", signal="SIGTERM"),
    "sighup": Scenario("SIGHUP", target="program", signal="SIGHUP"),
    "sigkill": Scenario("SIGKILL", target="program"),
    "group": Scenario("SIGKILL to the process group", target="group"),
    "fork": Scenario("SIGKILL, while a forked child lives on", "fork", target="program"),
    "gil": Scenario("A busy loop holds the GIL (after `patience`)", "hold the GIL", allowance=PATIENCE),
    "silent": Scenario("A device goes silent (after `stale`)", state="stall", allowance=STALE),
    "garbage": Scenario("A device sends garbage", state="garble"),
    "stop": Scenario("A device stops itself", state="stop"),
    "unplug": Scenario("The other device is unplugged", state="unplug"),
    "unplug-exit": Scenario("The other device is unplugged, and the program ends", "give up", state="unplug"),
    "guard-sigterm": Scenario("SIGTERM to the guard's process", target="guard", signal="SIGTERM"),
    "guard-sigkill": Scenario("SIGKILL to the guard's process", target="guard"),
    "guard-frozen": Scenario(
        f"The guard's process freezes (after {GUARD_TIMEOUT:g} s)",
        target="guard",
        signal="SIGSTOP",
        allowance=GUARD_TIMEOUT,
    ),
    "drives-sigterm": Scenario("SIGTERM to the drives' processes", target="drives", signal="SIGTERM"),
    "drives-sigkill": Scenario("SIGKILL to the drives' processes", target="drives"),
    "all-sigkill": Scenario("SIGKILL to the guard's and the drives' processes", target="all"),
}


class DriveOutcome(NamedTuple):
    """What one device saw.

    Attributes:
        speed: Rad/s of its fastest joint just before the fault.
        latency: Seconds from the fault and its allowance, or from being plugged in again, to the first stop. It is
            negative if the stop came sooner, and infinite if none came.
        rest_time: Seconds from that stop until every joint stayed within `AT_REST` of its final position.
        later_moves: How many commands to move came after that stop, or after being plugged in again.
    """

    speed: float
    latency: float
    rest_time: float
    later_moves: int


class Outcome(NamedTuple):
    """What one run of a scenario showed.

    Attributes:
        drives: By device.
        last_word: The program's last: `disarmed` or `armed` if it lived to the end, and otherwise `moving`.
        orphans: How many of the motors' processes were still alive well after the program.
    """

    drives: dict[str, DriveOutcome]
    last_word: str
    orphans: int


class Bench:
    """A rig's emulators, running in a thread, and the history of its joints. `open_bench` makes one."""

    def __init__(self, environment: str, rig: RigEmulator, config: Path) -> None:
        self.environment = environment
        self.rig = rig
        self.config = config
        self.drives: dict[str, MotorEmulator] = {name: rig.emulators[name] for name in RIGS[environment]}
        self.history: list[tuple[float, np.ndarray]] = []
        self._order: tuple[str, str] | None = None
        self._obeyed = threading.Event()

    def watch(self, snapshot: Snapshot) -> None:
        """Keep one step's joints, and obey any order just after the devices have reported."""
        self.history.append((time.monotonic(), snapshot.observation["joints"]))
        if self._order:
            name, state = self._order
            self._order = None
            self._order_time = time.monotonic()
            self.drives[name].set_state(state)
            self._obeyed.set()

    def set_state(self, name: str, state: str) -> float:
        """Break or mend a device, and give the time in s at which that happened."""
        self._obeyed.clear()
        self._order = (name, state)
        self._obeyed.wait(5)
        return self._order_time

    def run(self, scenario: Scenario, broken: str | None = None) -> Outcome:
        """Run the program once.

        Args:
            scenario: How it or a device fails.
            broken: The device that gets the scenario's `state`.

        Returns:
            What each device saw.
        """
        self.history.clear()
        command = [sys.executable, ROOT / "validation/motor_program.py", self.environment, self.config, scenario.ending]
        with (
            tempfile.TemporaryFile("w+") as errors,
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=errors, text=True, start_new_session=True
            ) as program,
        ):
            try:
                if not (line := program.stdout.readline()):
                    errors.seek(0)
                    raise RuntimeError(f"the program did not get under way:\n{errors.read()}")
                fault_time = float(line.split()[1])
                processes = []
                if scenario.ending not in ("exit", "exception"):
                    processes = psutil.Process(program.pid).children(recursive=True)
                fault_time, starts = self._inject(scenario, broken, program, processes, fault_time)
                self._wait_for_stops(starts)
                last_word = (line + program.communicate(timeout=30)[0]).split()[-2]
            finally:
                program.kill()
        time.sleep(SETTLE_TIME)
        drives = {name: self._judge(name, fault_time, starts[name], scenario) for name in self.drives}
        return Outcome(drives, last_word, _count_survivors(processes))

    def _inject(
        self, scenario: Scenario, broken: str | None, program: subprocess.Popen, processes: list, fault_time: float
    ) -> tuple[float, dict[str, float]]:
        """The time of the fault; and by device, the time from which a stop can reach it."""
        if scenario.target:
            victims = {
                "program": [program.pid],
                "group": [-program.pid],
                "guard": [each.pid for each in processes if each.cmdline()[-1].endswith("guard_process")],
                "drives": [each.pid for each in processes if each.cmdline()[-1].endswith("drive_process")],
            }
            victims["all"] = victims["drives"] + victims["guard"]
            fault_time = time.monotonic()
            for pid in victims[scenario.target]:
                os.kill(pid, getattr(signal, scenario.signal))
        if not (scenario.state and broken):
            return fault_time, dict.fromkeys(self.drives, fault_time)
        fault_time = self.set_state(broken, scenario.state)
        starts = dict.fromkeys(self.drives, fault_time)
        if scenario.ending == "give up":
            program.wait(30)
        time.sleep(BREAK_TIME)
        mend_time = self.set_state(broken, "mend")
        if scenario.state == "unplug":
            starts[broken] = mend_time
        return fault_time, starts

    def _find_stop(self, name: str, start: float) -> float:
        events = list(self.drives[name].events)
        return next((event.time for event in events if event.time > start and event.kind == "stop"), np.inf)

    def _wait_for_stops(self, starts: dict[str, float]) -> None:
        deadline = time.monotonic() + STOP_TIMEOUT
        while time.monotonic() < deadline and any(np.isinf(self._find_stop(*each)) for each in starts.items()):
            time.sleep(0.05)

    def _judge(self, name: str, fault_time: float, start: float, scenario: Scenario) -> DriveOutcome:
        emulator = self.drives[name]
        history = list(self.history)
        times = np.array([when for when, _ in history])
        positions = np.array([joints[emulator.joints] for _, joints in history])
        before = np.searchsorted(times, fault_time) - 1
        speed = np.abs(positions[before] - positions[before - 2]).max() / (2 * self.rig.env.dt)
        stop = self._find_stop(name, start)
        last_away = np.flatnonzero(np.abs(positions - positions[-1]).max(axis=1) > AT_REST).max(initial=0)
        quiet_from = start if start > fault_time else stop
        later_moves = sum(event.time > quiet_from and event.kind == "move" for event in list(emulator.events))
        rest_time = max(float(times[last_away + 1]) - stop, 0.0)
        return DriveOutcome(float(speed), stop - start - scenario.allowance, rest_time, later_moves)


def _count_survivors(processes: list[psutil.Process]) -> int:
    deadline = time.monotonic() + STOP_TIMEOUT
    while True:
        survivors = 0
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                survivors += process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        if not survivors or time.monotonic() > deadline:
            return survivors
        time.sleep(0.05)


@contextmanager
def open_bench(environment: str, host: str = LOOPBACK) -> Iterator[Bench]:
    """Serve a rig's motors in a thread of this process.

    Args:
        environment: A key of `RIGS`.
        host: The loopback address to listen on.

    Yields:
        The bench.
    """
    env = gym.make(f"polysense/{environment}", streams=STREAMS[environment], engine="mujoco").unwrapped
    with tempfile.TemporaryDirectory() as folder, RigEmulator(env, host) as rig:
        bench = Bench(environment, rig, Path(folder, "twin.toml"))
        bench.config.write_text(rig.format_config())
        thread = threading.Thread(target=rig.run, kwargs={"watch": bench.watch})
        thread.start()
        try:
            yield bench
        finally:
            rig.stop()
            thread.join()


def list_cases(environment: str) -> list[tuple[str, str | None]]:
    """Give each scenario's key for a rig, once for each device that it can break, or once with None."""
    return [
        (key, broken)
        for key, scenario in SCENARIOS.items()
        for broken in (RIGS[environment] if scenario.state else [None])
    ]


def measure_stops(repeats: int = 3) -> str:
    """Run every scenario on every rig.

    Args:
        repeats: How many times.

    Returns:
        Markdown: a table of the worst latency and time to rest, and a sentence on the devices that were unplugged.
    """
    outcomes: dict[tuple[str, str], list[DriveOutcome]] = {}
    reconnections = []
    for environment in RIGS:
        with open_bench(environment) as bench:
            for key, broken in list_cases(environment) * repeats:
                for name, outcome in bench.run(SCENARIOS[key], broken).drives.items():
                    if name == broken and SCENARIOS[key].state == "unplug":
                        reconnections.append(outcome)
                    else:
                        outcomes.setdefault((key, name), []).append(outcome)
    rows = [
        (scenario.title, *(_format_worst(outcomes.get((key, name), [])) for name in TITLES))
        for key, scenario in SCENARIOS.items()
    ]
    later_moves = sum(outcome.later_moves for each in outcomes.values() for outcome in each)
    stopped_first = sum(np.isfinite(outcome.latency) and not outcome.later_moves for outcome in reconnections)
    summary = (
        f"Each cell is the worst run, of {repeats} for each fault. Commands to move after a stop: {later_moves}. "
        f"An unplugged device got a stop, and nothing else, in {stopped_first} of {len(reconnections)} runs, "
        f"within {1000 * max(outcome.latency for outcome in reconnections):.0f} ms of being plugged in again."
    )
    header = ["What happens", *(f"{title}: stop, rest (ms)" for title in TITLES.values())]
    return f"{format_table(header, rows)}\n\n{summary}"


def _format_worst(outcomes: list[DriveOutcome]) -> str:
    if not outcomes:
        return "no other device"
    latency = max(max(outcome.latency for outcome in outcomes), 0)
    return f"{1000 * latency:.0f}, {1000 * max(outcome.rest_time for outcome in outcomes):.0f}"


if __name__ == "__main__":
    write_figures("docs/hardware.md", "stops", measure_stops(*map(int, sys.argv[1:2])))
