"""Labels, weights and gradient descent as plain arrays, so that trained models hold nothing but NumPy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.core.errors import InputError
from polysense.core.extras import require_module

CYCLES = 20


def class_numbers(classes: Array, labels: Sequence[Any] | Array, samples: int) -> Array:
    """Each label's place among the sorted classes."""
    if np.shape(labels) != (samples,) or not np.isin(labels, classes).all():
        raise InputError(f"give each of the {samples} samples one label, from: {classes.tolist()}")
    return np.searchsorted(classes, labels)


def layer(rng: np.random.Generator, *shape: int) -> list[Array]:
    """Weights of shape (..., inputs, outputs), and their biases."""
    weights = rng.normal(0, np.sqrt(1 / shape[-2]), shape).astype(np.float32)
    return [weights, np.zeros((*shape[:-2], 1, shape[-1]), np.float32)]


def watcher(model: Any, watch: Callable[[Any, float], None]) -> Callable[[list[Array], float], None]:
    """For `descend`: shows `watch` the model as it would be if training stopped there."""

    def shown(weights: list[Array], cost: float) -> None:
        model.weights_ = weights
        watch(model, cost)

    return shown


def descend(
    start: Sequence[Array],
    loss: Callable[[list[Any]], Any],
    steps: int,
    rate: float,
    decay: float = 0.0,
    watch: Callable[[list[Array], float], None] | None = None,
    device: str = "cpu",
) -> list[Array]:
    """Weights after AdamW, at a rate that climbs briefly and then falls to nothing. `loss` draws its own batch.
    `watch` is given the weights and the mean loss after each of `CYCLES` equal parts of the training."""
    torch = require_module("torch")
    weights = [torch.tensor(each, requires_grad=True, device=device) for each in start]
    optimiser = torch.optim.AdamW(weights, weight_decay=decay, fused=True)
    costs = []
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / (0.05 * steps + 1), 1 - step / steps)
        optimiser.zero_grad()
        (cost := loss(weights)).backward()
        optimiser.step()
        if watch:
            costs.append(cost.item())
            if (step + 1) * CYCLES // steps > step * CYCLES // steps:
                watch([each.detach().cpu().numpy() for each in weights], float(np.mean(costs)))
                costs.clear()
    return [each.detach().cpu().numpy() for each in weights]
