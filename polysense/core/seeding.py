"""Seeds derived by hashing, so that neighbouring seeds are uncorrelated and separate jobs agree."""

import hashlib

import numpy as np

SPLITS = {"train": 0.7, "validation": 0.15, "test": 0.15}  # the expected share of each


def derive(*parts: int | str) -> int:
    """Derive a 63-bit seed that depends on every part, and on nothing else.

    Args:
        *parts: What the seed is for, such as an episode's seed and a stream's name.
    """
    text = "\x1f".join(str(part) for part in parts)
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


def generator(*parts: int | str) -> np.random.Generator:
    """Make an independent random generator.

    Args:
        *parts: What it is for, as for `derive`. The same parts give the same draws.
    """
    return np.random.default_rng(derive(*parts))


def split_of(*parts: int | str) -> str:
    """Assign something to a split, the same one in every run.

    Args:
        *parts: What identifies it, such as an object's name.

    Returns:
        A key of `SPLITS`.
    """
    boundaries = np.cumsum(list(SPLITS.values()))[:-1]
    uniform = derive("split", *parts) / 2**63
    return list(SPLITS)[int(np.searchsorted(boundaries, uniform))]
