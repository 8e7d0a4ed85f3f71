"""Limits on the size of inputs. Each is checked before the work that an oversized input would make long."""

from typing import NamedTuple

from polysense.core.errors import InputError


class Limit(NamedTuple):
    """An upper bound on one kind of input.

    Attributes:
        maximum: The largest amount that is accepted.
        unit: What is counted, in the plural.
        advice: What a user can do about an input that is too large.
    """

    maximum: float
    unit: str
    advice: str

    def check(self, what: object, amount: float, error: type[Exception] = InputError) -> None:
        """Refuse an input that is over the limit.

        Args:
            what: The input's name or path, for the message.
            amount: Its size, in `unit`.
            error: The exception to raise.
        """
        if amount > self.maximum:
            raise error(f"{what} has {amount:,.0f} {self.unit}, and the limit is {self.maximum:,.0f}; {self.advice}")


MESH_FILE = Limit(1e9, "bytes", "simplify it, or save it in a binary format")
TRIANGLES = Limit(5e6, "triangles", "simplify it: touch and sound gain nothing past 60,000")
TEXTURE = Limit(80e6, "pixels", "shrink it: it is drawn at 1,024 pixels a side")
LINKS = Limit(500, "links", "merge those that are fixed to each other")
BULLET_LINKS = Limit(128, "links", "that is PyBullet's own, so merge those that are fixed, or use MuJoCo")
CELLS = Limit(2**20, "taxels", "use fewer")
OBSERVATION = Limit(2**28, "bytes in one observation", "lower its size or its rate")
SECONDS = Limit(1e7, "seconds", "a duration is in seconds")
STORED_STEPS = Limit(2e6, "steps", "store it as several episodes")
EPISODES = Limit(1e7, "episodes", "make several datasets with other seeds, and open them together")
TEXT_FILE = Limit(2.5e8, "bytes of text", "cut it into trials, or save it as NPZ or HDF5")
PICTURE = Limit(80e6, "pixels", "shrink it")
ARRAYS = Limit(4e9, "bytes once unpacked", "cut it into parts")
IMPORT = Limit(8e9, "bytes once unpacked", "import some at a time, into the same folder")
