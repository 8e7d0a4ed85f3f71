"""The base of every driver that has motors."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from polysense.core.arrays import Array
from polysense.hardware_bridge.device import Device


@dataclass(eq=False, kw_only=True)
class Drive(Device):
    """A device with motors. A subclass implements `command` and `halt`, as well as a `Device`'s methods.

    It gives a `joints` output: a position for each of `names`, in rad or m. It may also give a `load` output: the
    force or current that it bears, as a fraction of its limit. Above 1, that stops all the motors.

    `Motors` runs a copy of it in a process of its own. The copy is made by calling its constructor again with the same
    arguments, and setting every attribute that can be pickled. So connect in `open`, never in the constructor. Its
    class may be defined in your script, which is not run again.

    Attributes:
        names: Its joints, by the rig's names for them.
        lead: Rad or m that a setpoint may be ahead of its joint, which bounds a servo's push. A joint that stalls this
            far behind, or gets twice as far, has a following error.
        compliant: Joints that may stall or be forced back without a fault, as fingers are in a grasp. Their setpoints
            give way at the allowed velocity, and only an error of three leads is a fault.
        fastest: Rad/s or m/s that `Motors` allows each joint, for a drive that is commanded in velocities.
    """

    names: ClassVar[tuple[str, ...]] = ()
    lead: ClassVar[float] = 0.1
    compliant: ClassVar[tuple[str, ...]] = ()
    fastest = math.inf

    @property
    def max_acceleration(self) -> float:
        """The rad/s² or m/s² that its setpoints keep within, so that it can follow them and brake in time."""
        return math.inf

    def check_settings(self) -> None:
        """Raise `InputError` for a setting that is out of range. It is asked again whenever one has been assigned."""

    @abstractmethod
    def command(self, targets: Array, dt: float) -> None:
        """Move towards a setpoint. If no other command follows, the motors must come to rest by themselves.

        Args:
            targets: (len(names),) finite positions, in rad or m.
            dt: Seconds in which to reach them.
        """

    @abstractmethod
    def halt(self) -> None:
        """Stop where it is, and return within a second. It may be called from any thread, at any time, and again."""

    def disable(self) -> None:
        """Stop in a way that needs no further message from this computer, after a fault or when the program ends.

        By default this is `halt`. Override it if `halt` holds the position with a control loop on this computer.
        """
        self.halt()

    def get_stop_state(self) -> str | None:
        """Say whether the device itself has stopped, or would not obey. It is asked after each poll.

        Returns:
            None if it can move. Otherwise words to follow its name, such as "is in a protective stop".
        """
        return None
