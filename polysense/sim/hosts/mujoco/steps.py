"""Every step that MuJoCo takes, read from its own arrays.

After `mj_step`, an `MjData` has the new `qpos` and `qvel`, but its poses, twists and contacts are still those that the
step began with. That is just what a row of the log holds. Only the state now has to be worked out, on a copy.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import mujoco
import numpy as np

from polysense.core.arrays import Array, inlined, lean, strip_names
from polysense.sim.hosts.interception import Interceptor
from polysense.sim.hosts.mujoco.model import Indices
from polysense.sim.hosts.steps import StepLog, StepRows
from polysense.sim.mujoco_contacts import append_contacts, view_contacts
from polysense.sim.state import POSITION, VELOCITY

if TYPE_CHECKING:
    from polysense.sim.hosts.mujoco.host import MuJoCoHost

_STEP_TOLERANCE = 0.01  # share of a time step by which the clock may differ from what is expected


class DataArrays(NamedTuple):
    """Views of an `MjData`, under MuJoCo's names.

    Attributes:
        xpos: (nbody, 3).
        xmat: (nbody, 9).
        cvel: (nbody, 6): angular velocity, then the linear velocity at the centre of mass of the body's tree.
        subtree_com: (nbody, 3).
        geom_xpos: (ngeom, 3).
        geom_xmat: (ngeom, 9).
        qpos: (nq,).
        qvel: (nv,).
        qfrc_actuator: (nv,).
    """

    xpos: Array
    xmat: Array
    cvel: Array
    subtree_com: Array
    geom_xpos: Array
    geom_xmat: Array
    qpos: Array
    qvel: Array
    qfrc_actuator: Array


def view_data(data: Any) -> DataArrays:
    """The arrays of an `MjData` that keep their place in memory.

    Args:
        data: The `MjData`.
    """
    return DataArrays(*(getattr(data, name) for name in DataArrays._fields))


class MuJoCoLog(StepLog):
    """Logs each `mj_step` and `mj_step2` of one `MjData`, however many steps a call takes.

    Args:
        host: Whose steps they are.
    """

    def __init__(self, host: "MuJoCoHost") -> None:
        super().__init__(host)
        self._host = host
        self._data = host.data
        self._options = host.model.opt
        self._timestep = host.timestep
        self._indices = host.indices
        self._source = strip_names((view_data(host.data), host.indices))
        self._is_pyramidal = host.model.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL
        self._contact_view = np.zeros(0)
        self._time = host.data.time
        self._was_reset = False
        self._unwatch = _INTERCEPTOR.watch(id(host.data), self)
        self.write_present()
        self.rows.efforts[0] = host.data.qfrc_actuator[host.indices.joint_velocities]

    def close(self) -> None:
        """Stop watching the data."""
        self._unwatch()

    def poll(self) -> bool:
        """Log a step that was taken by a function other than the module's. Gives False if the host has been reset."""
        if self._data.time != self._time:
            self.catch_up()
        if self._options.timestep != self._timestep:
            return False
        return not self._was_reset and self._host.find_data() is self._data

    def catch_up(self) -> None:
        """Account for a clock that has moved since the last step that was logged."""
        unseen = (self._data.time - self._time) / self._timestep
        if abs(unseen - 1) < _STEP_TOLERANCE:
            self.log_step()
        elif unseen < -_STEP_TOLERANCE:
            self._was_reset = True
        elif unseen > _STEP_TOLERANCE:
            self.failure = (
                f"MuJoCo's clock moved on by {unseen:.4g} steps that were not seen. Call `mujoco.mj_step` through the "
                "module, or update() after each single step; after setting a state, call reset()"
            )

    def before_step(self) -> None:
        """MuJoCo is about to take a step."""
        if self._data.time != self._time:
            self.catch_up()

    def log_step(self) -> None:
        """Log the step that MuJoCo has just taken."""
        data = self._data
        time = data.time
        self._was_reset |= time < self._time  # as MuJoCo does by itself when it diverges
        self._time = time
        found = data.ncon
        if self._was_reset or self.failure or not self.reserve(found):
            return
        _write_step(self._source, tuple(self.rows), self.steps)
        if found:
            if found > len(self._contact_view):
                self._contact_view = view_contacts(data)
            self.contact_count = append_contacts(
                self._contact_view,
                found,
                data.efc_force,
                self._is_pyramidal,
                self._indices.geom_bodies,
                self.steps,
                self.contacts,
                self.contact_count,
            )
        self.steps += 1

    def write_present(self) -> None:
        """Work out the state now, on the host's copy of the data."""
        self._host.write_present(self.rows, self.steps)


