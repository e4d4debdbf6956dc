"""Pillow's affine transform."""

from collections.abc import Sequence

import numpy as np
import PIL.Image

from ppdata.geometry import Size
from ppdata.image.steps import with_channel_axis


def warp_like_pillow(
    pixels: np.ndarray,
    matrix: Sequence[float],
    size: Size,
    interpolation: str,
    fill: Sequence[float],
) -> np.ndarray:
    image = PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    method = PIL.Image.Resampling[interpolation.upper()]
    colour = tuple(map(round, fill))
    warped = image.transform(size, PIL.Image.Transform.AFFINE, matrix, method, fillcolor=colour)
    return with_channel_axis(np.asarray(warped))
