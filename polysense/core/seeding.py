"""Randomness by hashing, so that neighbouring seeds share nothing and separate jobs agree."""

import hashlib

import numpy as np

SPLITS = {"train": 0.7, "validation": 0.15, "test": 0.15}


def derive(*parts: int | str) -> int:
    """A 63-bit seed that depends on every part, and on nothing else."""
    text = "\x1f".join(str(part) for part in parts)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little") >> 1


def generator(*parts: int | str) -> np.random.Generator:
    """A random generator of its own for whatever `parts` name."""
    return np.random.default_rng(derive(*parts))


def split_of(*parts: int | str) -> str:
    """The split that a thing belongs to, the same in every run."""
    shares = np.cumsum(list(SPLITS.values()))[:-1]
    return list(SPLITS)[int(np.searchsorted(shares, derive("split", *parts) / 2**63))]
