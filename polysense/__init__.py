"""polysense: tactile, visual, acoustic and olfactory sensors for simulated and real robots.

Importing it registers the environments with Gymnasium. Everything else loads when it is first used:
`__init__.pyi` lists the public names.
"""

from typing import Any

import lazy_loader
from wrapt import when_imported

__version__ = "0.5.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


@when_imported("gymnasium")  # which takes longer to import than `polysense --help` does to run
def _register_environments(_: Any) -> None:
    from polysense.envs.registration import register_built_in

    register_built_in()
