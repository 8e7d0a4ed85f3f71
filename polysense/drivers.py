"""The drivers, where users look for them."""

from polysense.hardware_bridge.drivers import *  # noqa: F403
from polysense.hardware_bridge.drivers import __all__ as __all__
