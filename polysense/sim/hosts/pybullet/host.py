"""A PyBullet client as a host."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

from polysense.assets.materials import Material
from polysense.core.errors import InputError
from polysense.sim.hosts.engine_host import Description, EngineHost
from polysense.sim.hosts.pybullet.model import describe_model
from polysense.sim.hosts.pybullet.names import check_names
from polysense.sim.hosts.pybullet.probing import fingerprint_terrains
from polysense.sim.hosts.pybullet.records import read_bodies, read_parameters
from polysense.sim.hosts.pybullet.steps import PyBulletLog
from polysense.sim.pybullet_library import bullet


class PyBulletHost(EngineHost):
    """A PyBullet client, of which nothing is asked that would change it or its caches.

    Args:
        find_simulation: Gives the `BulletClient`, the client's id, or the `pybullet` module for client 0. An
            environment may replace it at a reset.
        materials: As `attach` takes them.
        names: As `attach` takes them.
        find_names: Gives the names that the environment has for the bodies now. `names` wins over them.

    Attributes:
        client: The client's id, as of the last `refresh`.
        parameters: Its time step and gravity, likewise.
        bodies: What it says of its bodies, likewise.
        kinematics: Where the layout's bodies and joints are in it.
    """

    engine = "pybullet"

    def __init__(
        self,
        find_simulation: Callable[[], Any],
        materials: Mapping[str, str | Material] | None,
        names: Mapping[str, int] | None = None,
        find_names: Callable[[], Mapping[str, int]] = dict,
    ) -> None:
        self._find_simulation = find_simulation
        self._find_names = find_names
        self._given_names: dict[int, str] = {}
        self._read_model()
        if not self.bodies:
            raise InputError(f"PyBullet's client {self.client} has no bodies; load them before you attach it")
        self._given_names = check_names({} if names is None else names, self.bodies)
        self._fingerprint = self._read_model()
        super().__init__(self._describe_model(), materials)

    def find_client(self) -> int:
        """The id of the client that is stepped now."""
        simulation = self._find_simulation()
        if simulation is bullet:
            return 0
        if isinstance(simulation, Integral):
            return int(simulation)
        # Each library's `BulletClient` gives PyBullet's functions with its id filled in.
        keywords = getattr(simulation.getNumBodies, "keywords", {})
        if "physicsClientId" not in keywords:
            raise InputError(f"cannot tell which client this {type(simulation).__name__} has; attach the client's id")
        return keywords["physicsClientId"]

    def _read_model(self) -> object:
        """Gives a value that changes whenever the model's description would."""
        self.client = self.find_client()
        self.parameters = read_parameters(self.client)
        self.bodies = read_bodies(self.client)
        self._names = {body: name for name, body in self._find_names().items()} | self._given_names
        return self.client, self.parameters, self.bodies, self._names, fingerprint_terrains(self.client, self.bodies)

    def _describe_model(self) -> Description:
        description, self.kinematics = describe_model(self.client, self.parameters, self.bodies, self._names)
        return description

    def refresh(self) -> None:
        """Follow a client that has been replaced, or whose bodies or settings have changed."""
        fingerprint = self._read_model()
        if fingerprint != self._fingerprint:
            self.rebuild(self._describe_model())
            self._fingerprint = fingerprint

    def open_log(self) -> PyBulletLog:
        """Begin to watch the client's steps."""
        return PyBulletLog(self)
