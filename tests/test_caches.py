"""Whatever is kept on disk to save time is made again if it is damaged or out of date."""

import os

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings

from polysense.assets.io import cache
from tests.helpers import DAMAGE, assert_same, damaged, python


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(damage=DAMAGE)
def test_an_entry_is_derived_again_after_any_damage(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("POLYSENSE_CACHE", str(tmp_path))
    arrays = {"x": np.arange(9), "y": np.eye(2)}
    cache.cached("a", lambda: arrays)
    (tmp_path / "a.2.npz").write_bytes(damaged((tmp_path / "a.2.npz").read_bytes(), damage))
    assert_same(cache.cached("a", lambda: arrays), arrays)
    assert_same(cache.cached("a", dict), arrays)  # and this time it is read


@pytest.mark.slow
def test_a_kernel_is_compiled_again_after_damage_or_a_change_to_a_helper(tmp_path):
    header = "from polysense.core.compiling import compiled\n"
    (constants := tmp_path / "constants.py").write_text("STEP = 1")
    helper = tmp_path / "helper.py"
    helper.write_text(header + "from constants import STEP\n@compiled\ndef add(x):\n    return x + STEP\n")
    (tmp_path / "kernel.py").write_text(
        header + "from helper import add\n@compiled\ndef after(x):\n    return add(x)\n"
    )

    def run():
        code = "from kernel import after; print(after(1), len(after.stats.cache_hits))"
        return python(code, cwd=tmp_path, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}).split()

    assert (run(), run()) == (["2", "0"], ["2", "1"])
    for pattern in ("kernel*.nbc", "kernel*.nbi"):
        (file,) = tmp_path.rglob(pattern)
        file.write_bytes(file.read_bytes()[:40])
        assert run() == ["2", "0"]
    constants.write_text("STEP = 5")
    assert (run(), run()) == (["6", "0"], ["6", "1"])
    helper.write_text(helper.read_text().replace("x + STEP", "x - STEP"))
    assert run() == ["-4", "0"]
    constants.write_text("STEP = 5\nUNUSED = 2")
    assert run() == ["-4", "1"]


@pytest.mark.slow
def test_a_seed_gives_the_same_bits_whether_kernels_were_just_compiled_or_were_cached(tmp_path):
    code = """
import hashlib, gymnasium as gym, polysense
env = gym.make("polysense/TouchSmell-v0", objects=["stone"], streams=["touch", "sound", "joints"], noise=False)
digest = hashlib.sha256()
for seed in range(3):
    observation, _ = env.reset(seed=seed)
    agent = polysense.agents.scripted(env, seed)
    for _ in range(300):
        observation, *_ = env.step(agent.act(observation))
        digest.update(observation["touch"].tobytes() + observation["sound"].tobytes())
print(digest.hexdigest())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert python(code, env=environment) == python(code, env=environment)
