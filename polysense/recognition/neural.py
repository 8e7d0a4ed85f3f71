"""What the neural classifiers share: named weights, the `torch.nn.Module` that they belong to, and the optimiser.

A fitted classifier holds its module's state dict as NumPy arrays. So it can be saved, copied and pickled without torch,
and one made of linear layers predicts without torch too.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
from typing_extensions import override

from polysense.core.arrays import Array
from polysense.core.errors import InputError, PolysenseError
from polysense.core.extras import require_module

if TYPE_CHECKING:
    from torch import Tensor, nn

Weights = dict[str, Array]  # a state dict
ArrayOrTensor = Any
Dropout = Callable[[ArrayOrTensor], ArrayOrTensor]
Watcher = Callable[[Any, float], None]  # takes a model in training, and its mean loss

PROGRESS_REPORTS = 20  # in one training
WARM_UP_FRACTION = 0.05  # of the steps, assumed


def relu(values: ArrayOrTensor) -> ArrayOrTensor:
    """Rectify, in NumPy or torch.

    Args:
        values: Any shape.
    """
    return values.clip(0)


def skip_dropout(activations: ArrayOrTensor) -> ArrayOrTensor:
    """Stand in for dropout at inference.

    Args:
        activations: Any shape. They are returned as they are.
    """
    return activations


def initialise_linear(rng: np.random.Generator, name: str, inputs: int, outputs: int) -> Weights:
    """Draw a linear layer's first weights from LeCun's normal distribution. Its biases are zero.

    Args:
        rng: The source of randomness.
        name: The layer's name in its module.
        inputs: The number of input features.
        outputs: The number of output features.

    Returns:
        The layer's entries in a state dict.
    """
    weight = rng.normal(0, np.sqrt(1 / inputs), (inputs, outputs)).astype(np.float32).T
    return {f"{name}.weight": weight, f"{name}.bias": np.zeros(outputs, np.float32)}


class NeuralClassifier(ABC):
    """A classifier whose network can be taken out as a `torch.nn.Module`, fine-tuned, and put back.

    Example:
        >>> module = model.to_module()
        >>> scores = module(**model.prepare_inputs(data))  # train it as you would any module
        >>> model.load_module(module)

    Attributes:
        classes_: (classes,) sorted labels, in the order of the module's outputs.
        weights_: The module's state dict, as NumPy arrays.
    """

    classes_: Array
    weights_: Weights

    @abstractmethod
    def _weight_shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        """The name and shape of each entry of `weights_`, in the order in which model format 1 lists them."""

    @abstractmethod
    def _build_module(self) -> "nn.Module":
        """The network, with any weights."""

    @abstractmethod
    def _compute_inputs(self, data: Any) -> dict[str, Array]:
        """Check what `predict` is given, and turn it into the arguments of the module's `forward`."""

    def to_module(self) -> "nn.Module":
        """Copy the network into a new torch module, on the CPU.

        Returns:
            A module that takes `prepare_inputs` as keyword arguments. Each classifier says what it returns.
        """
        self._check_fitted()
        torch = require_module("torch")
        with torch.device("meta"):  # which spares the time and the global random numbers that initialising takes
            module = self._build_module()
        state = {name: torch.from_numpy(np.array(values, order="C")) for name, values in self.weights_.items()}
        module.load_state_dict(state, assign=True)
        return module

    def prepare_inputs(self, data: Any) -> "dict[str, Tensor]":
        """Preprocess data for the module, as `predict` does.

        Args:
            data: What `predict` takes.

        Returns:
            The keyword arguments of the module's `forward`.
        """
        self._check_fitted()
        torch = require_module("torch")
        return {name: torch.from_numpy(values) for name, values in self._compute_inputs(data).items()}

    def load_module(self, module: "nn.Module") -> Self:
        """Copy a module's weights into this classifier, which then predicts with them and saves them.

        Args:
            module: One from `to_module`, on any device.

        Returns:
            This classifier.

        Raises:
            InputError: If the module's layers differ from this classifier's.
        """
        self._check_fitted()
        state = module.state_dict()
        if {name: tuple(tensor.shape) for name, tensor in state.items()} != dict(self._weight_shapes()):
            raise InputError(f"this module's layers are not those of this {type(self).__name__}; use its to_module()")
        # A column-major matrix is the layout in which NumPy multiplies by its transpose fastest.
        self.weights_ = {
            name: np.array(tensor.float().cpu().numpy(), order="F" if tensor.ndim == 2 else "C")
            for name, tensor in state.items()
        }
        return self

    def migrate_weights(self, listed: Sequence[Array]) -> None:
        """Set `weights_` from model format 1.

        Args:
            listed: The weights in order. Matrices are (inputs, outputs), and their biases (1, outputs).

        Raises:
            ValueError: If they are not this classifier's.
        """
        self.weights_ = {}
        for (name, shape), values in zip(self._weight_shapes(), listed, strict=True):
            self.weights_[name] = (values.T if values.ndim == 2 else values).reshape(shape)

    def _check_fitted(self) -> None:
        if not hasattr(self, "weights_"):
            raise PolysenseError(f"call fit() before using this {type(self).__name__}")

    def _optimise(
        self,
        compute_loss: "Callable[[nn.Module], Tensor]",
        steps: int,
        learning_rate: float,
        weight_decay: float,
        watch: Watcher | None = None,
        device: str = "cpu",
    ) -> None:
        """Train `weights_` with AdamW. The learning rate warms up briefly, and then falls linearly to zero.

        Args:
            compute_loss: From the module to its loss on a batch, which it draws itself.
            steps: The number of batches.
            learning_rate: About its peak.
            weight_decay: AdamW's.
            watch: Is given the model so far, and the mean loss, after each of `PROGRESS_REPORTS` equal parts.
            device: Where torch computes.
        """
        torch = require_module("torch")
        module = self.to_module().to(device)
        optimiser = torch.optim.AdamW(module.parameters(), weight_decay=weight_decay, fused=True)
        losses = []
        for step in range(steps):
            warm_up = (step + 1) / (WARM_UP_FRACTION * steps + 1)
            optimiser.param_groups[0]["lr"] = learning_rate * min(warm_up, 1 - step / steps)
            optimiser.zero_grad()
            loss = compute_loss(module)
            loss.backward()
            optimiser.step()
            if watch:
                losses.append(loss.item())
                if (step + 1) * PROGRESS_REPORTS // steps > step * PROGRESS_REPORTS // steps:
                    watch(self.load_module(module), float(np.mean(losses)))
                    losses.clear()
        self.load_module(module)


