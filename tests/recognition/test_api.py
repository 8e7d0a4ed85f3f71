"""The lazily loaded names of `polysense.recognition` and `polysense.learning`."""

import subprocess
import sys
from pathlib import Path

import pytest

import polysense
from tests.helpers import python


def test_a_missing_extra_gives_its_command():
    code = """import sys, types
def refuse(name, *_):
    if name == 'torch':
        raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, types.SimpleNamespace(find_spec=refuse))
from polysense.cli import main; sys.stderr = sys.stdout; print(main(['reproduce', 'shapes']))"""
    assert python(code).endswith('pip install ".[learn]"\n1\n')


def test_a_name_whose_library_is_missing_gives_the_command():
    code = """import sys, polysense
sys.modules['sklearn'] = None
try:
    polysense.recognition.GrowingWhenRequired
except polysense.PolysenseError as error:
    print(error)"""
    assert python(code).endswith('pip install ".[learn]"\n')


@pytest.mark.parametrize("package", [polysense.recognition, polysense.learning])
def test_every_listed_name_loads_and_no_other(package):
    assert all(getattr(package, name) is not None for name in package.__all__)
    assert not hasattr(package, "no_such_name")


@pytest.mark.slow
def test_a_type_checker_sees_the_names_and_rejects_unknown_ones(tmp_path):
    lines = [
        "from polysense import learning, recognition",
        "recognition.no_such_name",
        "learning.no_such_name",
        "recognition.PadNetwork(layers='three')",
        "learning.train('TouchSmell-v0', 'out', 'five')",
        "recognition.PadNetwork(layers=3).to_module()",
    ]
    command = [sys.executable, "-m", "mypy", "--config-file=", f"--cache-dir={tmp_path}"]
    command += ["--follow-imports=silent", "--no-site-packages"]  # which spares checking every dependency
    root = Path(polysense.__file__).parents[1]
    output = subprocess.run([*command, "-c", "\n".join(lines)], capture_output=True, text=True, cwd=root).stdout
    assert [line.split(":")[1] for line in output.splitlines() if ": error:" in line] == ["2", "3", "4", "5"]
