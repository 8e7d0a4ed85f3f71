"""The objects that an environment chooses among."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from polysense import seeding
from polysense.assets.families import FAMILIES
from polysense.assets.objects import Family, Object
from polysense.assets.units import unit_advice
from polysense.errors import InputError, MeshError, pick

INSTANCES = 10_000  # that an unguided reset draws from; any other integer can be asked for


class Catalogue:
    """Families and single objects, by name. Objects that share a name are its instances, in order."""

    def __init__(
        self, objects: Sequence[str | Object | Family], sizes: tuple[float, float], split: str | None
    ):
        self.split = split and pick("split", split, seeding.SPLITS)
        self.entries: dict[str, Family | list[Object]] = {}
        for item in [objects] if isinstance(objects, str | Object | Family) else objects:
            if not isinstance(item, Object | Family):
                item = _family(item)
            known = self.entries.setdefault(item.name, item if isinstance(item, Family) else [])
            if isinstance(item, Object) and isinstance(known, list):
                _check_size(item, sizes)
                known.append(item)
            elif known != item:
                raise InputError(f"{item.name!r} names both a family and another object; rename one")
        if not self.entries:
            raise InputError("an environment needs at least one object")

    @property
    def own(self) -> list[Object]:
        """The objects that come from no family."""
        return [thing for entry in self.entries.values() if isinstance(entry, list) for thing in entry]

    def draw(self, options: Mapping[str, Any], rng: np.random.Generator) -> tuple[Object, int]:
        """The object for an episode, and its instance number."""
        for option in options:
            pick("reset option", option, ("object", "instance"))
        names = list(self.entries)
        name = pick("object", options.get("object", names[rng.integers(len(names))]), names)
        entry, instance = self.entries[name], options.get("instance")
        count = INSTANCES if isinstance(entry, Family) else len(entry)
        if instance is None:
            instance = int(rng.integers(count))
            while self.split and self.split_of(name, instance) not in (None, self.split):
                instance = int(rng.integers(count))
        elif not isinstance(instance, int | np.integer) or instance < 0:
            raise InputError(f"an instance must be a whole number from 0, not {instance!r}")
        elif isinstance(entry, list) and instance >= count:
            raise InputError(f"{name} has {count} instance(s), numbered from 0, so there is no {instance}")
        elif self.split and self.split_of(name, instance) not in (None, self.split):
            raise InputError(
                f"{name} {instance} is in the {self.split_of(name, instance)} split, not {self.split}"
            )
        return entry.make(int(instance)) if isinstance(entry, Family) else entry[instance], int(instance)

    def split_of(self, name: str, instance: int) -> str | None:
        """An instance's split. Users' objects have none: they are in every split."""
        return seeding.split_of(name, instance) if isinstance(self.entries[name], Family) else None


def _family(name: object) -> Family:
    if "." in str(name):
        raise InputError(
            f"to use the mesh {str(name)!r} as an object, pass polysense.load_object({str(name)!r})"
        )
    return FAMILIES[pick("object", name, FAMILIES)]


def _check_size(thing: Object, sizes: tuple[float, float]) -> None:
    if not sizes[0] <= thing.size <= sizes[1]:
        advice = "check its units or size" if thing.units_given else unit_advice(thing.size, sizes)
        raise MeshError(
            f"{thing.name} is {thing.size:.3g} m across, but this rig takes {sizes[0]:g} to {sizes[1]:g} m; {advice}"
        )
