"""Keeping real time, when a stream or the motors are live."""

import time

CATCH_UP = 0.1  # s: a loop that is later than this gives the time up, rather than hurry through old data


class Pacer:
    """Holds a loop to real time.

    Attributes:
        origin: The episode's time zero, in seconds on this computer's monotonic clock.
    """

    origin = 0.0

    def start(self) -> None:
        """Make now time zero."""
        self.origin = time.monotonic()

    def wait(self, due: float) -> float:
        """Sleep until a time.

        Args:
            due: Seconds since time zero.

        Returns:
            The seconds by which that had already passed.
        """
        late = time.monotonic() - self.origin - due
        time.sleep(max(-late, 0))
        if late > CATCH_UP:
            self.origin += late
        return max(late, 0.0)
