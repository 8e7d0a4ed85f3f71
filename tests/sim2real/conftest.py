import pytest

import polysense


@pytest.fixture(scope="package")
def grasps(tmp_path_factory):
    """A folder of three datasets: `a` and `b` differ only in their seeds, and `noisy` has planted faults."""
    folder = tmp_path_factory.mktemp("gap")
    settings = {"streams": ["touch", "smell"], "engine": "mujoco", "objects": ["orange", "towel", "arm"], "duration": 6}
    planted = {"a": [], "b": [], "noisy": ["noise:stream=smell,level=0.004", "dropout:stream=touch,probability=0.05"]}
    for seed, (name, faults) in enumerate(planted.items()):
        polysense.generate("TouchSmell-v0", folder / name, 24, seed=seed, faults=faults, **settings)
    return folder
