"""`DecodeImage: {reduce: true}`: let the JPEG decoder shrink what a resize would shrink anyway."""

from ppdata.geometry import Box, Size
from ppdata.image.sources import File
from ppdata.image.steps import Crop, Flip, Step, window_needed


def reduce_for(source: File, steps: tuple[Step, ...], size: Size) -> tuple[File, tuple[Step, ...]]:
    """The smallest decode that still has `size` pixels where the steps look, and steps for it."""
    if not all(isinstance(step, Crop | Flip) for step in steps) or not source.reducible:
        return source, steps
    window = window_needed(source.size, steps)
    shrink = min(window.width // size.width, window.height // size.height)
    factor = next((factor for factor in (8, 4, 2) if factor <= shrink), 1)
    if factor == 1:
        return source, steps
    x, y = window.x // factor, window.y // factor
    right, bottom = Size(window.right, window.bottom).reduced(factor)
    flips = (step for step in steps if isinstance(step, Flip))
    return source.reduced(factor), (Crop(Box(x, y, right - x, bottom - y)), *flips)
