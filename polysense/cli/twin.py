"""Serve a simulated rig over its real devices' protocols, so that lab code can run against it."""

import signal
import sys
import threading
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from polysense.cli import environment
from polysense.core.errors import InputError, check_range

EXAMPLE = "polysense twin TouchSmell-v0 --engine mujoco --out twin.toml"
MARK = "# Written by polysense twin, and good only while that runs.\n"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("environment", help="such as TouchSmell-v0, or module:Id for your own")
    parser.add_argument("--out", type=Path, default=Path("twin.toml"), metavar="FILE", help="the clients' --config")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; anyone there can move the twin")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="to serve for (default: until Ctrl-C)")
    parser.add_argument("--drift", type=float, default=0.0, metavar="PPM", help="by which the devices' clock runs fast")
    parser.add_argument("--seed", type=int, default=0, help="of its first episode (default: 0)")
    environment.add_arguments(parser)


def _obey(twin: Any) -> None:
    for line in filter(str.strip, sys.stdin):
        try:
            twin.order(line)
        except InputError as error:
            print(error, file=sys.stderr)


def run(options: Namespace) -> None:
    from polysense.core.files import atomic_write
    from polysense.datasets.generation.job import make_env
    from polysense.hardware_bridge.twin import Twin

    check_range("--drift", options.drift, -1e5, 1e5)
    if options.out.exists() and not options.out.read_bytes().startswith(MARK.encode()):
        raise InputError(f"{options.out} exists, and is not a twin's; choose another --out")
    env = make_env(options.environment, environment.arguments_of(options))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with Twin(env, options.host, options.drift / 1e6, options.seed) as twin:
        with atomic_write(options.out) as scratch:
            scratch.write_text(MARK + twin.config(), "utf-8")
        for name, server in twin.servers.items():
            print(f"{name}: {server.device.title}")
        for name, why in twin.unserved.items():
            print(f"{name} is not served: {why}")
        for name, value in twin.environment.items():
            print(f"in the client's shell: export {name}={value}")
        print(
            f"ready; use --config {options.out}. To break a device, type stall, garble, unplug or mend, and its name."
        )
        sys.stdout.flush()
        threading.Thread(target=_obey, args=(twin,), daemon=True).start()
        twin.run(options.seconds)
