"""Mapping a device's clock to the host's, from one-way delays.

A sample arrives some time after it was taken, and never before. So of all the values of (arrival - device time), the
smallest are closest to the clocks' offset. The minimum of each second is kept for two minutes, and a line is fitted
under them. The delay that even the quickest sample has cannot be seen this way: give it as the device's `latency`.
"""

from collections import deque

import numpy as np

BUCKET_DURATION = 1.0  # s over which one minimum delay is taken
MAX_BUCKETS = 120
MIN_DRIFT_BUCKETS = 8  # before a drift is estimated
OFFSET_BUCKETS = 24  # the newest buckets, which set the offset
RESTART_JUMP = 0.5  # s that a device's clock must go back to count as restarted


class ClockMap:
    """An online estimate of a device clock's offset and drift.

    Attributes:
        drift: Host seconds gained for each second of the device's clock.
    """

    def __init__(self) -> None:
        self.drift = 0.0
        self._minima: deque[tuple[float, float]] = deque(maxlen=MAX_BUCKETS)  # device time, and delay
        self._anchor = 0.0  # the device time at which `_offset` holds
        self._offset = 0.0
        self._last_device_time = 0.0
        self._bucket_start = -np.inf

    def __call__(self, device_time: float, arrival: float) -> float:
        """Learn from one sample, and map its time.

        Args:
            device_time: When it was taken, in s on the device's clock.
            arrival: When it arrived, in s on the host's clock.

        Returns:
            When it was taken, in s on the host's clock. This is never after `arrival`.
        """
        if device_time < self._last_device_time - RESTART_JUMP:
            self._minima.clear()
        self._last_device_time = device_time
        delay = arrival - device_time
        if not self._minima or device_time >= self._bucket_start + BUCKET_DURATION:
            self._minima.append((device_time, delay))
            self._bucket_start = device_time
            self._fit_line()
        elif delay < self._minima[-1][1]:
            self._minima[-1] = (device_time, delay)
        drifted = self.drift * (device_time - self._anchor)
        self._offset = min(self._offset, delay - drifted)
        return device_time + self._offset + drifted

    def _fit_line(self) -> None:
        times, delays = np.array(self._minima).T
        self._anchor = float(times[-1])
        times = times - self._anchor
        # The last bucket has only begun, so its minimum says little of the slope.
        self.drift = _fit_lower_slope(times[:-1], delays[:-1]) if len(times) > MIN_DRIFT_BUCKETS else 0.0
        self._offset = float((delays - self.drift * times)[-OFFSET_BUCKETS:].min())


def _fit_lower_slope(times: np.ndarray, delays: np.ndarray) -> float:
    """Whole seconds can be late too, so the line is fitted to the half of the points that lie lowest."""
    slope = float(np.median(np.diff(delays) / np.maximum(np.diff(times), 1e-6)))
    for _ in range(4):
        residuals = delays - slope * times
        lower = residuals <= np.median(residuals)
        slope = float(np.polyfit(times[lower], delays[lower], 1)[0])
    return slope
