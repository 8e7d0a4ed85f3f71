import os
import shutil
import subprocess
import sys

import numpy as np
import pytest


def assert_same(first, second, names=None):
    assert names or first.keys() == second.keys()
    for name in names or first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name, strict=True)


def contents(dataset):
    """Everything in a dataset, by name."""
    found = {"index": np.array(str(dataset.table.to_pylist()))}
    for i, episode in enumerate(dataset):
        found |= {f"{i} actions": episode.actions, f"{i} rewards": episode.rewards}
        for name, recording in episode.items():
            found |= {f"{i} {name}": recording.values, f"{i} {name} times": recording.times}
    return found


def python(code, *arguments, **how):
    """What a fresh interpreter prints."""
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout


def in_browser(url, scratch):
    """The page's DOM, once Chromium has run it."""
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("no Chromium on PATH")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync"
    command = [browser, *flags.split(), f"--user-data-dir={scratch / 'profile'}", "--dump-dom"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    return subprocess.run([*command, url], capture_output=True, text=True, timeout=120).stdout
