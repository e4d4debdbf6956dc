"""Averaging several versions of one image."""

from dataclasses import dataclass

import numpy as np

from ppdata.errors import DataError
from ppdata.geometry import Size
from ppdata.image.color import ColorStep
from ppdata.image.steps import Step, run_steps

_NUDGE = 2**-10  # The sum is truncated, so rounding must not darken what every branch agrees on.


@dataclass(slots=True)
class Blend(ColorStep):
    """Run each branch of steps on the image, and add up the results. The weights sum to 1."""

    branches: tuple[tuple[Step, ...], ...]
    weights: tuple[float, ...]

    def recolor(self, pixels: np.ndarray) -> np.ndarray:
        shared = pixels.view()
        shared.flags.writeable = False
        total = np.full(pixels.shape, _NUDGE, np.float32)
        for branch, weight in zip(self.branches, self.weights, strict=True):
            if 255 * weight > _NUDGE / len(self.weights):
                total += np.multiply(run_steps(shared, branch), weight, dtype=np.float32)
        return total.astype(np.uint8)

    def mapping(self, size: Size) -> None:
        if any(step.mapping(size) for branch in self.branches for step in branch):
            raise DataError("targets cannot follow a blend of differently warped images")
