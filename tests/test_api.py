"""A user's type checker and editor see the whole API, and find it documented."""

import dataclasses
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import polysense
from polysense import drivers

PROGRAM = """
import polysense as ps

host = ps.attach(object())
pad = ps.lay_skin(host, "finger", facing=(0, 1, 0), cells=(8, 8))
senses = ps.Senses(host, {"skin": ps.Skin([pad]), "sound": ps.ContactMicrophones([ps.Mount("hand")])}, rate=50, seed=0)
smell = ps.GasSensors([ps.Mount("hand")])
periods: int = senses.update()
ps.no_such_name
ps.Senses(host, {}, rate="fast")
"""


@pytest.mark.slow
def test_mypy_accepts_the_documented_use_and_rejects_mistakes(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    options = ["--follow-imports=silent", "--no-error-summary", "--cache-dir", tmp_path / "cache"]
    command = [sys.executable, "-m", "mypy", *options, tmp_path / "program.py"]
    printed = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True).stdout
    assert re.findall(r"program\.py:(\d+): error: .*\[(.*)\]", printed) == [("9", "attr-defined"), ("10", "arg-type")]


def undocumented(thing):
    """The arguments or fields that no docstring of a function, or of a class and its bases, has an entry for."""
    owners = thing.__mro__ if inspect.isclass(thing) else [thing]
    text = "\n".join(f"{owner.__doc__}\n{getattr(owner, '__init__', owner).__doc__}" for owner in owners)
    if dataclasses.is_dataclass(thing):
        names = [field.name for field in dataclasses.fields(thing)]
    elif inspect.isclass(thing) and issubclass(thing, Exception):
        names = []
    else:
        parameters = inspect.signature(thing).parameters.values()
        names = [each.name for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return [name for name in names if not re.search(rf"^\s*(\w+, )*{name}(, \w+)*:", text, re.MULTILINE)]


@pytest.mark.parametrize("module", [polysense, drivers])
def test_every_public_name_documents_its_arguments(module):
    public = {name: getattr(module, name) for name in module.__all__}
    found = {name: undocumented(thing) for name, thing in public.items() if callable(thing)}
    assert len(found) > 10
    assert {name: lacking for name, lacking in found.items() if lacking} == {}
