"""What the user's program, the guard and the drives' processes say to each other. Times are on the host's clock."""

from typing import NamedTuple

from polysense.core.arrays import Array
from polysense.core.errors import PolysenseError


class JointLimits(NamedTuple):
    """What bounds the setpoints. Each array has one value for each driven joint; a sliding joint's are in m.

    Attributes:
        names: The joints, in the order of the rig's actions.
        low: The lowest position, in rad.
        high: The highest position, in rad.
        max_velocity: In rad/s.
        max_acceleration: In rad/s², or infinity.
        lead: Rad that a setpoint may be ahead of its joint.
        compliant: Whether the joint may stall without a fault.
    """

    names: tuple[str, ...]
    low: Array
    high: Array
    max_velocity: Array
    max_acceleration: Array
    lead: Array
    compliant: Array


class DriveLayout(NamedTuple):
    """What the guard knows of a drive.

    Attributes:
        title: Its name in messages.
        joints: For each of its joints, the index among the rig's driven ones.
        latency: Seconds that even its quickest sample takes to arrive.
    """

    title: str
    joints: Array
    latency: float


class GuardConfig(NamedTuple):
    """Everything that the guard enforces.

    Attributes:
        drives: The group's drives.
        limits: The joints' limits.
        dt: The control period, in s.
        stale: The greatest age of feedback, in s.
        patience: The longest wait for the next step, in s.
    """

    drives: tuple[DriveLayout, ...]
    limits: JointLimits
    dt: float
    stale: float
    patience: float


# From the user's program to the guard. All but the first go inside a `Request`.


class StartGuard(NamedTuple):
    """The guard's first message.

    Attributes:
        parent: The process ID of the user's program.
        drives: Each driver, pickled.
        config: The limits to enforce.
        armed: Whether the motors may move after the first `Reset`.
        fault: Why they were last stopped, if no reset has followed.
        stop_first: Whether an earlier process may have left them driven.
    """

    parent: int
    drives: tuple[bytes, ...]
    config: GuardConfig
    armed: bool
    fault: str | None
    stop_first: bool


class Request(NamedTuple):
    """A message that the guard acknowledges in its next `Report`.

    Attributes:
        number: Counts up from 1.
        body: The message, or None to ask only for a report.
    """

    number: int
    body: object


class SetArmed(NamedTuple):
    """Allow motion, or forbid it and stop.

    Attributes:
        armed: Which of the two.
    """

    armed: bool


class Reset(NamedTuple):
    """Clear the fault, and begin to watch for the next.

    Attributes:
        config: The limits to enforce from now on.
    """

    config: GuardConfig


class Move(NamedTuple):
    """One control step.

    Attributes:
        targets: (joints,) positions in rad or m, before any limit.
    """

    targets: Array


class Halt(NamedTuple):
    """Stop.

    Attributes:
        cause: Why they must be disarmed too. With None they hold their position, and stay armed.
    """

    cause: str | None


class Release(NamedTuple):
    """Disable the drives, and move no more before a `Reset`. They are still read."""


class ChangeSettings(NamedTuple):
    """New values for a drive's settings. The guard passes it on.

    Attributes:
        drive: The drive's index.
        settings: A pickled dict of every field that has changed since the driver was pickled.
    """

    drive: int
    settings: bytes


class Shutdown(NamedTuple):
    """Disable the drives, close them and exit. The guard passes it on."""


# From the guard to a drive's process.


class StartDrive(NamedTuple):
    """A drive process's first message.

    Attributes:
        drive: The driver, pickled.
        stop_first: Whether an earlier process may have left it driven.
    """

    drive: bytes
    stop_first: bool


class Resume(NamedTuple):
    """Take commands again after a fault.

    Attributes:
        max_velocity: (its joints,) in rad/s or m/s.
        stale: The greatest age of feedback, and of a command, in s.
    """

    max_velocity: Array
    stale: float


class Command(NamedTuple):
    """A setpoint that is within every limit.

    Attributes:
        targets: (its joints,) positions in rad or m.
        dt: Seconds in which to reach them.
        time: When the guard sent it, in s.
    """

    targets: Array
    dt: float
    time: float


class Stop(NamedTuple):
    """Stop, if it has been driven.

    Attributes:
        disable: Whether to disable it and refuse commands until a `Resume`, rather than hold its position.
    """

    disable: bool


class Heartbeat(NamedTuple):
    """The guard is alive."""


# Back from a drive's process to the guard, and on to the user's program.


class Feedback(NamedTuple):
    """What a drive's process has seen since its last message.

    Attributes:
        samples: Each new sample's output, time in s, and finite value.
        error: A failure that has just happened, in words that follow the drive's name.
        stop_state: The device's own reason not to move, in words that follow its name.
        problem: Its link's `problem`.
        fatal: Its link's `fatal`.
        counts: Its link's `counts`.
        driven: Whether it has been commanded, and is not yet known to be disabled.
        commands: How many `Command` messages the process has received.
        stops: How many `Stop` messages it has acted on.
    """

    samples: tuple[tuple[str, float, Array], ...] = ()
    error: str | None = None
    stop_state: str | None = None
    problem: str | None = None
    fatal: PolysenseError | None = None
    counts: dict[str, int] | None = None
    driven: bool = False
    commands: int = 0
    stops: int = 0


class Report(NamedTuple):
    """The guard's whole state, so that losing a report loses only samples.

    Attributes:
        number: That of the last `Request` that it has acted on.
        armed: Whether the motors may move.
        fault: Why they were stopped, until the next `Reset`.
        driven: The titles of the drives that have been commanded, and are not yet known to be disabled.
        feedback: Each new message from a drive, with the drive's index.
        is_last: Whether the guard is about to exit, having seen to its drives.
    """

    number: int
    armed: bool
    fault: str | None
    driven: tuple[str, ...]
    feedback: tuple[tuple[int, Feedback], ...]
    is_last: bool
