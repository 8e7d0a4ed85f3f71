"""What learns from arrays. Nothing here knows of the simulator, and each part loads when it is first used."""

from typing import Any

from polysense.core.extras import require_module

_PUBLIC = {
    "attitude": ("AttitudeFilter",),
    "backbones": ("backbone",),
    "nao.descriptors": ("compact", "describe", "stacked"),
    "nao.exploration": ("Exploration", "exploration_of"),
    "nao.fusion": ("ReliabilityFusion",),
    "gwr": ("GrowingWhenRequired",),
    "capsule.capsules": ("CapsuleNetwork",),
    "capsule.resnet": ("ResNet",),
    "nao.integration": ("Integration", "Whitening"),
    "monitor": ("Monitor", "Status"),
    "shapes.naive_bayes": ("StateBayes",),
    "shapes.one_against_all": ("CONFUSION", "IGNORANCE", "OneAgainstAll", "verdicts"),
    "shapes.pad_network": ("PadNetwork",),
    "capsule.prints": ("Prints", "pseudo_colour", "stiffness"),
    "senses": ("Sense",),
    "storage": ("load_model", "save_model"),
    "star_nose.bot": ("BOT",),
    "star_nose.classifier": ("UNKNOWN", "Verdict"),
    "star_nose.experts": ("Experts",),
    "star_nose.health": ("SenseHealth",),
    "star_nose.samples": ("samples_of",),
    "views": ("carve", "spots", "triangulate"),
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'polysense.recognition' has no attribute {name!r}")
    return getattr(require_module(f"polysense.recognition.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
