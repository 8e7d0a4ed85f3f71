"""Links and joints from a URDF."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from polysense.assets import materials
from polysense.assets.geometry.inertia import Inertial
from polysense.assets.io.urdf.document import number, numbers, origin_of, read_urdf
from polysense.assets.io.urdf.solids import Solids
from polysense.assets.materials import Material
from polysense.assets.rigid_object import Object
from polysense.assets.robot import Joint, Link, Mimic, Robot
from polysense.core import limits
from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_range, pick
from polysense.core.settings import replace_settings

LIGHTEST = 1e-4  # kg, for links that are only frames: an engine cannot move nothing
ENDLESS = 1e4  # rad
UNSTATED = {"effort": 100.0, "velocity": math.pi}  # for a continuous joint, which need not have a <limit>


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
    """A robot from a URDF, with its root fixed at `pose`, and a stiff servo in each joint.

    `home` gives joints' starting positions. `servos` changes fields of a `Joint`, by the joint's name. Links
    are made of `material`, but for those in `link_materials`. `packages` says where `package://` paths lead,
    if not near the file. A tag that polysense cannot honour is refused unless it is named in `ignore`.
    """
    path, part = Path(path).expanduser().resolve(), ""
    try:
        root = read_urdf(path, ignore)
        paints = {each.get("name"): each for each in root.iter("material") if len(each)}
        solids = Solids(path, {name: Path(folder) for name, folder in (packages or {}).items()}, paints, [path])
        names = [each.get("name", "") for each in root.findall("link")]
        limits.LINKS.check("it", len(names))
        made_of = {pick("link", name, names): each for name, each in (link_materials or {}).items()}
        links = []
        for name, element in zip(names, root.findall("link"), strict=True):
            part = f", link {name}"
            links.append(_link(element, solids, materials.resolve_material(made_of.get(name, material))))
        for element in root.findall("joint"):
            part = f", joint {element.get('name')}"
            parent, child = (pick("link", _named(element, end), names) for end in ("parent", "child"))
            link = links[names.index(child)]
            if link.parent is not None:
                raise InputError(f"it gives {child} a second parent, and closed loops cannot be honoured")
            links[names.index(child)] = replace(link, parent=parent, origin=origin_of(element), joint=_joint(element))
        part = ""
        moving = [link.joint.name for link in links if link.joint]
        changes: dict[str, dict[str, Any]] = {
            pick("joint", name, moving): dict(each) for name, each in (servos or {}).items()
        }
        for name, position in (home or {}).items():
            changes.setdefault(pick("joint", name, moving), {})["home"] = position
        for i, link in enumerate(links):
            if link.joint:
                links[i] = replace(link, joint=replace_settings(link.joint, changes.get(link.joint.name, {})))
            elif link.parent is None and pose is not None:
                links[i] = replace(link, origin=pose)
        return Robot(root.get("name", path.stem), tuple(links), tuple(dict.fromkeys(solids.opened)))
    except InputError as error:
        raise InputError(f"{path.name}{part}: {error}") from None


def _named(joint: Element, end: str) -> str | None:
    return next((each.get("link") for each in joint.findall(end)), None)


def _link(element: Element, solids: Solids, material: Material) -> Link:
    name, shape, inertial = element.get("name", ""), solids.shape(element), element.find("inertial")
    if (friction := element.find("contact/lateral_friction")) is not None:
        material = replace(material, friction=number(friction, "value"))
    solid = Object(name, shape, material, odour={}) if shape else None
    if inertial is None:  # then it weighs what its geometry would
        return Link(name, solid=solid, mass=solid.kilograms if solid else LIGHTEST)
    mass, frame = number(inertial.find("mass"), "value"), origin_of(inertial)
    check_range("its mass", mass, 0)
    parts = [[number(inertial.find("inertia"), "i" + "".join(sorted(a + b)), 0) for b in "xyz"] for a in "xyz"]
    least, middle, most = np.linalg.eigvalsh(parts)
    if mass < LIGHTEST or most == 0:
        return Link(name, solid=solid, mass=max(mass, LIGHTEST), spread=Inertial(0.0, frame[:3, 3], 1e-6 * np.eye(3)))
    if least <= 0 or least + middle < most * (1 - 1e-9):
        raise InputError(f"no body can have its <inertia>, with principal moments {least:g}, {middle:g} and {most:g}")
    gyration = frame[:3, :3] @ np.array(parts) @ frame[:3, :3].T / mass + 1e-9 * most / mass * np.eye(3)
    return Link(name, solid=solid, mass=mass, spread=Inertial(0.0, frame[:3, 3], gyration))


def _joint(element: Element) -> Joint | None:
    kind, limit = element.get("type"), element.find("limit")
    if kind == "fixed":
        return None
    if kind not in ("revolute", "continuous", "prismatic"):
        raise InputError(f"a {kind} joint cannot be honoured; build it from revolute and prismatic ones")
    if kind == "continuous":
        travel, bounds = (-ENDLESS, ENDLESS), (-2 * math.pi, 2 * math.pi)
    elif limit is None:
        raise InputError(f"a {kind} joint needs a <limit>")
    else:
        travel, soft = ((number(limit, "lower", 0), number(limit, "upper", 0)), element.find("safety_controller"))
        low, high = number(soft, "soft_lower_limit", travel[0]), number(soft, "soft_upper_limit", travel[1])
        bounds = max(low, travel[0]), min(high, travel[1])
    effort, speed = (number(limit, name, usual if kind == "continuous" else None) for name, usual in UNSTATED.items())
    losses, gear = element.find("dynamics"), element.find("mimic")
    mimic = (
        None if gear is None else Mimic(gear.get("joint", ""), number(gear, "multiplier", 1), number(gear, "offset", 0))
    )
    return Joint(
        element.get("name", ""),
        "prismatic" if kind == "prismatic" else "revolute",
        tuple(numbers(element.find("axis"), "xyz", 3, "1 0 0")),
        bounds,
        *((effort or 1.0, speed or 1.0) if mimic else (effort, speed)),  # a mimic has no servo, so may state zero
        viscous_friction=number(losses, "damping", 0),
        friction=number(losses, "friction", 0),
        home=min(max(0.0, bounds[0]), bounds[1]),
        travel=travel,
        mimic=mimic,
    )
