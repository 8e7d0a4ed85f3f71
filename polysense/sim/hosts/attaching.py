"""From whatever a user has to a host."""

from collections.abc import Callable, Mapping
from numbers import Integral
from types import ModuleType
from typing import Any

from polysense.assets.materials import Material
from polysense.core.errors import InputError
from polysense.sim.hosts.discovery import (
    find_body_names,
    find_control_period,
    find_environment_name,
    is_bullet_client,
    is_mujoco_data,
    locate_simulation,
)
from polysense.sim.hosts.host import Host


def attach(
    simulation: Any,
    data: Any = None,
    *,
    materials: Mapping[str, str | Material] | None = None,
    names: Mapping[str, int] | None = None,
) -> Host:
    """Make a host of a simulation that you already have, to lay skin on and to give to `Senses`.

    The simulation is only read, so it runs bit for bit as it would alone.

    Args:
        simulation: A MuJoCo `MjModel`; a PyBullet client, as a `BulletClient`, its id or the `pybullet` module; or an
            environment that is built on either, such as one of Gymnasium, Gymnasium-Robotics, robosuite, dm_control
            or panda-gym. An environment is followed when it rebuilds its model at a reset.
        data: The `MjData`, if `simulation` is an `MjModel`.
        materials: By the name of a body or of one of its geoms, or by a pattern with `*` and `?`: a built-in
            material's name, or a `Material`. It decides how the body feels, sounds and smells, but not how it moves.
            Any other body's is inferred from its density and friction, and has no odour.
        names: For PyBullet: by a name of your choice, a body's id. Without one, a body has the name that panda-gym
            gives it, or its URDF's robot name, or else is `body_<id>`.

    Returns:
        The host. Its `names` are the bodies', and its `report` says what was inferred or left out.

    Raises:
        InputError: No simulation was found, or an entry of `materials` or `names` is for no body.
    """
    if data is not None or type(simulation).__name__ == "MjModel":
        if not is_mujoco_data(data):
            raise InputError("to attach MuJoCo, give its MjModel and then its MjData: attach(model, data)")
        if data.model is not simulation:
            raise InputError("this MjData was not made from this MjModel")
        return _make_host(lambda: data, materials, names)
    is_client_id = isinstance(simulation, Integral) and not isinstance(simulation, bool)
    is_pybullet = isinstance(simulation, ModuleType) and simulation.__name__ == "pybullet"
    if is_mujoco_data(simulation) or is_bullet_client(simulation) or is_client_id or is_pybullet:
        return _make_host(lambda: simulation, materials, names)
    if type(getattr(simulation, "unwrapped", simulation)).__module__.startswith("polysense."):
        raise InputError("polysense's own environments need no attaching: give them more sensors with sensors=")
    host = _make_host(locate_simulation(simulation), materials, names, simulation)
    host.environment = find_environment_name(simulation)
    host.control_period = find_control_period(simulation)
    return host


def _make_host(
    find_simulation: Callable[[], Any],
    materials: Mapping[str, str | Material] | None,
    names: Mapping[str, int] | None,
    environment: object = None,
) -> Host:
    # Each is imported here, since only the engine that is in use need be installed.
    if is_mujoco_data(find_simulation()):
        if names is not None:
            raise InputError("names= is for PyBullet's body ids; MuJoCo's bodies have the names in their model")
        from polysense.sim.hosts.mujoco.host import MuJoCoHost

        return MuJoCoHost(find_simulation, materials)
    from polysense.sim.hosts.pybullet.host import PyBulletHost

    return PyBulletHost(find_simulation, materials, names, lambda: find_body_names(environment))
