"""The twin of a sound card: a private PulseAudio server, whose one source is fed through a pipe."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from polysense.core.errors import PolysenseError
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge import drivers
from polysense.hardware_bridge.twin.server import Moment, Server

ADVICE = "apt install pulseaudio libasound2-plugins"


def available() -> bool:
    return shutil.which("pulseaudio") is not None


class SoundServer(Server):
    """A client needs `address` in its PULSE_SERVER, and then opens the device `pulse`."""

    def __init__(self, folder: Path, spec: StreamSpec) -> None:
        self.streams, self._spec, self._folder = (spec.name,), spec, folder
        self.device, self.address = drivers.Microphones("pulse", gain=spec.high), f"unix:{folder / 'sound-server'}"

    def plug(self) -> None:
        folder, (count,) = self._folder, self._spec.shape
        places = ",".join(["front-left", "front-right", "rear-left", "rear-right"][:count]) if count > 1 else "mono"
        source = (
            f"file={folder / 'sound'} format=float32le rate={self._spec.rate:.0f} channels={count} channel_map={places}"
        )
        modules = (
            f"module-pipe-source {source}",
            f"module-native-protocol-unix auth-anonymous=1 socket={folder / 'sound-server'}",
        )
        flags = "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm", "--realtime=no"
        self._process = subprocess.Popen(
            ["pulseaudio", *flags, *(f"--load={each}" for each in modules)],
            env={"PATH": os.environ["PATH"], "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder)},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for _ in range(200):
            if (folder / "sound-server").exists():
                self._pipe = os.open(folder / "sound", os.O_WRONLY | os.O_NONBLOCK)
                return
            time.sleep(0.02)
        self._process.kill()
        raise PolysenseError(f"PulseAudio did not start, for the twin of {self.streams[0]}")

    def unplug(self) -> None:
        os.close(self._pipe)
        self._process.terminate()
        self._process.wait()

    def publish(self, moment: Moment) -> None:
        if self.streams[0] in moment.new:
            sound = moment.observation[self.streams[0]] / self._spec.high * (np.nan if self.state == "garble" else 1)
            with suppress(BlockingIOError):
                os.write(self._pipe, sound.astype("<f4").tobytes())
