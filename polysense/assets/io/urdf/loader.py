"""A robot's links and joints from a URDF."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from polysense.assets.geometry.inertia import Inertial
from polysense.assets.io.urdf.document import read_number, read_numbers, read_origin, read_urdf
from polysense.assets.io.urdf.geometry import GeometryReader
from polysense.assets.materials import Material, resolve_material
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Joint, Link, Mimic, Robot
from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range, pick
from polysense.core.settings import replace_settings

# An engine cannot move a body with no mass or no inertia, so links that are only frames get these. Both are assumed.
MIN_LINK_MASS = 1e-4  # kg
POINT_MASS_GYRATION = 1e-6  # m²
# A continuous joint need not have a <limit>. All four are assumed.
CONTINUOUS_TRAVEL = (-1e4, 1e4)  # rad: hard stops that are never reached
CONTINUOUS_TARGETS = (-2 * math.pi, 2 * math.pi)  # rad
CONTINUOUS_EFFORT = 100.0  # N m
CONTINUOUS_VELOCITY = math.pi  # rad/s


def load_robot(
    path: str | PathLike[str],
    *,
    pose: Array | None = None,
    home: Mapping[str, float] | None = None,
    material: str | Material = "plastic",
    link_materials: Mapping[str, str | Material] | None = None,
    servos: Mapping[str, Mapping[str, float]] | None = None,
    packages: Mapping[str, str | PathLike[str]] | None = None,
    ignore: Collection[str] = (),
) -> Robot:
    """Load a fixed-base robot from a URDF, with a stiff position servo in each joint.

    Args:
        path: The URDF file.
        pose: (4, 4) pose of its root link in the world. By default, the origin.
        home: Initial positions by joint name, in rad or m. By default, the position within its limits nearest zero.
        material: What its links are made of: a `Material`, or the name of a built-in one.
        link_materials: Exceptions to `material`, by link name.
        servos: Fields of `Joint` to change, by joint name, as in `{"elbow": {"gain": 50, "damping": 2}}`.
        packages: The folder of each package in a `package://` path, if it is neither near the file nor on ROS's
            search paths.
        ignore: Tags to pass over. Any other tag that polysense cannot honour is refused.

    Raises:
        InputError: If the file or an argument is invalid. The message names the link or joint.
    """
    path = Path(path).expanduser().resolve()
    with _prefix_errors(path.name):
        root = read_urdf(path, ignore)
        link_names = [element.get("name", "") for element in root.findall("link")]
        limits.LINKS.check("it", len(link_names))
        material_of = {pick("link", name, link_names): value for name, value in (link_materials or {}).items()}
    reader = GeometryReader(
        urdf=path,
        packages={name: Path(folder) for name, folder in (packages or {}).items()},
        visual_materials={element.get("name"): element for element in root.iter("material") if len(element)},
        files_read=[path],
    )

    links = []
    for name, element in zip(link_names, root.findall("link"), strict=True):
        with _prefix_errors(f"{path.name}, link {name}"):
            links.append(_read_link(element, reader, resolve_material(material_of.get(name, material))))
    for element in root.findall("joint"):
        with _prefix_errors(f"{path.name}, joint {element.get('name')}"):
            parent = _read_joint_end(element, "parent", link_names)
            child = _read_joint_end(element, "child", link_names)
            index = link_names.index(child)
            if links[index].parent is not None:
                raise InputError(f"it gives {child} a second parent, and closed loops cannot be honoured")
            links[index] = replace(links[index], parent=parent, origin=read_origin(element), joint=_read_joint(element))

    with _prefix_errors(path.name):
        links = _override_joints(links, servos or {}, home or {})
        if pose is not None:
            links = [replace(link, origin=pose) if link.parent is None else link for link in links]
        return Robot(root.get("name", path.stem), tuple(links), files=tuple(dict.fromkeys(reader.files_read)))


@contextmanager
def _prefix_errors(location: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def _override_joints(
    links: list[Link], servos: Mapping[str, Mapping[str, float]], home: Mapping[str, float]
) -> list[Link]:
    joint_names = [link.joint.name for link in links if link.joint]
    changes: dict[str, dict[str, Any]] = {name: {} for name in joint_names}
    for name, fields in servos.items():
        changes[pick("joint", name, joint_names)].update(fields)
    for name, position in home.items():
        changes[pick("joint", name, joint_names)]["home"] = position
    return [
        replace(link, joint=replace_settings(link.joint, changes[link.joint.name])) if link.joint else link
        for link in links
    ]


def _read_link(element: Element, reader: GeometryReader, material: Material) -> Link:
    name = element.get("name", "")
    shape = reader.read_shape(element)
    if (friction := element.find("contact/lateral_friction")) is not None:
        material = replace(material, friction=read_number(friction, "value"))
    solid = Object(name, shape, material, odour={}) if shape else None
    inertial = element.find("inertial")
    if inertial is None:  # then it weighs what its geometry would
        return Link(name, solid=solid, mass=solid.kilograms if solid else MIN_LINK_MASS)
    mass, distribution = _read_inertial(inertial)
    return Link(name, solid=solid, mass=mass, spread=distribution)


def _read_inertial(element: Element) -> tuple[float, Inertial]:
    """Read an <inertial> as a mass in kg, and its distribution in the link's frame."""
    mass = read_number(element.find("mass"), "value")
    frame = read_origin(element)
    check_range("its mass", mass, 0)
    ixx, ixy, ixz, iyy, iyz, izz = (
        read_number(element.find("inertia"), entry, 0) for entry in ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")
    )
    tensor = np.array([[ixx, ixy, ixz], [ixy, iyy, iyz], [ixz, iyz, izz]])
    rotation = frame[:3, :3]
    centre = frame[:3, 3]

    smallest, middle, largest = np.linalg.eigvalsh(tensor)
    if mass < MIN_LINK_MASS or largest == 0:
        return max(mass, MIN_LINK_MASS), Inertial(0.0, centre, POINT_MASS_GYRATION * np.eye(3))
    if smallest <= 0 or smallest + middle < largest * (1 - 1e-9):  # the triangle inequality
        raise InputError(
            f"no body can have its <inertia>, with principal moments {smallest:g}, {middle:g} and {largest:g}"
        )
    margin = 1e-9 * largest / mass * np.eye(3)  # so that rounding cannot break the inequality for a flat body
    return mass, Inertial(0.0, centre, rotation @ tensor @ rotation.T / mass + margin)


