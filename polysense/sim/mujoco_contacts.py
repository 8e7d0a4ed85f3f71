"""MuJoCo's contacts as one record array, which a kernel reads for less than Python takes to list them.

This is the one place that knows how MuJoCo lays them out in memory. That is not part of its API, so the versions that
can be installed are capped, and `check_contact_layout` tries the assumptions before they are relied on.
"""

from functools import cache
from typing import Any

import mujoco
import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import PolysenseError

_FIELDS = {
    "dist": "f8",
    "pos": "3f8",
    "frame": "(3,3)f8",
    "friction": "5f8",
    "mu": "f8",
    "dim": "i4",
    "geom": "2i4",
    "efc_address": "i4",
}
# A box and a ball, each sunk into the floor, so that their contacts differ in number, place and friction.
TRIAL_MODEL = """
<mujoco>
  <option cone="elliptic"><flag island="disable"/></option>
  <worldbody>
    <geom type="plane" size="1 1 1" friction="0.1"/>
    <body pos="0 0 0.09"><freejoint/><geom type="box" size="0.1 0.1 0.1" friction="0.4"/></body>
    <body pos="0.5 0 0.08"><freejoint/><geom type="sphere" size="0.1" friction="0.7"/></body>
  </worldbody>
</mujoco>
"""


def view_contacts(data: Any) -> Array:
    """The contacts of an `MjData`, in MuJoCo's own memory.

    They stay at the start of its arena, so the view holds for as long as the data has no more contacts than now.

    Args:
        data: An `MjData` with at least one contact.

    Returns:
        (contacts,) records with the fields of `mjContact` that polysense uses.
    """
    fields = [getattr(data.contact, name) for name in _FIELDS]
    first = fields[0]
    offsets = tuple(field.ctypes.data - first.ctypes.data for field in fields)
    record = _make_record_type(offsets, first.strides[0])
    words = np.lib.stride_tricks.as_strided(first, (len(first) * record.itemsize // 8,), (8,))
    return words.view(record)


@cache  # numba is slow to recognise a type that is equal to one that it knows, but not the same
def _make_record_type(offsets: tuple[int, ...], size: int) -> np.dtype:
    return np.dtype({"names": list(_FIELDS), "formats": list(_FIELDS.values()), "offsets": offsets, "itemsize": size})


def unsupported_layout(what: str) -> PolysenseError:
    """The error for a MuJoCo whose memory is not laid out as polysense assumes.

    Args:
        what: The assumption that failed.
    """
    return PolysenseError(
        f"polysense cannot work with MuJoCo {mujoco.__version__}, in which {what}; "
        "install a version that `pip check` accepts"
    )


@cache
def check_contact_layout() -> None:
    """Try, on a small model, that `view_contacts` shows what MuJoCo's own accessors do, and goes on showing it.

    Raises:
        PolysenseError: It does not.
    """
    model = mujoco.MjModel.from_xml_string(TRIAL_MODEL)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    try:
        records = view_contacts(data)
    except (AttributeError, ValueError):
        raise unsupported_layout("contacts are not an array of structs with the known fields") from None
    data.qpos[2] += 1.0  # lifts the box, so the ball's contact takes the first place
    mujoco.mj_forward(model, data)
    for name in _FIELDS:
        own = getattr(data.contact, name)
        if not np.array_equal(records[name][: data.ncon].ravel(), own.ravel()):
            raise unsupported_layout(f"a contact's {name} has another type, or moves between steps")
