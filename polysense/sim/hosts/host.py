"""The interface to a simulation that someone else steps: geometry once, then poses and contacts as arrays."""

from typing import TYPE_CHECKING, NamedTuple

from numpy.typing import ArrayLike

from polysense.core.arrays import Array
from polysense.core.errors import InputError, check_positive
from polysense.sim.layout import Layout

if TYPE_CHECKING:
    from polysense.sim.hosts.steps import StepLog


class Snapshot(NamedTuple):
    """Where a host's bodies are, and how they move. Everything is in the world's frame.

    Attributes:
        poses: (bodies, 4, 4), in metres.
        twists: (bodies, 6): the linear velocity of each body's origin in m/s, then its angular velocity in rad/s.
        joint_positions: (joints,), in rad or m.
        joint_velocities: (joints,), in rad/s or m/s.
        efforts: (joints,): what each joint's motor gave in the last step, in N m or N.
    """

    poses: ArrayLike
    twists: ArrayLike
    joint_positions: ArrayLike = ()
    joint_velocities: ArrayLike = ()
    efforts: ArrayLike = ()


class Contacts(NamedTuple):
    """The contact points of one physics step, in the world's frame. `Contacts()` is none.

    Attributes:
        pairs: (points, 2): the indices of the two bodies, in either order.
        positions: (points, 3), in metres.
        normals: (points, 3): unit vectors from the second body into the first.
        depths: (points,): metres of overlap; negative where the bodies are still apart.
        forces: (points, 3): N on the first body, friction included. For an impulse, divide by the time step.
    """

    pairs: ArrayLike = ()
    positions: ArrayLike = ()
    normals: ArrayLike = ()
    depths: ArrayLike = ()
    forces: ArrayLike = ()


class Host:
    """A simulation that someone else steps. `attach` makes one for MuJoCo or PyBullet.

    For another engine, subclass this: describe the bodies once, and give `snapshot` and `contacts`. `Senses.update`
    is then called after every physics step.

    Args:
        layout: The bodies and joints. Assign a new one when they change, before `Senses.reset`.
        timestep: The seconds in one physics step.

    Attributes:
        environment: The name of the environment that it belongs to, if any, for datasets.
        report: What was inferred of the host, and what was left out, as lines of text.
        control_period: The seconds in one step of the environment that it belongs to, if that is known.
    """

    environment: str | None = None
    report: str = ""
    control_period: float | None = None

    def __init__(self, layout: Layout, timestep: float) -> None:
        if not isinstance(layout, Layout):
            raise InputError(f"a host needs a Layout of its bodies, not {layout!r}")
        check_positive("a host's timestep", timestep)
        self.layout = layout
        self.timestep = timestep

    def snapshot(self) -> Snapshot:
        """The bodies and joints as they are now. The arrays are copied, so they may be the engine's own."""
        raise NotImplementedError(f"{type(self).__name__} must give snapshot(), unless it logs its steps itself")

    def contacts(self) -> Contacts:
        """The contacts whose forces acted in the step that was just taken."""
        raise NotImplementedError(f"{type(self).__name__} must give contacts(), unless it logs its steps itself")

    @property
    def names(self) -> tuple[str, ...]:
        """The bodies' names, for mounts and skins."""
        return self.layout.names

    def collision_surface(self, name: str) -> tuple[Array, Array]:
        """The surface on which a body is touched, which is where `lay_skin` puts skin.

        Args:
            name: The body's name.

        Returns:
            Vertices (n, 3), in metres in the body's frame, and triangles (m, 3).

        Raises:
            InputError: There is no such body, or nothing can touch it.
        """
        body = self.layout.bodies[self.layout.index(name)]
        if body.solid is None or not body.is_tangible:
            tangible = ", ".join(each.name for each in self.layout.bodies if each.is_tangible)
            raise InputError(f"{name} has no collision geometry, so nothing could touch it; these have: {tangible}")
        return body.solid.shape.vertices * body.solid.scale, body.solid.shape.faces

    def refresh(self) -> None:
        """An episode is about to begin: bring `layout` and `timestep` up to date, if the engine's model can change."""

    def open_log(self) -> "StepLog":
        """Begin to keep the host's steps, from its present state. A host that can watch them itself overrides this."""
        from polysense.sim.hosts.steps import PolledLog

        return PolledLog(self)
