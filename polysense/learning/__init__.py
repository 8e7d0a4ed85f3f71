"""Reinforcement learning: observation wrappers, an identification task, training and evaluation.

Each name loads when it is first used: `__init__.pyi` lists them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
