"""Converting pixels to floats, in a way that costs nothing when they are normalised next."""

import functools
from collections.abc import Sequence

import numpy as np

from ppdata.image.normalize import Normalize
from ppdata.image.steps import Crop, Flip, QuarterTurn, Step

_ONLY_MOVE_PIXELS = frozenset({Crop, Flip, QuarterTurn})


class ToFloats(Normalize):
    """`pixel * scale` in float32."""

    def __init__(self, scale: float, channels: int) -> None:
        super().__init__(scale, (0,) * channels, (1,) * channels)

    def run(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.shape[2] != self.channels:
            return super().run(pixels)
        floats = pixels.astype(np.float32)
        return floats if self.scale == 1 else np.multiply(floats, self.scale, out=floats)


class Standardize(Normalize):
    """`(pixel - mean) / std` in float32, for pixels that are likely planes of floats already."""

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__(1, mean, std)

    def write_planes(self, pixels: np.ndarray, out: np.ndarray) -> None:
        if pixels.dtype != np.float32 or pixels.shape[2] != self.channels:
            super().write_planes(pixels, out)
            return
        np.subtract(pixels.transpose(2, 0, 1), self.mean[:, None, None], out=out)
        out /= self.std[:, None, None]


to_floats = functools.cache(ToFloats)


def with_normalize(steps: tuple[Step, ...], step: Normalize) -> tuple[Step, ...]:
    """Append `step`. It takes over an earlier conversion, so pixels stay bytes until then."""
    last = len(steps) - 1
    while last >= 0 and type(steps[last]) in _ONLY_MOVE_PIXELS:
        last -= 1
    first = steps[last] if last >= 0 else None
    if type(first) is ToFloats and first.channels == len(step.mean):
        return (*steps[:last], *steps[last + 1 :], _merged(first, step))
    return (*steps, step)


@functools.lru_cache(maxsize=64)
def _merged(first: ToFloats, second: Normalize) -> Normalize:
    mean, std = second.mean.tolist(), second.std.tolist()
    return Normalize(float(first.scale * second.scale), mean, std, second.dtype, second.channels)
