"""Materials for a host's bodies, which an engine knows only by mass and friction."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from polysense.assets.materials import MATERIALS, Material, resolve_material
from polysense.core.errors import InputError

# The materials that a density alone can suggest. Soft and smelling ones have to be named.
_BY_DENSITY = ("foam", "wood", "plastic", "aluminium", "steel")
# Both engines' models leave friction at 0.5 or 1 unless they mean something by it, so only more suggests rubber.
RUBBER_FRICTION = 1.2
RUBBER_DENSITIES = (600.0, 2000.0)  # kg/m³; assumed
WITHOUT_MASS = "wood"  # for a fixed body, whose mass an engine has no use for; assumed


def infer_material(density: float | None, friction: float, is_robot: bool = False) -> Material:
    """The built-in material that suits a body best, with the host's own friction and with no odour.

    Args:
        density: The body's mass over its colliders' volume, in kg/m³, or None if it has no mass.
        friction: Its coefficient of sliding friction.
        is_robot: Whether it is a robot's link. A gripper's pad is often given a mass that means nothing.
    """
    if density is None:
        name = WITHOUT_MASS
    elif friction >= RUBBER_FRICTION and (is_robot or RUBBER_DENSITIES[0] <= density <= RUBBER_DENSITIES[1]):
        name = "rubber"
    else:
        name = min(_BY_DENSITY, key=lambda each: abs(math.log(MATERIALS[each].density / density)))
    return replace(MATERIALS[name], friction=max(friction, 0.0), odour={})


class MaterialRules:
    """The materials that a user has given, by name or by pattern.

    Args:
        materials: By the name of a body or of one of its geoms, or by a pattern with `*` and `?`, in any letter case:
            a built-in material's name, or a `Material`.
    """

    def __init__(self, materials: Mapping[str, str | Material] | None) -> None:
        if not isinstance(materials, Mapping | None):
            raise InputError(
                f'materials must map bodies\' names to materials, as {{"cube": "wood"}}, not {materials!r}'
            )
        self._materials = {str(key): resolve_material(material) for key, material in (materials or {}).items()}

    def find(self, names: Sequence[str]) -> tuple[str, Material] | None:
        """The key that decides a body's material, and that material. A name wins over any pattern, and a pattern
        over those that come after it.

        Args:
            names: The body's name, then those of its geoms.
        """
        exact = [key for name in names for key in self._materials if key.lower() == name.lower()]
        keys = exact or [key for key in self._materials if _matches(key, names)]
        return (keys[0], self._materials[keys[0]]) if keys else None

    def check_used(self, bodies: Mapping[str, Sequence[str]]) -> None:
        """Refuse a key that is misspelt, or that another would silently overrule.

        Args:
            bodies: By the name of each body that has geometry: that name, then those of its geoms.
        """
        for key, material in self._materials.items():
            matched = {body: self.find(names) for body, names in bodies.items() if _matches(key, names)}
            if not matched:
                raise InputError(
                    f"the material of {key!r} is for no body with geometry; choose from: {', '.join(bodies)}"
                )
            is_pattern = any(mark in key for mark in "*?[")
            for body, found in matched.items():
                if found and found[1] != material and not is_pattern:
                    raise InputError(f"{key!r} and {found[0]!r} are both part of {body}, which can have one material")


def _matches(key: str, names: Sequence[str]) -> bool:
    return any(key.lower() == name.lower() or fnmatchcase(name.lower(), key.lower()) for name in names)
