"""A URDF's XML: what in it can be honoured, and its numbers."""

from collections.abc import Collection, Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.transforms import pose

# Each tag that is honoured, with the tags that it may hold.
HONOURED = {
    "robot": {"link", "joint", "material"},
    "link": {"inertial", "visual", "collision", "contact"},
    "inertial": {"origin", "mass", "inertia"},
    "visual": {"origin", "geometry", "material"},
    "collision": {"origin", "geometry", "material"},
    "geometry": {"box", "cylinder", "sphere", "mesh"},
    "material": {"color", "texture"},
    "contact": {"lateral_friction"},
    "joint": {"origin", "parent", "child", "axis", "limit", "dynamics", "mimic", "safety_controller"},
}


def read_urdf(path: Path, ignore: Collection[str]) -> Element:
    """The <robot>. Any tag that polysense would not act on is refused, unless it is in `ignore`."""
    try:
        limits.TEXT_FILE.check("it", path.stat().st_size)
        root = ElementTree.parse(path).getroot()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    except ElementTree.ParseError as error:
        raise InputError(f"it is not well-formed XML: {error}") from None
    if root.tag != "robot":
        raise InputError(f"it is not a URDF: it starts with <{root.tag}>, not <robot>")
    if any("xacro" in element.tag or "${" in "".join(element.attrib.values()) for element in root.iter()):
        raise InputError("it is xacro; expand it first, with `xacro FILE > robot.urdf`")
    refused = {tag: owner for tag, owner in reversed(list(_unknown(root, "the robot"))) if tag not in ignore}
    if refused:
        listed = ", ".join(f"<{tag}> in {owner}" for tag, owner in sorted(refused.items()))
        raise InputError(f"polysense cannot honour {listed}; to go on without, pass ignore={sorted(refused)}")
    return root


def _unknown(element: Element, owner: str) -> Iterator[tuple[str, str]]:
    for child in element:
        if child.tag not in HONOURED.get(element.tag, ()):
            yield child.tag, owner
        else:
            yield from _unknown(child, f"{child.tag} {child.get('name')}" if element.tag == "robot" else owner)


def numbers(element: Element | None, attribute: str, count: int, default: str | None = None) -> Array:
    """An attribute's numbers. With no `default`, it has to be there."""
    text = default if element is None else element.get(attribute, default)
    where = f"{attribute}=" if element is None else f"<{element.tag} {attribute}=>"
    if text is None:
        raise InputError(f"{where} is missing")
    try:
        found = np.array(text.split(), dtype=float)
    except ValueError:
        found = np.zeros(0)
    if len(found) != count or not np.isfinite(found).all():
        raise InputError(f"{where} must be {count} number(s), not {text!r}")
    return found


def number(element: Element | None, attribute: str, default: float | None = None) -> float:
    return float(numbers(element, attribute, 1, None if default is None else str(default))[0])


def origin_of(element: Element) -> Array:
    origin = element.find("origin")
    return pose(numbers(origin, "xyz", 3, "0 0 0"), numbers(origin, "rpy", 3, "0 0 0"))
