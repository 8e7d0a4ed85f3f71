"""Emulate a rig's real devices from its simulation, so that lab code can run against them."""

import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from polysense.cli import environment
from polysense.core.errors import InputError, check_range

EXAMPLE = "polysense twin TouchSmell-v0 --out twin.toml"
FILE_HEADER = "# Written by polysense twin, and good only while that runs.\n"


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to its parser."""
    parser.add_argument("environment", help="such as TouchSmell-v0, or module:Id for your own")
    parser.add_argument("--out", type=Path, default=Path("twin.toml"), metavar="FILE", help="the clients' --config")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; anyone there can move the robot")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="to serve for (default: until Ctrl-C)")
    parser.add_argument("--drift", type=float, default=0.0, metavar="PPM", help="by which the devices' clock runs fast")
    parser.add_argument("--seed", type=int, default=0, help="of its first episode (default: 0)")
    environment.add_arguments(parser)


def _read_orders(order: Callable[[str], None]) -> None:
    for line in filter(str.strip, sys.stdin):
        try:
            order(line)
        except InputError as error:
            print(error, file=sys.stderr)


def run(options: Namespace) -> None:
    """Write the clients' TOML file, and serve until the time is up or the command is interrupted.

    Args:
        options: The parsed arguments.

    Raises:
        InputError: `--out` is some other file, or an address is in use.
    """
    from polysense.core.files import atomic_write
    from polysense.datasets.generation.job import make_env
    from polysense.hardware_bridge.emulators.rig import RigEmulator

    check_range("--drift", options.drift, -1e5, 1e5)
    if options.out.exists() and not options.out.read_bytes().startswith(FILE_HEADER.encode()):
        raise InputError(f"{options.out} exists, and polysense twin did not write it; choose another --out")
    env = make_env(options.environment, environment.arguments_of(options))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with RigEmulator(env, options.host, options.drift / 1e6, options.seed) as rig:
        with atomic_write(options.out) as scratch:
            scratch.write_text(FILE_HEADER + rig.format_config(), "utf-8")
        for name, emulator in rig.emulators.items():
            print(f"{name}: {emulator.make_driver().title}; takes {', '.join(emulator.states)}")
        for name, reason in rig.unserved.items():
            print(f"{name} is not served: {reason}")
        for name, value in rig.client_variables.items():
            print(f"in the client's shell: export {name}={value}")
        print(f"ready; use --config {options.out}. To break a device, type an order that it takes, and its name.")
        sys.stdout.flush()
        threading.Thread(target=_read_orders, args=(rig.order,), daemon=True).start()
        rig.run(options.seconds)
