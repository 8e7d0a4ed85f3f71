"""Learning to act: wrappers, an identification task, training and evaluation."""

from polysense.learning.evaluation import RandomAgent, evaluate
from polysense.learning.identify import Identify
from polysense.learning.training import train
from polysense.learning.wrappers import History, LogMel, Scaled, SmallImages

__all__ = ["History", "Identify", "LogMel", "RandomAgent", "Scaled", "SmallImages", "evaluate", "train"]
