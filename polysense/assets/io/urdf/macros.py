"""Expanding xacro without ROS. This is the only module that touches the `xacro` package's private names."""

import threading
from collections.abc import Mapping
from pathlib import Path

import xacro
from xacro import substitution_args

from polysense.assets.io.urdf.packages import FileFinder
from polysense.core.errors import InputError

if not hasattr(substitution_args, "_eval_find") or "find" not in getattr(substitution_args, "_eval_dict", ()):
    raise ImportError("this version of xacro has changed how it finds packages; install xacro>=2.1.1,<2.3")
_resolve_relative_path = xacro.abs_filename_spec
_LOCK = threading.Lock()  # xacro keeps its state in globals


def expand_xacro(finder: FileFinder, arguments: Mapping[str, object]) -> tuple[bytes, list[Path]]:
    """Expand a xacro file.

    Args:
        finder: Has the file's path, and answers its `$(find PACKAGE)`.
        arguments: Values for its `$(arg NAME)`.

    Returns:
        The URDF, and the files that were included in it.

    Raises:
        InputError: If xacro fails.
    """

    def find(package: str) -> str:
        if folder := finder.find_package(package):
            return folder.as_posix()
        # Not yet an error: it may only hold a Gazebo plugin's settings, or a mesh that is found in another way.
        return f"package://{package}"

    def resolve_include(filename: str) -> str:
        if filename.startswith("package://"):
            return str(finder.find_file(filename))
        return _resolve_relative_path(filename)

    mappings = {name: str(value) for name, value in arguments.items()}
    with _LOCK:
        ros_find = substitution_args._eval_find
        substitution_args._eval_find = find
        substitution_args._eval_dict["find"] = find
        xacro.abs_filename_spec = resolve_include
        xacro.all_includes.clear()
        try:
            document = xacro.process_file(str(finder.urdf), mappings=mappings)
            return document.toxml("utf-8"), [Path(name).resolve() for name in xacro.all_includes]
        except Exception as error:  # the file's expressions are Python, and raise anything
            lacks_argument = "Undefined substitution argument" in str(error)
            advice = "; give it with xacro_args={NAME: VALUE}" if lacks_argument else ""
            raise InputError(f"xacro cannot expand it: {error}{advice}") from None
        finally:
            xacro.abs_filename_spec = _resolve_relative_path
            substitution_args._eval_find = ros_find
            substitution_args._eval_dict["find"] = ros_find
