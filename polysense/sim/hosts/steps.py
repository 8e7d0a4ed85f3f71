"""The physics steps that a host has taken, kept until the sensors have read them."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from polysense.core.arrays import Array, lean
from polysense.core.errors import InputError, PolysenseError
from polysense.sim.hosts.host import Contacts, Host, Snapshot
from polysense.sim.state import CONTACT, POSITION, VELOCITY

MAX_UNREAD_BYTES = 2**28  # of steps that are waiting for `Senses.update`
_FIRST_ROWS = 32
_FIRST_CONTACTS = 256


class StepRows(NamedTuple):
    """A row for each step: the state in which it began, and the efforts during it.

    Attributes:
        poses: (rows, bodies, 4, 4), in metres.
        twists: (rows, bodies, 6), in m/s and rad/s.
        joints: (rows, 2, joints): `POSITION` and `VELOCITY`.
        efforts: (rows, joints), in N m or N.
    """

    poses: Array
    twists: Array
    joints: Array
    efforts: Array


class StepLog(ABC):
    """The unread steps of one episode of a host.

    Args:
        host: Whose steps they are.

    Attributes:
        steps: How many there are.
        rows: Their states. After `write_present`, row `steps` is the state now.
        contacts: `CONTACT` records, each with its step's row as its `substep`.
        contact_count: How many of those are in use.
        failure: Why steps have been lost, if any have.
    """

    def __init__(self, host: Host) -> None:
        bodies = len(host.layout.bodies)
        joints = len(host.layout.joints)
        self.steps = 0
        self.rows = StepRows(
            poses=np.tile(np.eye(4), (_FIRST_ROWS, bodies, 1, 1)),
            twists=np.zeros((_FIRST_ROWS, bodies, 6)),
            joints=np.zeros((_FIRST_ROWS, 2, joints)),
            efforts=np.zeros((_FIRST_ROWS, joints)),
        )
        self.contacts = np.zeros(_FIRST_CONTACTS, CONTACT)
        self.contact_count = 0
        self.failure: str | None = None

    @abstractmethod
    def poll(self) -> bool:
        """Take in any step that has not been logged yet. Gives False if the host has been reset or rebuilt."""

    def write_present(self) -> None:  # noqa: B027
        """Make sure that row `steps` holds the state now."""

    def close(self) -> None:  # noqa: B027
        """Stop watching the host."""

    def reserve(self, contacts: int) -> bool:
        """Make room for one more step. Gives False, and notes the failure, if too much is unread.

        Args:
            contacts: How many contacts the step has.
        """
        rows_are_full = self.steps + 2 > len(self.rows.poses)
        contacts_are_full = self.contact_count + contacts > len(self.contacts)
        if not (rows_are_full or contacts_are_full):
            return True
        if sum(array.nbytes for array in (*self.rows, self.contacts)) > MAX_UNREAD_BYTES:
            self.failure = f"the host took over {self.steps} steps with no call of update(), which is too many to keep"
            return False
        if rows_are_full:
            self.rows = StepRows(*(np.concatenate([array, array]) for array in self.rows))
        if contacts_are_full:
            grown = np.zeros(2 * (self.contact_count + contacts), CONTACT)
            grown[: self.contact_count] = self.contacts[: self.contact_count]
            self.contacts = grown
        return True

    def discard(self, steps: int, contacts: int) -> None:
        """Forget the oldest steps, which have been read.

        Args:
            steps: How many steps.
            contacts: How many contacts those had.
        """
        self.steps -= steps
        self.contact_count -= contacts
        for array in self.rows:
            array[: self.steps + 1] = array[steps : steps + self.steps + 1]
        if self.contact_count:
            self.contacts[: self.contact_count] = self.contacts[contacts : contacts + self.contact_count]
            self.contacts["substep"][: self.contact_count] -= steps


class PolledLog(StepLog):
    """Asks a host for its `snapshot` and `contacts`, and takes each poll for one step.

    Args:
        host: Whose steps they are.
    """

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._host = host
        self._layout = host.layout
        self._write_snapshot(host.snapshot())

    def poll(self) -> bool:
        """Log the step that the host has just taken. Gives False if it has another layout."""
        if self._host.layout is not self._layout:
            return False
        self.log_step()
        return True

    def log_step(self) -> None:
        """Log the step that the host has just taken."""
        contacts = _check_contacts(self._host.contacts(), len(self._layout.bodies))
        if self.reserve(len(contacts[0])):
            self.contact_count = _append_contacts(*contacts, self.steps, self.contacts, self.contact_count)
            self.steps += 1
            self._write_snapshot(self._host.snapshot())

    def _write_snapshot(self, snapshot: Snapshot) -> None:
        rows = self.rows
        rows.poses[self.steps] = _check_array("poses", snapshot.poses, rows.poses.shape[1:])
        rows.twists[self.steps] = _check_array("twists", snapshot.twists, rows.twists.shape[1:])
        if self._layout.joints or np.size(snapshot.joint_positions):
            shape = rows.efforts.shape[1:]
            rows.joints[self.steps, POSITION] = _check_array("joint_positions", snapshot.joint_positions, shape)
            rows.joints[self.steps, VELOCITY] = _check_array("joint_velocities", snapshot.joint_velocities, shape)
            rows.efforts[max(self.steps - 1, 0)] = _check_array("efforts", snapshot.efforts, shape)


def _check_array(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = np.ascontiguousarray(values, np.float64)
    if array.size == 0 and 0 in shape:
        return array.reshape(shape)
    if array.shape != shape:
        raise InputError(f"the host's {name} must have shape {shape}, not {array.shape}")
    if not np.isfinite(array.sum()):
        raise PolysenseError(f"the host's {name} are not finite: its simulation has diverged")
    return array


def _check_contacts(contacts: Contacts, bodies: int) -> tuple[Array, Array, Array, Array, Array]:
    """Kernels trust their indices, so a host's are checked here."""
    count = len(np.atleast_1d(contacts.pairs))
    pairs = _check_array("contact pairs", contacts.pairs, (count, 2)).astype(np.int64)
    if count and (pairs.min() < 0 or pairs.max() >= bodies):
        raise InputError(f"the host's contact pairs must be body indices from 0 to {bodies - 1}, not {pairs.tolist()}")
    return (
        pairs,
        _check_array("contact positions", contacts.positions, (count, 3)),
        _check_array("contact normals", contacts.normals, (count, 3)),
        _check_array("contact depths", contacts.depths, (count,)),
        _check_array("contact forces", contacts.forces, (count, 3)),
    )


@lean
def _append_contacts(
    pairs: Array, positions: Array, normals: Array, depths: Array, forces: Array, row: int, out: Array, count: int
) -> int:
    """Add the points that push to the first `count` records of `out`. Gives the new count."""
    for i in range(len(pairs)):
        first = pairs[i, 0]
        second = pairs[i, 1]
        normal_force = 0.0
        for k in range(3):
            normal_force += forces[i, k] * normals[i, k]
        if normal_force <= 0 or first == second:
            continue
        sign = 1.0 if first < second else -1.0
        contact = out[count]
        contact.substep = row
        contact.a = min(first, second)
        contact.b = max(first, second)
        contact.depth = depths[i]
        contact.force = normal_force
        for k in range(3):
            contact.position[k] = positions[i, k]
            contact.normal[k] = sign * normals[i, k]
            contact.friction[k] = sign * (forces[i, k] - normal_force * normals[i, k])
        count += 1
    return count
