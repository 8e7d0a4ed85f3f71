"""Datasets: a manifest, an index, and an HDF5 file for each episode. `docs/datasets.md` has the format."""

from polysense.datasets.dataset import Dataset, open_dataset
from polysense.datasets.episode import Episode
from polysense.datasets.recording import Recording

__all__ = ["Dataset", "Episode", "Recording", "open_dataset"]
