"""Families of objects whose instances vary. `FAMILIES` are the eleven of Liu et al. (2022)."""

from dataclasses import replace

from polysense.assets.materials import MATERIALS
from polysense.assets.objects.instances import Kind, families, like
from polysense.assets.objects.star_nose import meshes as shapes
from polysense.assets.objects.star_nose.odours import FITTED
from polysense.assets.rigid_object import Family, Object

# Departures from the base materials are assumed.
_KINDS = {
    "orange": Kind(shapes.orange, MATERIALS["fruit"]),
    "towel": Kind(shapes.towel, like("cloth", "terry", youngs=3e4, density=150, roughness=2e-4, grain=2.5e-3)),
    "stone": Kind(shapes.stone, MATERIALS["stone"]),
    "can": Kind(shapes.can, MATERIALS["aluminium"], wall=1.6e-4),
    "clothes": Kind(shapes.clothes, like("cloth", "cotton", youngs=4e4, density=170)),
    "carton": Kind(shapes.carton, MATERIALS["cardboard"], wall=6e-4),
    "mug": Kind(shapes.mug, MATERIALS["ceramic"], wall=shapes.MUG_WALL),
    "mouse": Kind(shapes.mouse, like("flesh", "furred flesh", density=600, roughness=4e-5)),
    "hair": Kind(shapes.hair, like("flesh", "scalp", youngs=2.5e5, friction=0.25, ridge_height=1.5e-4)),
    "leg": Kind(shapes.leg, like("flesh", "flesh", youngs=7e4)),
    "arm": Kind(shapes.arm, MATERIALS["flesh"]),
}
FAMILIES = families(
    {name: replace(kind, odour=FITTED["odours"][name], odour_spread=FITTED["spread"]) for name, kind in _KINDS.items()}
)


def _worn(instance: int) -> Object:
    """The shirts of `clothes`. Every other one has just been taken off, and smells as its wearer's arm or leg does."""
    wearer = FAMILIES[("clothes", "leg", "clothes", "arm")[instance % 4]].make(instance)
    return replace(FAMILIES["clothes"].make(instance), name="worn_clothes", odour=wearer.odour)


WORN_CLOTHES = Family("worn_clothes", _worn)
