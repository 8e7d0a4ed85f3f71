"""A MuJoCo simulation as a host."""

from collections.abc import Callable, Mapping
from typing import Any

import mujoco
import numpy as np

from polysense.assets.materials import Material
from polysense.core.arrays import strip_names
from polysense.sim.hosts.engine_host import Description, EngineHost
from polysense.sim.hosts.mujoco.model import describe_model, fingerprint_model
from polysense.sim.hosts.mujoco.steps import MuJoCoLog, view_data, write_state
from polysense.sim.hosts.steps import StepRows
from polysense.sim.mujoco_contacts import check_contact_layout

_CONFIGURATION = ("qpos", "qvel", "mocap_pos", "mocap_quat")  # all that poses and twists follow from


class MuJoCoHost(EngineHost):
    """An `MjModel` and its `MjData`, neither of which is ever written to.

    Args:
        find_data: Gives the `MjData` that is stepped now, which an environment may replace at a reset.
        materials: As `attach` takes them.

    Attributes:
        model: The `MjModel`, as of the last `refresh`.
        data: The `MjData`, likewise.
        indices: Where the layout's bodies and joints are in MuJoCo's arrays.
    """

    engine = "mujoco"

    def __init__(self, find_data: Callable[[], Any], materials: Mapping[str, str | Material] | None) -> None:
        check_contact_layout()
        self.find_data = find_data
        self.data = find_data()
        super().__init__(self._read_model(), materials)

    def _read_model(self) -> Description:
        self.model = self.data.model
        self._fingerprint = fingerprint_model(self.model)
        description, self.indices = describe_model(self.model)
        return description

    def refresh(self) -> None:
        """Follow a model that has been replaced or edited."""
        self.data = self.find_data()
        if self.data.model is not self.model or fingerprint_model(self.model) != self._fingerprint:
            self.rebuild(self._read_model())
        self._copy = mujoco.MjData(self.model)
        self._source = strip_names((view_data(self._copy), self.indices))
        self._copied = [(getattr(self.data, name), getattr(self._copy, name)) for name in _CONFIGURATION]

    def open_log(self) -> MuJoCoLog:
        """Begin to watch the data's steps."""
        return MuJoCoLog(self)

    def write_present(self, rows: StepRows, row: int) -> None:
        """Write the poses, twists and joint states that follow from the data's `qpos` and `qvel`.

        Args:
            rows: Where to write.
            row: Which row of those.
        """
        for original, copy in self._copied:
            np.copyto(copy, original)
        mujoco.mj_kinematics(self.model, self._copy)
        mujoco.mj_comPos(self.model, self._copy)
        mujoco.mj_comVel(self.model, self._copy)
        write_state(self._source, tuple(rows), row)