def _step_many(step: Callable[..., None], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """`mj_step(m, d, nstep)` is a loop of single steps, so this loop leaves the very same state."""
    data = args[1] if len(args) > 1 else kwargs.get("d")
    logs = _INTERCEPTOR.watchers(id(data))
    if not logs:
        step(*args, **kwargs)
        return
    model = args[0] if args else kwargs["m"]
    for log in logs:
        log.before_step()
    for _ in range(args[2] if len(args) > 2 else kwargs.get("nstep", 1)):
        step(model, data)
        for log in logs:
            log.log_step()


_INTERCEPTOR = Interceptor(mujoco, {"mj_step": _step_many, "mj_step2": _step_many})


@inlined
def _write_pose(position: Array, rotation: Array, out: Array) -> None:
    for i in range(3):
        for j in range(3):
            out[i, j] = rotation[3 * i + j]
        out[i, 3] = position[i]


@lean
def _write_bodies(data: DataArrays, indices: Indices, rows: StepRows, row: int) -> None:
    own_bodies = len(data.xpos)
    for body in range(own_bodies):
        _write_pose(data.xpos[body], data.xmat[body], rows.poses[row, body])
        root = indices.tree_roots[body]
        for k in range(3):
            i = (k + 1) % 3
            j = (k + 2) % 3
            lever_i = data.xpos[body, i] - data.subtree_com[root, i]
            lever_j = data.xpos[body, j] - data.subtree_com[root, j]
            turning = data.cvel[body, i] * lever_j - data.cvel[body, j] * lever_i
            rows.twists[row, body, k] = data.cvel[body, 3 + k] + turning
            rows.twists[row, body, 3 + k] = data.cvel[body, k]
    for lone, geom in enumerate(indices.lone_geoms):
        _write_pose(data.geom_xpos[geom], data.geom_xmat[geom], rows.poses[row, own_bodies + lone])


@lean
def _write_joints(data: DataArrays, indices: Indices, rows: StepRows, row: int) -> None:
    for joint in range(len(indices.joint_positions)):
        rows.joints[row, POSITION, joint] = data.qpos[indices.joint_positions[joint]]
        rows.joints[row, VELOCITY, joint] = data.qvel[indices.joint_velocities[joint]]


@lean
def write_state(source: tuple[Any, ...], row_fields: tuple[Array, ...], row: int) -> None:
    """Write the poses, twists and joint states of an `MjData` whose kinematics are up to date.

    Args:
        source: The fields of its `DataArrays`, and those of the `Indices`.
        row_fields: The fields of the `StepRows` to write to.
        row: Which row of those.
    """
    data = DataArrays(*source[0])
    indices = Indices(*source[1])
    rows = StepRows(*row_fields)
    _write_bodies(data, indices, rows, row)
    _write_joints(data, indices, rows, row)


@lean
def _write_step(source: tuple[Any, ...], row_fields: tuple[Array, ...], row: int) -> None:
    """As `write_state`, of data that has just been stepped, and so has the next row's joint states."""
    data = DataArrays(*source[0])
    indices = Indices(*source[1])
    rows = StepRows(*row_fields)
    _write_bodies(data, indices, rows, row)
    _write_joints(data, indices, rows, row + 1)
    for joint, address in enumerate(indices.joint_velocities):
        rows.efforts[row, joint] = data.qfrc_actuator[address]
