"""Twins of the boards on serial ports, and of the Allegro's CAN bus behind an slcan adapter."""

from pathlib import Path

import numpy as np

from polysense.assets.robot import Robot
from polysense.core.arrays import Array
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge import drivers, packets
from polysense.hardware_bridge.drivers import allegro
from polysense.hardware_bridge.twin.server import Moment, SerialServer

CLEAN_AIR = (5e5, 2e6, 2e5, 7e3, 8e3, 7e3)  # ohms, about as in the paper's recordings


class ShapeServer(SerialServer):
    streams, sequence = ("pads", "orientation"), 0

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.device = drivers.PaddedShape(str(path))

    def publish(self, moment: Moment) -> None:
        self.sequence += 1
        payload = packets.shape_payload(*(moment.observation[name] for name in self.streams))
        self.write(packets.packed(packets.SHAPE, self.sequence, moment.clock, payload))


class GasServer(SerialServer):
    sequence = 0

    def __init__(self, path: Path, spec: StreamSpec) -> None:
        super().__init__(path)
        self.streams, self._clean = (spec.name,), np.resize(CLEAN_AIR, spec.shape)
        self.device = drivers.GasReader(str(path), sensors=spec.shape[0], rate=spec.rate, baseline=self._clean.tolist())

    def publish(self, moment: Moment) -> None:
        if self.streams[0] in moment.new:
            self.sequence += 1
            ohms = (moment.observation[self.streams[0]] * self._clean).astype("<f4")
            self.write(packets.packed(packets.GAS, self.sequence, moment.clock, ohms.tobytes()))


class LinesServer(SerialServer):
    """Milliseconds, and then the numbers."""

    def __init__(self, path: Path, spec: StreamSpec) -> None:
        super().__init__(path)
        self.streams, self.device = (spec.name,), drivers.Lines(str(path), time_column=0)

    def publish(self, moment: Moment) -> None:
        if self.streams[0] in moment.new:
            numbers = (f"{each:.7g}" for each in moment.observation[self.streams[0]].ravel())
            self.write(f"{1000 * moment.clock:.2f},{','.join(numbers)}\r\n".encode())


class AllegroServer(SerialServer):
    """It reports once a step, whatever period it is asked for. A torque becomes the target at which the simulated
    servo would give it."""

    streams = ()

    def __init__(self, path: Path, robot: Robot, dt: float) -> None:
        super().__init__(path)
        self.device = drivers.Allegro(str(path), "slcan", cycle=round(1000 * dt), damping=0.0)
        self._joints = [robot.joint_index(name) for name in self.device.names]
        self._gains = np.array([robot.joints[i].gain for i in self._joints])
        self._angles, self._torques = robot.home[self._joints], np.zeros(16)
        self._waiting, self._reporting, self._on = b"", False, False

    def steer(self, targets: Array, dt: float) -> None:
        *lines, self._waiting = (self._waiting + (b"" if self.state == "unplug" else self.read())).split(b"\r")
        for line in (line for line in lines if line[:1] == b"t" and len(line) >= 5):
            message, data = int(line[1:4], 16) // 4, bytes.fromhex(line[5:].decode())
            if message == allegro.PERIODS:
                self._reporting = any(data[:2])
            elif message in (allegro.SERVO_ON, allegro.SERVO_OFF):
                self._on = message == allegro.SERVO_ON
            elif 0 <= (digit := message - allegro.TORQUES) < 4:
                self._torques[4 * digit :][:4] = np.divide(allegro.FOUR.unpack(data), allegro.PWM)
        if self._on:  # otherwise the friction of its gears holds it
            targets[self._joints] = self._angles + self._torques / self._gains

    def publish(self, moment: Moment) -> None:
        self._angles = moment.observation["joints"][self._joints].astype(float)
        for digit, counts in enumerate(
            (self._angles / allegro.COUNT).round().astype(int).reshape(4, 4) if self._reporting else ()
        ):
            self.write(f"t{4 * (allegro.POSITIONS + digit):03X}8{allegro.FOUR.pack(*counts).hex().upper()}\r".encode())
