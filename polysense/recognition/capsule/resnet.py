"""A small residual network (He et al., 2016), with group normalisation, which needs no statistics of its batches."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from polysense.core.arrays import Array
from polysense.recognition.capsule.classifier import PictureClassifier, kernels
from polysense.recognition.training import layer


@dataclass(eq=False)
class ResNet(PictureClassifier):
    """Each of its `stages` halves the picture and doubles the channels, and then has one residual block."""

    channels: int = 16
    stages: int = 3

    def _start(self, side: int, classes: int, rng: np.random.Generator) -> tuple[list[Array], list[Array]]:
        body, before = [], 1
        for wide in (self.channels << stage for stage in range(self.stages)):
            for inputs, gain in ((before, 1.0), (wide, 1.0), (wide, 0.2)):
                kernel = kernels(rng, wide, inputs, 5 if inputs == 1 else 3)
                body += [kernel, np.full(wide, gain, np.float32), np.zeros(wide, np.float32)]
            before = wide
        return body, layer(rng, before, classes)

    def _scores(self, torch: Any, weights: list[Any], pictures: Any) -> Any:
        functions, layers = torch.nn.functional, zip(*[iter(weights[:-2])] * 3, strict=True)

        def through(maps: Any, stride: int = 1) -> Any:
            kernel, gain, bias = next(layers)
            return functions.group_norm(
                functions.conv2d(maps, kernel, None, stride, kernel.shape[-1] // 2), 1, gain, bias
            )

        maps = pictures
        for _ in range(self.stages):
            maps = through(maps, 2).relu()
            maps = (maps + through(through(maps).relu())).relu()
        return maps.mean((2, 3)) @ weights[-2] + weights[-1]
