"""Say what this machine has: engines, OpenGL and the cache."""

import platform
from argparse import ArgumentParser, Namespace
from importlib import metadata

from polysense.errors import PolysenseError

EXAMPLE = "polysense doctor"


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def run(options: Namespace) -> None:
    from polysense.assets.cache import cache_folder
    from polysense.sim.engines import ENGINES, engine_class
    from polysense.sim.vision.pyrender_renderer import describe_opengl

    print(f"polysense {metadata.version('polysense')}, Python {platform.python_version()}, {platform.machine()}")
    for name, engine in ENGINES.items():
        try:
            engine_class(name)
            print(f"{name}: {metadata.version(engine.package)}")
        except ImportError as error:
            print(f"{name}: cannot be loaded ({error}); run `pip install {engine.package}`")
    try:
        print(f"OpenGL, for renderer='pyrender': {describe_opengl()}")
    except PolysenseError as error:
        print(f"OpenGL: {error}")
    size = sum(path.stat().st_size for path in cache_folder().glob("*.npz"))
    print(f"cache: {cache_folder()}, {size / 1e6:.0f} MB (set POLYSENSE_CACHE to move it)")
