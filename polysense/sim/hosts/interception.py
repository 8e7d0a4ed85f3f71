"""Seeing every physics step of a host that takes many in one call.

Neither MuJoCo nor PyBullet calls back once a step's contact forces are known. So while any simulation is watched, the
engine's step function is wrapped in its module. Calls for other simulations pass straight through, and the function
is put back when the last watcher goes.
"""

import threading
import weakref
from collections.abc import Callable, Hashable, Mapping
from types import ModuleType
from typing import Any

import wrapt

# Takes the original function, its positional arguments and its keyword arguments.
Replacement = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


class Interceptor:
    """Wraps some of a module's functions for as long as anything watches.

    Args:
        module: The engine's module.
        replacements: By a function's name, what to call instead of it.
    """

    def __init__(self, module: ModuleType, replacements: Mapping[str, Replacement]) -> None:
        self._module = module
        self._replacements = replacements
        self._wrappers: dict[str, Any] = {}
        self._watchers: dict[Hashable, tuple[weakref.ref[Any], ...]] = {}
        self._lock = threading.RLock()

    def watchers(self, simulation: Hashable) -> list[Any]:
        """Whatever watches a simulation.

        Args:
            simulation: The key that it was given in `watch`.
        """
        return [watcher for reference in self._watchers.get(simulation, ()) if (watcher := reference()) is not None]

    def all_watchers(self) -> list[Any]:
        """Whatever watches any simulation."""
        return [watcher for simulation in list(self._watchers) for watcher in self.watchers(simulation)]

    def watch(self, simulation: Hashable, watcher: object) -> Callable[[], object]:
        """Add a watcher, which is held weakly.

        Args:
            simulation: A key for the simulation, which the replacements can find from their arguments.
            watcher: What the replacements tell of each step.

        Returns:
            A function that removes the watcher, as its being garbage collected also does.
        """
        reference = weakref.ref(watcher)
        with self._lock:
            self._watchers[simulation] = (*self._watchers.get(simulation, ()), reference)
            for name in self._replacements.keys() - self._wrappers.keys():
                self._wrap(name)
        return weakref.finalize(watcher, self._unwatch, simulation, reference)

    def _wrap(self, name: str) -> None:
        replacement = self._replacements[name]
        # wrapt's wrapper still counts as a built-in function. PyBullet's `BulletClient` adds its id only to those.
        wrapper = wrapt.FunctionWrapper(
            getattr(self._module, name), lambda original, _, args, kwargs: replacement(original, args, kwargs)
        )
        self._wrappers[name] = wrapper
        setattr(self._module, name, wrapper)

    def _unwatch(self, simulation: Hashable, reference: weakref.ref[Any]) -> None:
        with self._lock:
            others = tuple(each for each in self._watchers.get(simulation, ()) if each is not reference)
            self._watchers[simulation] = others
            if not others:
                del self._watchers[simulation]
            if self._watchers:
                return
            for name, wrapper in list(self._wrappers.items()):
                if getattr(self._module, name) is wrapper:  # or else someone has wrapped ours, and it has to stay
                    setattr(self._module, name, wrapper.__wrapped__)
                    del self._wrappers[name]