class Layers(Protocol):
    """Linear layers by name: a torch `ModuleDict`, or `NumpyLayers`."""

    def __getitem__(self, name: str, /) -> Any: ...


class NumpyLinear(NamedTuple):
    """`torch.nn.Linear`, in NumPy.

    Attributes:
        weight: (outputs, inputs).
        bias: (outputs,).
    """

    weight: Array
    bias: Array

    def __call__(self, values: Array) -> Array:
        """The layer's outputs, (..., outputs).

        Args:
            values: (..., inputs).
        """
        return values @ self.weight.T + self.bias


class NumpyLayers:
    """The linear layers of a state dict, by name.

    Args:
        weights: A `weight` and a `bias` for each layer.
    """

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = weights

    def __getitem__(self, name: str) -> NumpyLinear:
        return NumpyLinear(self._weights[name + ".weight"], self._weights[name + ".bias"])


class DenseClassifier(NeuralClassifier):
    """A neural classifier made of linear layers. Its forward pass is written once, for both NumPy and torch.

    Training needs the `learn` extra. A trained one needs only NumPy.
    """

    @abstractmethod
    def _layer_sizes(self) -> Iterator[tuple[str, int, int]]:
        """The name of each layer, with its numbers of inputs and outputs."""

    @abstractmethod
    def _forward(self, layers: Layers, xp: ModuleType, *inputs: Any, **named_inputs: Any) -> ArrayOrTensor:
        """The forward pass. `xp` is the array library, `numpy` or `torch`, to which the layers and inputs belong."""

    def _initialise(self, rng: np.random.Generator) -> None:
        self.weights_ = {}
        for name, inputs, outputs in self._layer_sizes():
            self.weights_ |= initialise_linear(rng, name, inputs, outputs)

    @override
    def _weight_shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        for name, inputs, outputs in self._layer_sizes():
            yield f"{name}.weight", (outputs, inputs)
            yield f"{name}.bias", (outputs,)

    @override
    def _build_module(self) -> "nn.Module":
        from polysense.recognition.dense_network import DenseNetwork  # which imports torch

        return DenseNetwork(self._layer_sizes(), self._forward)
