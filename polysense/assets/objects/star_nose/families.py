"""The eleven object families of Liu et al. (2022), and clothes that smell of their wearer."""

from dataclasses import replace

from polysense.assets.materials import MATERIALS
from polysense.assets.objects.instances import FamilySpec, build_families, derive_material
from polysense.assets.objects.star_nose import meshes
from polysense.assets.objects.star_nose.odours import FITTED
from polysense.assets.rigid_object import Family, Object

# Departures from the base materials are assumed.
_SPECS = {
    "orange": FamilySpec(meshes.orange, MATERIALS["fruit"]),
    "towel": FamilySpec(
        meshes.towel, derive_material("cloth", "terry", youngs=3e4, density=150, roughness=2e-4, grain=2.5e-3)
    ),
    "stone": FamilySpec(meshes.stone, MATERIALS["stone"]),
    "can": FamilySpec(meshes.can, MATERIALS["aluminium"], wall=1.6e-4),
    "clothes": FamilySpec(meshes.clothes, derive_material("cloth", "cotton", youngs=4e4, density=170)),
    "carton": FamilySpec(meshes.carton, MATERIALS["cardboard"], wall=6e-4),
    "mug": FamilySpec(meshes.mug, MATERIALS["ceramic"], wall=meshes.MUG_WALL),
    "mouse": FamilySpec(meshes.mouse, derive_material("flesh", "furred flesh", density=600, roughness=4e-5)),
    "hair": FamilySpec(
        meshes.hair, derive_material("flesh", "scalp", youngs=2.5e5, friction=0.25, ridge_height=1.5e-4)
    ),
    "leg": FamilySpec(meshes.leg, derive_material("flesh", "flesh", youngs=7e4)),
    "arm": FamilySpec(meshes.arm, MATERIALS["flesh"]),
}
FAMILIES = build_families(
    {name: replace(spec, odour=FITTED["odours"][name], odour_spread=FITTED["spread"]) for name, spec in _SPECS.items()}
)


def _worn(instance: int) -> Object:
    """The shirts of `clothes`. Every other one has just been taken off, and smells as its wearer's arm or leg does."""
    wearer = FAMILIES[("clothes", "leg", "clothes", "arm")[instance % 4]].make(instance)
    return replace(FAMILIES["clothes"].make(instance), name="worn_clothes", odour=wearer.odour)


WORN_CLOTHES = Family("worn_clothes", _worn)
