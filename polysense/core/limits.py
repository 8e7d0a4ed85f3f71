"""The most that polysense takes. Each is checked before the work that it would make long."""

from typing import NamedTuple

from polysense.core.errors import InputError


class Limit(NamedTuple):
    most: float
    unit: str
    advice: str

    def check(self, what: object, amount: float, error: type[Exception] = InputError) -> None:
        if amount > self.most:
            raise error(f"{what} has {amount:,.0f} {self.unit}, and the limit is {self.most:,.0f}; {self.advice}")


MESH_FILE = Limit(1e9, "bytes", "simplify it, or save it in a binary format")
TRIANGLES = Limit(5e6, "triangles", "simplify it: touch and sound gain nothing past 60,000")
TEXTURE = Limit(80e6, "pixels", "shrink it: it is drawn at 1,024 pixels a side")
LINKS = Limit(500, "links", "merge those that are fixed to each other")
BULLET_LINKS = Limit(128, "links", "that is PyBullet's own, so merge those that are fixed, or use MuJoCo")
CELLS = Limit(2**20, "cells", "use fewer")
OBSERVATION = Limit(2**28, "bytes in one observation", "lower its size or its rate")
SECONDS = Limit(1e7, "seconds", "a duration is in seconds")
STORED_STEPS = Limit(2e6, "steps", "store it as several episodes")
EPISODES = Limit(1e7, "episodes", "make several datasets with other seeds, and open them together")
TEXT_FILE = Limit(2.5e8, "bytes of text", "cut it into trials, or save it as NPZ or HDF5")
PICTURE = Limit(80e6, "pixels", "shrink it")
ARRAYS = Limit(4e9, "bytes once unpacked", "cut it into parts")
IMPORT = Limit(8e9, "bytes once unpacked", "import some at a time, into the same folder")
