"""From a device's clock to the host's.

A sample arrives some time after it was taken, and never before. So of all the values of (arrival - device time), the
least are the truest. The least of each second is kept for two minutes, and a line is laid under them. What delay even
the quickest sample has cannot be seen this way: give it as the device's `latency`.
"""

from collections import deque

import numpy as np

BUCKET, KEPT = 1.0, 120  # s, and how many
ENOUGH = 8  # buckets before a drift is believed
RECENT = 24  # buckets that the line is laid under
RESTARTED = 0.5  # s that a device's clock must go back for it to count as restarted


class ClockMap:
    def __init__(self) -> None:
        self._least: deque[tuple[float, float]] = deque(maxlen=KEPT)
        self._anchor = self._offset = self._last = self.drift = 0.0
        self._bucket = -np.inf

    def __call__(self, device: float, arrival: float) -> float:
        """When, on the host's clock, the device's read `device`, given that word of it came at `arrival`."""
        if device < self._last - RESTARTED:
            self._least.clear()
        delay, self._last = arrival - device, device
        if not self._least or device >= self._bucket + BUCKET:
            self._least.append((device, delay))
            self._bucket = device
            self._fit()
        elif delay < self._least[-1][1]:
            self._least[-1] = device, delay
        self._offset = min(self._offset, delay - self.drift * (device - self._anchor))
        return device + self._offset + self.drift * (device - self._anchor)

    def _fit(self) -> None:
        times, delays = np.array(self._least).T
        self._anchor, self.drift = float(times[-1]), 0.0
        if len(times) > ENOUGH:
            # The last bucket has only begun. Whole seconds can be late too, so the line is fitted to the lower half.
            x, y = times[:-1] - self._anchor, delays[:-1]
            self.drift = float(np.median(np.diff(y) / np.maximum(np.diff(x), 1e-6)))
            for _ in range(4):
                left = y - self.drift * x
                lower = left <= np.median(left)
                self.drift = float(np.polyfit(x[lower], y[lower], 1)[0])
        self._offset = float((delays - self.drift * (times - self._anchor))[-RECENT:].min())
