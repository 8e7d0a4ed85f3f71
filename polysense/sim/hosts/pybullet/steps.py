"""Every step that a PyBullet client takes.

PyBullet has no clock to read. So `stepSimulation` is intercepted, as are the functions that set a state or change the
model, and a step that was taken some other way is recognised by what it did to the state.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from polysense.core.arrays import Array, lean
from polysense.sim.hosts.interception import Interceptor
from polysense.sim.hosts.pybullet.kinematics import write_efforts, write_state
from polysense.sim.hosts.pybullet.records import read_dynamics, read_parameters
from polysense.sim.hosts.steps import StepLog
from polysense.sim.pybullet_contacts import POINT, pack_points, write_contact
from polysense.sim.pybullet_library import bullet

if TYPE_CHECKING:
    from polysense.sim.hosts.pybullet.host import PyBulletHost

_STEP_TOLERANCE = 0.25  # share of the fastest coordinate's travel in a step by which any may miss what is expected
_LEAST_TRAVEL = 1e-5  # m or rad that is always allowed for
_AT_REST = 1e-12  # m/s or rad/s below which a step may leave the state as it was, bit for bit
_STATE_SETTERS = (
    "resetBasePositionAndOrientation",
    "resetBaseVelocity",
    "resetJointState",
    "resetJointStateMultiDof",
    "resetJointStatesMultiDof",
    "restoreState",
)


class PyBulletLog(StepLog):
    """Logs each `stepSimulation` of one client.

    Args:
        host: Whose steps they are.

    Attributes:
        is_stale: Whether the client no longer has the bodies that the episode began with.
        has_new_dynamics: Whether `changeDynamics` may have been called on it since the last poll.
    """

    def __init__(self, host: "PyBulletHost") -> None:
        super().__init__(host)
        self.is_stale = False
        self.has_new_dynamics = False
        self._host = host
        self._client = host.client
        self._parameters = host.parameters
        self._bodies = host.bodies
        self._kinematics = host.kinematics
        self._torques = np.zeros(len(host.layout.joints))
        self._has_stepped = False  # since the last poll
        self._is_polled = False  # whether the last step was found by polling
        self._state = self._kinematics.read_state()
        self._write_state()
        self._write_efforts()
        self._unwatch = _INTERCEPTOR.watch(self._client, self)

    def close(self) -> None:
        """Stop watching the client."""
        self._unwatch()

    def poll(self) -> bool:
        """Log a step that was taken by a function other than the module's. Gives False if the model has changed."""
        if self.is_stale or self._host.find_client() != self._client:
            return False
        if read_parameters(self._client) != self._parameters:
            return False
        if not self._has_stepped:
            self.catch_up()
        if self._is_polled and not self._has_stepped and self._is_at_rest():
            self._log_step(self._state)  # a step cannot be told from none, and this user polls after each step
        self._has_stepped = False
        if not np.isfinite(self._state.sum()):
            self.failure = "PyBullet's state is not finite: its simulation has diverged"
        return self._has_same_bodies() and self._has_same_dynamics()

    def _has_same_bodies(self) -> bool:
        self.is_stale = self.is_stale or bullet.getNumBodies(self._client) != len(self._bodies)
        return not self.is_stale

    def _has_same_dynamics(self) -> bool:
        if not self.has_new_dynamics:
            return True
        self.has_new_dynamics = False
        links = (link for body in self._bodies for link in body.links)
        return all(read_dynamics(self._client, link.body, link.link) == link.dynamics for link in links)

    def _is_at_rest(self) -> bool:
        return np.abs(self._state[self._kinematics.velocities]).max(initial=0.0) < _AT_REST

    def _read_state(self) -> Array | None:
        """The state vector, or None if it would be of no use. This runs inside the host's calls, so it never raises."""
        try:
            if not self.failure and self._has_same_bodies():
                return self._kinematics.read_state()
        except bullet.error:  # a body or the client has gone, by a call that was not intercepted
            self.is_stale = True
        return None

    def catch_up(self) -> None:
        """Account for any change in the state since it was last read."""
        state = self._read_state()
        if state is None or state.tobytes() == self._state.tobytes():
            return
        if self._is_one_step_on(state):
            self._log_step(state)
            self._is_polled = True
        else:
            self.failure = (
                "PyBullet's state changed by more than one step that was not seen. Call `pybullet.stepSimulation` "
                "through the module or the client, or update() after each single step; after setting a state, call "
                "reset()"
            )

    def _is_one_step_on(self, state: Array) -> bool:
        """Bullet's integrator is semi-implicit: a step moves each coordinate at its new velocity."""
        positions, velocities = self._kinematics.integrated
        timestep = self._parameters.timestep
        travel = state[velocities] * timestep
        error = np.abs(state[positions] - self._state[positions] - travel).max(initial=0.0)
        allowed = _LEAST_TRAVEL + _STEP_TOLERANCE * np.abs(travel).max(initial=0.0)
        if self._parameters.substeps > 1:  # the earlier substeps had other velocities
            allowed += 2 * np.abs(travel - self._state[velocities] * timestep).max(initial=0.0)
        return not error > allowed

    def after_step(self) -> None:
        """Log the step that PyBullet has just taken."""
        self._is_polled = False
        state = self._read_state()
        if state is not None:
            self._log_step(state)

    def after_set_state(self) -> None:
        """The next step begins from a state that the host has just set."""
        state = self._read_state()
        if state is not None:
            self._state = state
            self._write_state()

    def add_torques(self, body: int, links: Iterable[int], torques: Iterable[float]) -> None:
        """Note what torque control adds to some joints in the next step.

        Args:
            body: The body's id.
            links: The joints' link indices.
            torques: In N m or N.
        """
        for link, torque in zip(links, torques, strict=False):
            joint = self._kinematics.joint_indices.get((body, link))
            if joint is not None:
                self._torques[joint] += torque

    def _log_step(self, state: Array) -> None:
        self._has_stepped = True
        points = bullet.getContactPoints(-1, -1, -2, -2, self._client)
        if not self.reserve(len(points)):
            return
        if points:
            self.contact_count = _append_contacts(
                np.frombuffer(b"".join(pack_points(self.steps, points)), POINT),
                self._kinematics.body_indices,
                self._parameters.substeps,
                self.contacts,
                self.contact_count,
            )
        self._state = state
        self._write_efforts()
        self.steps += 1
        self._write_state()

    def _write_state(self) -> None:
        rows = self.rows
        write_state(self._kinematics.links, self._state, self.steps, rows.poses, rows.twists, rows.joints)

    def _write_efforts(self) -> None:
        substeps = self._parameters.substeps
        write_efforts(self._kinematics.links, self._state, substeps, self._torques, self.rows.efforts[self.steps])


