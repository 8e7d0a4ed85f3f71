"""What learns from arrays. Nothing here knows of the simulator, and each part loads when it is first used."""

from typing import Any

from polysense.extras import need

_PUBLIC = {
    "attitude": ("AttitudeFilter",),
    "backbones": ("backbone",),
    "descriptors": ("compact", "describe", "stacked"),
    "exploration": ("Exploration", "exploration_of"),
    "fusion": ("ReliabilityFusion",),
    "gwr": ("GrowingWhenRequired",),
    "images.capsules": ("CapsuleNetwork",),
    "images.resnet": ("ResNet",),
    "integration": ("Integration", "Whitening"),
    "monitor": ("Monitor", "Status"),
    "naive_bayes": ("StateBayes",),
    "one_against_all": ("CONFUSION", "IGNORANCE", "OneAgainstAll", "verdicts"),
    "pad_network": ("PadNetwork",),
    "prints": ("Prints", "pseudo_colour", "stiffness"),
    "senses": ("Sense",),
    "storage": ("load_model", "save_model"),
    "touch_smell.bot": ("BOT",),
    "touch_smell.classifier": ("UNKNOWN", "Verdict"),
    "touch_smell.experts": ("Experts",),
    "touch_smell.health": ("SenseHealth",),
    "touch_smell.samples": ("samples_of",),
    "views": ("carve", "spots", "triangulate"),
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'polysense.recognition' has no attribute {name!r}")
    return getattr(need(f"polysense.recognition.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
