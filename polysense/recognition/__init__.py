"""What learns from arrays. Nothing here knows of the simulator, and torch loads only when something trains."""

from polysense.recognition.backbones import backbone
from polysense.recognition.monitor import Monitor, Status
from polysense.recognition.naive_bayes import StateBayes
from polysense.recognition.one_against_all import CONFUSION, IGNORANCE, OneAgainstAll, verdicts
from polysense.recognition.pad_network import PadNetwork
from polysense.recognition.senses import Sense
from polysense.recognition.storage import load_model, save_model

__all__ = [
    "CONFUSION",
    "IGNORANCE",
    "Monitor",
    "OneAgainstAll",
    "PadNetwork",
    "Sense",
    "StateBayes",
    "Status",
    "backbone",
    "load_model",
    "save_model",
    "verdicts",
]
