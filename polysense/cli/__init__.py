"""The `polysense` command. Each subcommand is a module that imports nothing heavy until it runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from polysense.cli import (
    calibrate,
    demo,
    doctor,
    export,
    generate,
    importing,
    record,
    reproduce,
    train,
    twin,
    validate,
    view,
)
from polysense.core.errors import InputError, PolysenseError

COMMANDS = {
    "demo": demo,
    "generate": generate,
    "view": view,
    "train": train,
    "import": importing,
    "export": export,
    "reproduce": reproduce,
    "record": record,
    "twin": twin,
    "calibrate": calibrate,
    "validate": validate,
    "doctor": doctor,
}

# These take `module:name`, which may be in the working folder. The others may be run inside a stranger's dataset.
_NAMING_MODULES = ("generate", "train", "record", "twin", "calibrate", "validate", "doctor")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def main(arguments: Sequence[str] | None = None) -> int:
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="polysense",
        description="A simulator for robots that touch, see, hear and smell.",
        epilog="example:\n  polysense demo",
        formatter_class=layout,
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        about = {"help": module.__doc__, "description": module.__doc__, "epilog": f"example:\n  {module.EXAMPLE}"}
        module.add_arguments(commands.add_parser(name, formatter_class=layout, **about))  # type: ignore[arg-type]
    try:
        options = parser.parse_args(arguments)
        if options.command in _NAMING_MODULES:
            sys.path.append(os.curdir)
        COMMANDS[options.command].run(options)
    except (PolysenseError, OSError) as error:
        print(f"polysense: {' '.join(str(error).split())}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("polysense: stopped; finished episodes and training are kept", file=sys.stderr)
        return 130
    return 0
