"""Finding ROS packages, and the files that a URDF names, without ROS."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from polysense.core.errors import InputError

NEAR_FOLDERS = 3  # how many of the URDF's parent folders may stand in for a package of any name
_PACKAGE_URI = re.compile(r"(?:package|model)://([^/]*)/*(.*)")
_PACKAGE_NAME = re.compile(r"<name>\s*(\S+)\s*</name>")


@dataclass(frozen=True)
class FileFinder:
    """Resolves the paths in one URDF.

    Attributes:
        urdf: The URDF's absolute path.
        packages: The folder of each ROS package that the user has located.
    """

    urdf: Path
    packages: Mapping[str, Path]

    def find_file(self, filename: str) -> Path:
        """Find a mesh or a texture.

        Args:
            filename: A path, or a `package://`, `model://` or `file://` URI.

        Raises:
            InputError: If there is no such file.
        """
        location = filename.strip().removeprefix("file://").replace("\\", "/")
        folders = list(self.urdf.parents)[:NEAR_FOLDERS]
        advice = ""
        if uri := _PACKAGE_URI.fullmatch(location):
            package, location = uri.groups()
            advice = f"; say where the package is with packages={{{package!r}: FOLDER}}"
            if package in self.packages:
                folders = [self.packages[package]]
            else:  # its folder may have another name, as an unpacked archive's does
                folders = self._list_named_folders(package) + folders + self._list_declared_folders(package)
        for folder in folders:
            if (path := (folder / location).resolve()).is_file():
                return path
        raise InputError(f"cannot find {filename}{advice}")

    def find_package(self, package: str) -> Path | None:
        """Find a package's folder: where `packages` says, or else near the URDF, or else along ROS's search paths.

        Args:
            package: Its name.
        """
        if package in self.packages:
            return self.packages[package].resolve()
        folders = self._list_declared_folders(package) + self._list_named_folders(package)
        return next((folder for folder in folders if folder.is_dir()), None)

    def _list_named_folders(self, package: str) -> list[Path]:
        ros1_paths = _read_search_path("ROS_PACKAGE_PATH")
        ros2_paths = [prefix / "share" for prefix in _read_search_path("AMENT_PREFIX_PATH")]
        return [folder / package for folder in [*self.urdf.parents, *ros1_paths, *ros2_paths]]

    def _list_declared_folders(self, package: str) -> list[Path]:
        """List the URDF's parent folders whose package.xml gives them this name."""
        manifests = [folder / "package.xml" for folder in self.urdf.parents]
        return [
            manifest.parent
            for manifest in manifests
            if manifest.is_file() and package in _PACKAGE_NAME.findall(manifest.read_text("utf-8", "replace"))
        ]


def _read_search_path(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
