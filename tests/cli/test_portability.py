"""The base install is for Linux, macOS and Windows."""

import ast
from pathlib import Path

import polysense


def test_no_module_needs_posix_to_be_imported():
    posix_only = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}
    offenders = []
    for path in Path(polysense.__file__).parent.rglob("*.py"):
        for statement in ast.parse(path.read_bytes()).body:
            if isinstance(statement, ast.Import):
                offenders += [(path.name, alias.name) for alias in statement.names if alias.name in posix_only]
            elif isinstance(statement, ast.ImportFrom) and statement.module in posix_only:
                offenders.append((path.name, statement.module))
    assert offenders == []
