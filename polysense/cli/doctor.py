"""Say what this machine has: engines, OpenGL, the cache, and any configured devices. It moves nothing."""

import platform
from argparse import ArgumentParser, Namespace
from importlib import metadata
from itertools import chain
from pathlib import Path

from polysense.core.errors import DeviceError, InputError, PolysenseError

EXAMPLE = "polysense doctor TouchSmell-v0 --config rig.toml"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments.

    Args:
        parser: The command's own.
    """
    parser.add_argument("environment", nargs="?", help="whose streams the devices give, such as TouchSmell-v0")
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of the devices to try")


def _try_devices(options: Namespace) -> None:
    from polysense.datasets.generation.job import make_env
    from polysense.envs.config import load_config
    from polysense.hardware_bridge.probing import probe_motors, probe_sources

    if not (options.config and options.environment):
        raise InputError("to try devices, give both the environment and --config")
    arguments = load_config(options.config)
    env = make_env(options.environment, arguments)
    sources = dict(arguments.get("sources", {}))
    motors = arguments.get("motors")
    if motors:
        sources.setdefault("joints", motors.joints)
    sources = {name: source for name, source in sources.items() if name in env.specs}
    failures = 0
    for result in chain(probe_motors(motors) if motors else (), probe_sources(sources, env.specs, env.rig.rate)):
        print(result.summary, flush=True)
        failures += not result.works
    if failures:
        raise DeviceError(f"{failures} of the devices' checks failed")


def run(options: Namespace) -> None:
    """Try the configured devices, or else list the engines, OpenGL and the cache.

    Args:
        options: The parsed arguments.
    """
    if options.config or options.environment:
        return _try_devices(options)
    from polysense.assets.io.cache import cache_folder
    from polysense.sim.physics.engines import ENGINES, engine_class
    from polysense.sim.sensors.vision.pyrender_renderer import describe_opengl

    print(f"polysense {metadata.version('polysense')}, Python {platform.python_version()}, {platform.machine()}")
    for name in ENGINES:
        try:
            engine_class(name)
            print(f"{name}: {metadata.version(name)}")
        except PolysenseError as error:
            print(f"{name}: {error}")
        except ImportError as error:
            print(f"{name}: cannot be loaded ({error}); run `pip install {name}`")
    try:
        print(f"OpenGL, for renderer='pyrender': {describe_opengl()}")
    except PolysenseError as error:
        print(f"OpenGL: {error}")
    size = sum(path.stat().st_size for path in cache_folder().glob("*.npz"))
    print(f"cache: {cache_folder()}, {size / 1e6:.0f} MB (set POLYSENSE_CACHE to move it)")
