"""Keeping real time, when a stream or the motors are live."""

import time

CATCH_UP = 0.1  # s: a loop that is later than this gives the time up, rather than hurry through old data


class Pacer:
    """`origin` is the episode's time zero, on the host's monotonic clock."""

    origin = 0.0

    def start(self) -> None:
        self.origin = time.monotonic()

    def wait(self, due: float) -> float:
        """Until the episode's time is `due`. Gives the seconds by which that had already passed."""
        late = time.monotonic() - self.origin - due
        time.sleep(max(-late, 0))
        if late > CATCH_UP:
            self.origin += late
        return max(late, 0.0)
