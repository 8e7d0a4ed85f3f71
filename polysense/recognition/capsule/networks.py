"""The torch modules of `ResNet` and `CapsuleNetwork`. Importing this needs the `learn` extra."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from polysense.recognition.neural import ArrayOrTensor


class ResidualStage(nn.Module):
    """A strided convolution that halves the image, and then one residual block.

    Args:
        inputs: Input channels.
        channels: Output channels.
        kernel_size: Pixels along the side of the strided convolution's kernel.
    """

    def __init__(self, inputs: int, channels: int, kernel_size: int) -> None:
        super().__init__()
        self.conv_0 = nn.Conv2d(inputs, channels, kernel_size, stride=2, padding=kernel_size // 2, bias=False)
        self.norm_0 = nn.GroupNorm(1, channels)
        self.conv_1 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.norm_1 = nn.GroupNorm(1, channels)
        self.conv_2 = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
        self.norm_2 = nn.GroupNorm(1, channels)

    def forward(self, maps: Tensor) -> Tensor:
        """Compute the next stage's feature maps.

        Args:
            maps: (batch, inputs, side, side).

        Returns:
            (batch, channels, side / 2, side / 2), rounded up.
        """
        maps = self.norm_0(self.conv_0(maps)).relu_()
        residual = self.norm_1(self.conv_1(maps)).relu_()
        residual = self.norm_2(self.conv_2(residual))
        return (maps + residual).relu_()


class ResNetModule(nn.Module):
    """Residual stages, global average pooling and a linear head.

    Args:
        stages: The arguments of each `ResidualStage`.
        features: Channels of the last stage.
        classes: The number of outputs.
    """

    def __init__(self, stages: Sequence[tuple[int, int, int]], features: int, classes: int) -> None:
        super().__init__()
        self.stages = nn.Sequential(*(ResidualStage(*sizes) for sizes in stages))
        self.head = nn.Linear(features, classes)

    def forward(self, images: Tensor) -> Tensor:
        """Score images.

        Args:
            images: (batch, 1, side, side), normalised.

        Returns:
            (batch, classes) logits.
        """
        return self.head(self.stages(images).mean((2, 3)))


def squash(vectors: ArrayOrTensor) -> ArrayOrTensor:
    """Apply the capsules' nonlinearity, in NumPy or torch.

    Args:
        vectors: (..., dimensions), each of some length s.

    Returns:
        Vectors in the same directions, of length s² / (1 + s²).
    """
    squared_length = (vectors * vectors).sum(-1)[..., None]
    return vectors * (squared_length + 1e-12) ** 0.5 / (1 + squared_length)


def route(predictions: Tensor, iterations: int) -> Tensor:
    """Combine the primary capsules' predictions by dynamic routing (the capsule paper's Eq. 11).

    Args:
        predictions: (batch, classes, primary capsules, dimensions).
        iterations: Of routing by agreement. As usual, gradients pass through only the last.

    Returns:
        (batch, classes, dimensions) class capsules.
    """
    detached = predictions.detach()
    agreement = detached.new_zeros(detached.shape[:3])
    for _ in range(iterations - 1):
        coupling = agreement.softmax(1)[:, :, None]
        capsules = squash(coupling @ detached)
        agreement = agreement + (capsules @ detached.transpose(2, 3))[:, :, 0]
    coupling = agreement.softmax(1)[:, :, None]
    return squash(coupling @ predictions)[:, :, 0]


class ClassCapsules(nn.Module):
    """A capsule for each class, which every primary capsule u predicts as W u (the capsule paper's Eq. 10).

    Args:
        shape: Of W: (primary capsules, their dimensions, classes x `dimensions`).
        dimensions: Of a class capsule.
        iterations: Of routing.
    """

    def __init__(self, shape: tuple[int, ...], dimensions: int, iterations: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(shape))
        self.dimensions = dimensions
        self.iterations = iterations

    def forward(self, primary: Tensor) -> Tensor:
        """Predict the class capsules, and route the predictions.

        Args:
            primary: (primary capsules, batch, their dimensions).

        Returns:
            (batch, classes, dimensions).
        """
        capsules, batch, _ = primary.shape
        predictions = (primary @ self.weight).reshape(capsules, batch, -1, self.dimensions)
        return route(predictions.permute(1, 2, 0, 3).contiguous(), self.iterations)


class CapsuleModule(nn.Module):
    """A convolution, convolutional primary capsules, and class capsules.

    Args:
        channels: Of the first convolution.
        primary_channels: Of the second: the types of primary capsule times their dimensions.
        kernel_size: Pixels along the side of both convolutions' kernels.
        head: The class capsules.
    """

    def __init__(self, channels: int, primary_channels: int, kernel_size: int, head: ClassCapsules) -> None:
        super().__init__()
        self.conv = nn.Conv2d(1, channels, kernel_size)
        self.primary = nn.Conv2d(channels, primary_channels, kernel_size, stride=2)
        self.head = head

    def forward(self, images: Tensor) -> Tensor:
        """Score images.

        Args:
            images: (batch, 1, side, side), normalised.

        Returns:
            (batch, classes) lengths of the class capsules, from 0 to 1.
        """
        maps = self.primary(self.conv(images).relu_())
        capsules, dimensions, _ = self.head.weight.shape
        primary = maps.permute(2, 3, 1, 0).reshape(capsules, dimensions, len(images)).transpose(1, 2)
        return self.head(squash(primary)).norm(dim=2)
