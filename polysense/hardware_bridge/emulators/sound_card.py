"""An emulator of a sound card: a private PulseAudio server, whose one source is fed through a pipe."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from polysense.core.errors import PolysenseError
from polysense.core.streams import StreamSpec
from polysense.hardware_bridge import drivers
from polysense.hardware_bridge.emulators.base import Emulator, Snapshot

INSTALL_COMMAND = "apt install pulseaudio libasound2-plugins"
START_TIMEOUT = 10.0  # s
_CHANNEL_NAMES = ("front-left", "front-right", "rear-left", "rear-right")
_FLAGS = ("-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm", "--realtime=no")


def has_pulseaudio() -> bool:
    """Say whether PulseAudio's server is installed."""
    return shutil.which("pulseaudio") is not None


class SoundCardEmulator(Emulator):
    """A card of up to four channels, which a client opens as the device `pulse`.

    Args:
        folder: A private folder for the server's socket and pipe.
        spec: The audio stream that it serves.

    Attributes:
        address: What a client needs in its `PULSE_SERVER` variable.
    """

    def __init__(self, folder: Path, spec: StreamSpec) -> None:
        self.streams = (spec.name,)
        self._spec = spec
        self._folder = folder
        self._socket_path = folder / "sound-server"
        self._pipe_path = folder / "sound"
        self.address = f"unix:{self._socket_path}"

    def make_driver(self) -> drivers.Microphones:
        """Make a driver whose full scale is the stream's."""
        return drivers.Microphones("pulse", gain=self._spec.high)

    def plug(self) -> None:
        """Start PulseAudio.

        Raises:
            PolysenseError: It did not start.
        """
        (channels,) = self._spec.shape
        channel_map = ",".join(_CHANNEL_NAMES[:channels]) if channels > 1 else "mono"
        source = f"file={self._pipe_path} format=float32le rate={self._spec.rate:.0f} channels={channels}"
        modules = (
            f"--load=module-pipe-source {source} channel_map={channel_map}",
            f"--load=module-native-protocol-unix auth-anonymous=1 socket={self._socket_path}",
        )
        self._process = subprocess.Popen(
            ["pulseaudio", *_FLAGS, *modules],
            env={"PATH": os.environ["PATH"], "HOME": str(self._folder), "XDG_RUNTIME_DIR": str(self._folder)},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + START_TIMEOUT
        while not self._socket_path.exists():
            if time.monotonic() > deadline or self._process.poll() is not None:
                self._process.kill()
                self._process.wait()
                raise PolysenseError(f"PulseAudio did not start, for the emulator of {self.streams[0]}")
            time.sleep(0.02)
        self._pipe = os.open(self._pipe_path, os.O_WRONLY | os.O_NONBLOCK)

    def unplug(self) -> None:
        """End PulseAudio."""
        os.close(self._pipe)
        self._process.terminate()
        self._process.wait()

    def publish(self, snapshot: Snapshot) -> None:
        """Feed it one step of audio."""
        if self.streams[0] in snapshot.new:
            audio = self.garble_values(snapshot.observation[self.streams[0]] / self._spec.high)
            with suppress(BlockingIOError):  # nobody is recording
                os.write(self._pipe, audio.astype("<f4").tobytes())
