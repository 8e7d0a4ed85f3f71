"""How a Universal Robots controller moves its arm for `speedj`, `stopj` and `servoj`. It has no clock of its own."""

import re
from collections import deque
from dataclasses import dataclass

import numpy as np

from polysense.core.arrays import Array

# These are assumed.
SAFETY_DECELERATION = 15.0  # rad/s², in a safety stop and when a program ends in motion
MAX_CUT_OFF_SPEED = 0.5  # rad/s: a program that ends faster than this causes a protective stop
SUBSTEP = 0.002  # s
_CALL = re.compile(r"(speedj|stopj|servoj)\s*\((.*)\)")
_KEYWORD = re.compile(r"\w+\s*=")
_MIN_ARGUMENTS = {"speedj": 7, "stopj": 1, "servoj": 6}


@dataclass
class Statement:
    """One motion call of a program.

    Attributes:
        name: `speedj`, `stopj` or `servoj`.
        numbers: Its arguments in order, with lists flattened.
        elapsed: Seconds for which it has run.
    """

    name: str
    numbers: Array
    elapsed: float = 0.0


def take_programs(buffer: bytearray) -> list[list[Statement]]:
    """Take the whole programs off the front of a buffer: each a line by itself, or the lines from `def` to `end`.

    Args:
        buffer: Text as it came. An unfinished program is left in it.

    Returns:
        Each program's motion calls. One that would not compile, as with `nan` for a number, is left out.
    """
    programs = []
    while match := re.match(rb"def\b.*?\nend[ \t\r]*\n|(?!def\b)[^\n]*\n", bytes(buffer), re.DOTALL):
        del buffer[: match.end()]
        text = match[0].decode("latin-1")
        try:
            statements = [_parse_call(name, arguments) for name, arguments in _CALL.findall(text)]
        except ValueError:
            continue
        if text.strip():
            programs.append(statements)
    return programs


def _parse_call(name: str, arguments: str) -> Statement:
    numbers = np.array(_KEYWORD.sub("", arguments).replace("[", "").replace("]", "").split(","), float)
    if len(numbers) < _MIN_ARGUMENTS[name] or not np.isfinite(numbers).all():
        raise ValueError(f"bad arguments for {name}")
    return Statement(name, numbers)


class ArmController:
    """Runs one program at a time. A new one replaces the last, and starts at the arm's present velocity.

    Attributes:
        velocities: (6,) in rad/s.
        was_cut_off: Whether a program has ended at speed, which a real arm may answer with a protective stop.
    """

    def __init__(self) -> None:
        self.velocities = np.zeros(6)
        self.was_cut_off = False
        self._program: deque[Statement] = deque()

    def run(self, program: list[Statement]) -> None:
        """Replace the running program."""
        self._program = deque(program)

    def advance(self, angles: Array, dt: float, is_stopped: bool = False) -> Array:
        """Run for one step.

        Args:
            angles: (6,) the joints' targets so far, in rad.
            dt: The step, in s.
            is_stopped: Whether a safety stop is in force, which ends any program and brakes.

        Returns:
            (6,) their targets at its end.
        """
        if is_stopped:
            self._program.clear()
        substeps = max(round(dt / SUBSTEP), 1)
        for _ in range(substeps):
            if self._program and self._program[0].name == "servoj":
                self.velocities = np.zeros(6)
                return self._program.popleft().numbers[:6]
            self._accelerate(dt / substeps, is_stopped)
            angles = angles + self.velocities * dt / substeps
        return angles

    def _accelerate(self, dt: float, is_stopped: bool) -> None:
        if not self._program:
            self.was_cut_off |= not is_stopped and bool(np.abs(self.velocities).max() > MAX_CUT_OFF_SPEED)
            self._approach(np.zeros(6), SAFETY_DECELERATION * dt)
            return
        statement = self._program[0]
        statement.elapsed += dt
        if statement.name == "stopj":
            is_done = self._approach(np.zeros(6), statement.numbers[0] * dt)
        else:
            is_done = self._approach(statement.numbers[:6], statement.numbers[6] * dt)
            if len(statement.numbers) > 7:  # it returns after that time, whether or not it has reached its speed
                is_done = statement.elapsed >= statement.numbers[7] - 1e-9
        if is_done:
            self._program.popleft()

    def _approach(self, velocities: Array, max_change: float) -> bool:
        """The acceleration is that of the leading joint. Gives whether the velocities have been reached."""
        change = velocities - self.velocities
        leading = np.abs(change).max()
        is_reached = bool(leading <= max_change)
        self.velocities = velocities.copy() if is_reached else self.velocities + change * max_change / leading
        return is_reached
