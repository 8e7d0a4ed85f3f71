"""The flags that describe an environment, for every command that makes one."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from polysense.core.errors import InputError

_MESH_FLAGS = ("material", "units", "size", "mass", "wall_thickness", "name", "skip_bad")
_PLAIN_FLAGS = ("variant", "engine", "renderer", "streams", "truth", "split", "duration", "noise", "faults", "profile")


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def add_arguments(parser: ArgumentParser) -> None:
    flag = parser.add_argument_group("environment").add_argument
    flag("--config", type=Path, metavar="FILE", help="a TOML file of the environment's arguments; flags win")
    flag("--profile", type=Path, metavar="FILE", help="sensors and materials that `calibrate` has fitted")
    flag("--variant", help="of the rig, such as uncontrolled for NaoExplore-v0")
    flag("--engine", help="mujoco (the default) or pybullet")
    flag("--renderer", help="raster (the default) or pyrender")
    flag("--streams", type=_names, metavar="A,B", help="the streams to keep (default: the rig's usual ones)")
    flag("--truth", type=_names, metavar="A,B", help="ground truth to store: poses, contacts, clean")
    flag("--split", help="use only instances from train, validation or test")
    flag("--duration", type=float, metavar="SECONDS", help="of an episode")
    flag("--no-noise", dest="noise", action="store_false", default=None, help="ideal sensors")
    flag("--fault", dest="faults", action="append", metavar="KIND:A=1,B=2", help="as blur:stream=camera,start=2")
    flag("--randomize", action="append", metavar="PATH=LOW:HIGH", help="as lighting.intensity=0.3:1")
    flag = parser.add_argument_group("objects").add_argument
    flag(
        "--object",
        action="extend",
        nargs="+",
        metavar="NAME_OR_FILE",
        help="built-in objects, mesh files, folders of meshes, or tables of them",
    )
    flag("--material", help="what the meshes are made of (default: plastic)")
    flag("--units", help="of the mesh files: m, cm, mm, in or ft")
    flag("--size", type=float, metavar="METRES", help="scale each mesh to this longest side")
    flag("--mass", type=float, metavar="KG", help="of each mesh (default: from its material)")
    flag("--wall-thickness", type=float, metavar="METRES", help="makes the meshes hollow")
    flag("--skip-bad", action="store_true", default=None, help="go on without meshes that cannot be used")
    flag("--name", help="the meshes' label (default: each file's name)")


def arguments_of(options: Namespace) -> dict[str, Any]:
    """Keyword arguments for the environment."""
    from polysense.assets.materials import MATERIALS
    from polysense.envs import config
    from polysense.envs.setup import checked_ranges

    arguments, materials = config.read_config(options.config) if options.config else ({}, MATERIALS)
    arguments |= {name: value for name in _PLAIN_FLAGS if (value := getattr(options, name)) is not None}
    if options.randomize:
        arguments["randomize"] = checked_ranges(arguments.get("randomize", {})) | dict(
            map(named_range, options.randomize)
        )
    mesh = {name: value for name in _MESH_FLAGS if (value := getattr(options, name)) is not None}
    files = [entry for entry in options.object or () if config.is_file_name(entry, Path())]
    if mesh and not files:
        raise InputError(f"--{next(iter(mesh)).replace('_', '-')} applies to mesh files, and --object names none")
    if options.object:
        loaded = {file: config.as_objects({"file": file, **mesh}, Path(), materials) for file in files}
        labels = [label for things in loaded.values() for label in {thing.name for thing in things}]
        if options.name is None and (twice := {label for label in labels if labels.count(label) > 1}):
            raise InputError(f"several meshes would be labelled {twice.pop()!r}; rename them, or agree with --name")
        arguments["objects"] = [each for entry in options.object for each in loaded.get(entry, [entry])]
    return arguments


def named_range(
    text: str, flag: str = "--randomize", example: str = "air.humidity=0.2:0.8"
) -> tuple[str, tuple[float, float]]:
    try:
        path, ends = text.split("=")
        low, high = ends.split(":")
        return path.strip(), (float(low), float(high))
    except ValueError:
        raise InputError(f"write {flag} as PATH=LOW:HIGH ({example}), not {text!r}") from None
