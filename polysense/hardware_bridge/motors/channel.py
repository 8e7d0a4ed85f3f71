"""Child processes that outlive their parent's signals, and messages to and from them that never block the sender."""

import io
import os
import pickle
import queue
import signal
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

CHILD_VARIABLE = "POLYSENSE_MOTOR_PROCESS"  # set in the environment of the guard and of the drives' processes
MAX_BACKLOG = 64  # messages that may wait for a slow peer, before those that can be lost are dropped
SWITCH_INTERVAL = 0.001  # s that one thread of a child may keep the GIL from another
_LENGTH = struct.Struct("<I")


class Channel:
    """Pickled messages over a pair of pipes, with a thread for each direction.

    Args:
        incoming: An unbuffered pipe to read.
        outgoing: An unbuffered pipe to write.
    """

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming = incoming
        self._outgoing = outgoing
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def listen(self, receive: Callable[[Any], None]) -> None:
        """Start reading.

        Args:
            receive: Called from the reading thread with each message, and last with None when the peer has gone.
        """
        threading.Thread(target=self._read, args=(receive,), daemon=True).start()

    def send(self, message: object, can_drop: bool = False) -> None:
        """Queue a message, and return at once. It is lost if the peer has gone.

        Args:
            message: Anything that can be pickled, other than None.
            can_drop: Whether to drop it if the peer has stopped reading, which bounds the queue.
        """
        if can_drop and self._outbox.qsize() > MAX_BACKLOG:
            return
        data = pickle.dumps(message)
        self._outbox.put(_LENGTH.pack(len(data)) + data)

    def close(self, timeout: float = 0.0) -> None:
        """Close the outgoing pipe once all that is queued has been written.

        Args:
            timeout: Seconds to wait for that.
        """
        self._outbox.put(None)
        self._writer.join(timeout)

    def _write(self) -> None:
        with self._outgoing:
            while (data := self._outbox.get()) is not None:
                with suppress(OSError):  # the reading thread tells of a peer that has gone
                    while data:
                        data = data[self._outgoing.write(data) :]

    def _read(self, receive: Callable[[Any], None]) -> None:
        buffer = bytearray()
        try:
            # One read takes all that has come: in a busy program, each read waits milliseconds for the GIL.
            while data := self._incoming.read(2**16):
                buffer += data
                while len(buffer) >= _LENGTH.size:
                    end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
                    if len(buffer) < end:
                        break
                    receive(pickle.loads(buffer[_LENGTH.size : end]))
                    del buffer[:end]
        finally:
            self._incoming.close()
            receive(None)


def start_child(module: str) -> tuple[subprocess.Popen, Channel]:
    """Run a module in a new interpreter that imports as this one does.

    Unlike `multiprocessing`, this does not run the user's script again. The child has a session of its own, so neither
    the terminal's signals nor a kill of this process's group reach it.

    Args:
        module: The module's full name. It must call `connect_to_parent`.

    Returns:
        The process, and the channel to it.
    """
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path),  # noqa: PTH100
        "OMP_NUM_THREADS": "1",
        CHILD_VARIABLE: "1",
    }
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
        env=environment,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # on Windows, a console of its own
    )
    assert process.stdin is not None and process.stdout is not None
    return process, Channel(process.stdout, process.stdin)


class _ForgivingOutput(io.TextIOBase):
    """Standard error, for a process whose terminal may have gone: a `print` must not keep a driver from stopping."""

    def write(self, text: str) -> int:
        with suppress(OSError):
            os.write(2, text.encode(errors="replace"))
        return len(text)


def connect_to_parent(handle_signal: Callable[[str], None]) -> Channel:
    """Set up a process that `start_child` started. What it prints goes to standard error from now on.

    Args:
        handle_signal: Called with the name of any signal that would have ended the process.

    Returns:
        The channel to the parent.
    """
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: handle_signal(signal.Signals(number).name))
    sys.setswitchinterval(SWITCH_INTERVAL)
    channel = Channel(io.FileIO(os.dup(0), "r"), io.FileIO(os.dup(1), "w"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = _ForgivingOutput()
    sys.stderr = _ForgivingOutput()
    return channel
