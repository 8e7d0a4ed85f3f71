"""The torch module of a `DenseClassifier`. Importing this needs the `learn` extra."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn


class DenseNetwork(nn.ModuleDict):
    """`torch.nn.Linear` layers by name, joined by the forward pass that their classifier also runs in NumPy.

    Args:
        sizes: The name of each layer, with its numbers of inputs and outputs.
        architecture: The forward pass, from (layers, array library, inputs) to scores.
    """

    def __init__(self, sizes: Iterable[tuple[str, int, int]], architecture: Callable[..., Tensor]) -> None:
        super().__init__({name: nn.Linear(inputs, outputs) for name, inputs, outputs in sizes})
        self._architecture = architecture

    def forward(self, *inputs: Any, **named_inputs: Any) -> Tensor:
        """Score a batch from the classifier's `prepare_inputs`. The classifier says what the scores are."""
        return self._architecture(self, torch, *inputs, **named_inputs)
