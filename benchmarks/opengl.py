"""MuJoCo with its headless renderer, which needs one type that pyrender's old PyOpenGL lacks."""

import ctypes
import os
from importlib import import_module

os.environ.update(MUJOCO_GL="egl", PYOPENGL_PLATFORM="egl")
import_module("OpenGL.EGL").EGLDeviceEXT = ctypes.c_void_p
mujoco = import_module("mujoco")