def _read_joint_end(joint: Element, end: str, link_names: list[str]) -> str:
    """Read the name of a joint's `parent` or `child` link."""
    element = joint.find(end)
    return pick("link", None if element is None else element.get("link"), link_names)


def _read_joint(element: Element) -> Joint | None:
    """Give None for a fixed joint."""
    kind = element.get("type")
    limit = element.find("limit")
    if kind == "fixed":
        return None
    if kind == "continuous":
        travel = CONTINUOUS_TRAVEL
        targets = CONTINUOUS_TARGETS
        effort = read_number(limit, "effort", CONTINUOUS_EFFORT)
        velocity = read_number(limit, "velocity", CONTINUOUS_VELOCITY)
    elif kind in ("revolute", "prismatic"):
        if limit is None:
            raise InputError(f"a {kind} joint needs a <limit>")
        travel = (read_number(limit, "lower", 0), read_number(limit, "upper", 0))
        targets = _read_soft_limits(element.find("safety_controller"), travel)
        effort = read_number(limit, "effort")
        velocity = read_number(limit, "velocity")
    else:
        raise InputError(f"a {kind} joint cannot be honoured; build it from revolute and prismatic ones")

    mimic = _read_mimic(element.find("mimic"))
    if mimic:  # it has no servo, so it may state zero
        effort = effort or 1.0
        velocity = velocity or 1.0
    dynamics = element.find("dynamics")
    return Joint(
        name=element.get("name", ""),
        kind="prismatic" if kind == "prismatic" else "revolute",
        axis=tuple(read_numbers(element.find("axis"), "xyz", 3, "1 0 0")),
        limits=targets,
        effort=effort,
        speed=velocity,
        viscous_friction=read_number(dynamics, "damping", 0),
        friction=read_number(dynamics, "friction", 0),
        home=min(max(0.0, targets[0]), targets[1]),
        travel=travel,
        mimic=mimic,
    )


def _read_soft_limits(safety_controller: Element | None, travel: tuple[float, float]) -> tuple[float, float]:
    lower, upper = travel
    soft_lower = read_number(safety_controller, "soft_lower_limit", lower)
    soft_upper = read_number(safety_controller, "soft_upper_limit", upper)
    return max(soft_lower, lower), min(soft_upper, upper)


def _read_mimic(element: Element | None) -> Mimic | None:
    if element is None:
        return None
    return Mimic(element.get("joint", ""), read_number(element, "multiplier", 1), read_number(element, "offset", 0))
