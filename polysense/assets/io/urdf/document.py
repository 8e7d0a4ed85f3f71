"""A URDF's XML: which tags are supported, and how attributes are read."""

from collections.abc import Collection, Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.transforms import pose

# The tags that are supported inside each tag.
SUPPORTED_CHILDREN = {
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
    """Parse a URDF, and refuse any tag that polysense would not act on.

    Args:
        path: The file.
        ignore: Unsupported tags to pass over.

    Returns:
        Its <robot> element.

    Raises:
        InputError: If it cannot be read, is not a URDF, is unexpanded xacro or has an unsupported tag.
    """
    try:
        limits.TEXT_FILE.check("it", path.stat().st_size)
        root = ElementTree.parse(path).getroot()
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    except ElementTree.ParseError as error:
        raise InputError(f"it is not well-formed XML: {error}") from None
    if root.tag != "robot":
        raise InputError(f"it is not a URDF: it starts with <{root.tag}>, not <robot>")
    if any(_uses_xacro(element) for element in root.iter()):
        raise InputError("it is xacro; expand it first, with `xacro FILE > robot.urdf`")
    first_owners: dict[str, str] = {}
    for tag, owner in _find_unsupported_tags(root, "the robot"):
        if tag not in ignore:
            first_owners.setdefault(tag, owner)
    if first_owners:
        listed = ", ".join(f"<{tag}> in {owner}" for tag, owner in sorted(first_owners.items()))
        raise InputError(f"polysense cannot honour {listed}; to go on without, pass ignore={sorted(first_owners)}")
    return root


def read_numbers(element: Element | None, attribute: str, count: int, default: str | None = None) -> Array:
    """Read an attribute that holds numbers separated by spaces.

    Args:
        element: The element, or None if it is absent.
        attribute: The attribute's name.
        count: How many numbers it must hold.
        default: The text to read if it is absent. Without one, it is required.

    Returns:
        (count,) finite numbers.

    Raises:
        InputError: If it is missing or malformed.
    """
    text = default if element is None else element.get(attribute, default)
    location = f"{attribute}=" if element is None else f"<{element.tag} {attribute}=>"
    if text is None:
        raise InputError(f"{location} is missing")
    try:
        values = np.array(text.split(), dtype=float)
    except ValueError:
        values = np.zeros(0)
    if len(values) != count or not np.isfinite(values).all():
        raise InputError(f"{location} must be {count} number(s), not {text!r}")
    return values


def read_number(element: Element | None, attribute: str, default: float | None = None) -> float:
    """Read an attribute that holds one number.

    Args:
        element: The element, or None if it is absent.
        attribute: The attribute's name.
        default: Its value if it is absent. Without one, it is required.

    Raises:
        InputError: If it is missing or malformed.
    """
    default_text = None if default is None else str(default)
    return float(read_numbers(element, attribute, 1, default_text)[0])


def read_origin(element: Element) -> Array:
    """Read the <origin> inside an element.

    Args:
        element: A <joint>, <inertial>, <visual> or <collision>.

    Returns:
        (4, 4) the pose, which is the identity if there is no <origin>.
    """
    origin = element.find("origin")
    return pose(read_numbers(origin, "xyz", 3, "0 0 0"), read_numbers(origin, "rpy", 3, "0 0 0"))


def _uses_xacro(element: Element) -> bool:
    return "xacro" in element.tag or "${" in "".join(element.attrib.values())


def _find_unsupported_tags(element: Element, owner: str) -> Iterator[tuple[str, str]]:
    """Yield each unsupported tag below an element, with the link, joint or material that it is in."""
    for child in element:
        if child.tag not in SUPPORTED_CHILDREN.get(element.tag, ()):
            yield child.tag, owner
        elif element.tag == "robot":
            yield from _find_unsupported_tags(child, f"{child.tag} {child.get('name')}")
        else:
            yield from _find_unsupported_tags(child, owner)
