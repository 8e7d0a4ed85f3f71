"""The MuJoCo engine."""

import os
from importlib import import_module

try:
    import_module("mujoco")
except AttributeError:
    # MUJOCO_GL is egl or osmesa, and the PyOpenGL that pyrender pins is too old for that. The engine draws nothing.
    _backend = os.environ["MUJOCO_GL"]
    os.environ["MUJOCO_GL"] = "disable"
    try:
        import_module("mujoco")
    finally:
        os.environ["MUJOCO_GL"] = _backend
