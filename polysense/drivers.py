"""The drivers, where users look for them."""

from polysense.hardware_bridge.drivers import *  # noqa: F403
