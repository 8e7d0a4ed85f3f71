"""polysense: a simulator for robots that touch, see, hear and smell.

Importing it registers the environments with Gymnasium. Everything else loads when it is first used.
"""

from importlib import import_module
from typing import Any

from wrapt import when_imported

_PUBLIC = {
    "assets.collections": ("load_objects",),
    "assets.materials": ("MATERIALS", "Material"),
    "assets.mesh_files": ("load_object",),
    "assets.objects": ("Family", "Object"),
    "assets.printed_shapes": ("printed_shape",),
    "assets.printing": ("save_stl",),
    "assets.resting": ("resting_pose",),
    "assets.shape": ("Shape", "Surface"),
    "assets.robot": ("Joint", "Link", "Mimic", "Robot"),
    "assets.parts": ("box", "cylinder", "sphere"),
    "assets.table": ("table",),
    "assets.urdf": ("load_robot",),
    "datasets": ("open_dataset",),
    "datasets.exporting": ("export",),
    "datasets.windows": ("Windows",),
    "envs.config": ("load_config",),
    "envs.profile": ("Profile", "load_profile"),
    "envs.rig": ("OnTable", "Outcome", "Rig", "Task"),
    "envs.tasks": ("GentleGrasp",),
    "errors": ("DatasetError", "DeviceError", "InputError", "MeshError", "PolysenseError"),
    "generation": ("generate",),
    "geometry": ("pose",),
    "hardware_bridge.gap.calibration": ("calibrate_material", "calibrate_sensor"),
    "hardware_bridge.gap.validation": ("validate",),
    "hardware_bridge.importing": ("import_files",),
    "hardware_bridge.recording": ("record",),
    "signals.faults": ("Blur", "DeadCells", "Delay", "Dropout", "Noise", "Occlusion"),
    "signals.transducer": ("Transducer",),
    "sim.conditions": ("Air", "Conditions", "Lighting"),
    "sim.hazards": ("Coat", "Darkness", "InterferingGas"),
    "sim.motion": ("Currents", "Encoders", "ForceTorque", "Gyroscope", "Orientation"),
    "sim.mounts": ("Mount",),
    "sim.scene": ("Arrival", "Cradle", "Placement", "Scene"),
    "sim.sensor": ("Sensor",),
    "sim.smell": ("GasElement", "GasSensors"),
    "sim.smell.elements": ("STAR_NOSE_ELEMENTS", "STAR_NOSE_TRANSDUCER"),
    "sim.sound": ("AirMicrophones", "ContactMicrophones"),
    "sim.touch": ("Pads", "Skin", "fingertip_patch", "flat_patch"),
    "sim.touch.images": ("SkinImages", "Strip"),
    "sim.touch.laying": ("lay_skin", "wrap_skin"),
    "sim.vision": ("Camera",),
    "sim.world": ("World",),
    "viewer": ("write_page",),
    "viewer.overview": ("write_overview",),
    "streams": ("Reading", "Source", "StreamSpec"),
}
_BUILT_IN = {
    "TouchSmell-v0": "touch_smell:touch_smell",
    "OdorSearch-v0": "odor_search:odor_search",
    "ShapeHandling-v0": "shape_handling:shape_handling",
    "NaoExplore-v0": "nao_explore:nao_explore",
    "RubbleRescue-v0": "rubble:rubble_rescue",
    "SkinGrasp-v0": "skin_grasp:skin_grasp",
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = ["agents", "drivers", "learning", "recognition", "register", *_HOMES]


def register(name: str, rig: Any) -> None:
    """Make a rig available to `gymnasium.make`. `rig` is a `Rig`, a function that returns one, or
    `"module:function"`."""
    import_module("gymnasium").register(name, entry_point="polysense.envs.env:RigEnv", kwargs={"rig": rig})


def __getattr__(name: str) -> Any:
    if name in ("agents", "drivers", "learning", "recognition"):
        return import_module(f"polysense.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("polysense")
    if name not in _HOMES:
        raise AttributeError(f"module 'polysense' has no attribute {name!r}")
    return getattr(import_module(f"polysense.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


@when_imported("gymnasium")  # which takes longer to import than `polysense --help` does to run
def _register_built_in(_: Any) -> None:
    for name, rig in _BUILT_IN.items():
        register(f"polysense/{name}", f"polysense.envs.{rig}")