@lean
def _append_contacts(points: Array, body_indices: Array, substeps: int, out: Array, count: int) -> int:
    """Add the points that push to the first `count` records of `out`. Gives the new count."""
    for point in points:
        first = _find_body(body_indices, int(point.bodies[0]), int(point.links[0]))
        second = _find_body(body_indices, int(point.bodies[1]), int(point.links[1]))
        if point.force > 0 and first >= 0 and second >= 0 and first != second:
            # Bullet divides the last substep's impulse by the whole step's time.
            write_contact(point, first, second, float(substeps), out[count])
            count += 1
    return count


@lean
def _find_body(body_indices: Array, body: int, link: int) -> int:
    """A link's index in the layout, or -1 if it has none, as a soft body has not."""
    if 0 <= body < body_indices.shape[0] and 0 <= link + 1 < body_indices.shape[1]:
        return body_indices[body, link + 1]
    return -1


def _find_logs(place: int | None, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[PyBulletLog]:
    """The logs of the client that a call is for. With no `place` for its id among `args`, those that it may be for."""
    if "physicsClientId" in kwargs:
        return _INTERCEPTOR.watchers(kwargs["physicsClientId"])
    if place is None:
        return _INTERCEPTOR.all_watchers()
    return _INTERCEPTOR.watchers(args[place] if len(args) > place else 0)


def _step(original: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result = original(*args, **kwargs)
    for log in _find_logs(0, args, kwargs):
        log.after_step()
    return result


def _set_state(original: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    logs = _find_logs(None, args, kwargs)
    for log in logs:
        log.catch_up()
    result = original(*args, **kwargs)
    for log in logs:
        log.after_set_state()
    return result


def _change_dynamics(original: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    for log in _find_logs(None, args, kwargs):
        log.has_new_dynamics = True
    return original(*args, **kwargs)


def _remove_bodies(place: int, original: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Ids are used again, so counting bodies would miss their being replaced."""
    for log in _find_logs(place, args, kwargs):
        log.is_stale = True
    return original(*args, **kwargs)


def _control_motors(is_array: bool, original: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Bullet reports no effort under torque control, so that is taken from the command."""
    result = original(*args, **kwargs)
    if (args[2] if len(args) > 2 else kwargs["controlMode"]) != bullet.TORQUE_CONTROL:
        return result
    body = args[0] if args else kwargs["bodyIndex" if "bodyIndex" in kwargs else "bodyUniqueId"]
    links = args[1] if len(args) > 1 else kwargs["jointIndices" if is_array else "jointIndex"]
    torques = args[5] if len(args) > 5 else kwargs.get("forces" if is_array else "force")
    if torques is not None:
        for log in _find_logs(8 if is_array else 9, args, kwargs):
            log.add_torques(body, links if is_array else [links], torques if is_array else [torques])
    return result


_INTERCEPTOR = Interceptor(
    bullet,
    {
        "stepSimulation": _step,
        **dict.fromkeys(_STATE_SETTERS, _set_state),
        "changeDynamics": _change_dynamics,
        "disconnect": partial(_remove_bodies, 0),
        "resetSimulation": partial(_remove_bodies, 1),
        "removeBody": partial(_remove_bodies, 1),
        "setJointMotorControl2": partial(_control_motors, False),
        "setJointMotorControlArray": partial(_control_motors, True),
    },
)
