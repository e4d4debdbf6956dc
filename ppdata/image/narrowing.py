"""Running a crop before the steps that precede it, so that they work only on what it keeps."""

from dataclasses import dataclass

import numpy as np

from ppdata.geometry import Box, Size
from ppdata.image import pillow_resize
from ppdata.image.collage import overlap
from ppdata.image.color import Pointwise
from ppdata.image.steps import Crop, Flip, Matrix, Pad, Resize, ReverseChannels, Step, sizes_through


@dataclass(slots=True)
class ResizePart(Step):
    """The window `wanted` of a Pillow resize, from the window `given` of an input of `whole`."""

    resize: Resize
    whole: Size
    given: Box
    wanted: Box

    def run(self, pixels: np.ndarray) -> np.ndarray:
        part = self.whole, self.given, self.wanted
        return pillow_resize.resize(pixels, self.resize.size, self.resize.interpolation, part)

    def size_after(self, size: Size) -> Size:
        return self.wanted.size

    def mapping(self, size: Size) -> Matrix:
        a, _, _, _, e, _ = self.resize.mapping(self.whole)
        return a, 0, a * self.wanted.x - self.given.x, 0, e, e * self.wanted.y - self.given.y


def with_early_crop(size: Size, steps: tuple[Step, ...], fixed: int) -> tuple[Step, ...]:
    """Steps on 8-bit RGB that give the same pixels as `steps`, which end with a crop.

    The first `fixed` steps stay as they are, since the cache may hold their result.
    """
    crop, count = steps[-1], len(steps) - 1
    assert isinstance(crop, Crop)
    if count <= fixed or any(step.makes_floats for step in steps):
        return steps
    sizes = sizes_through(size, steps)
    window, later = crop.box, []
    while count > fixed and (found := _on_window(steps[count - 1], window, sizes[count - 1])):
        window, replacement = found
        later.append(replacement)
        count -= 1
    return (*steps[:count], Crop(window), *(step for step in reversed(later) if step))


def _on_window(step: Step, window: Box, size: Size) -> tuple[Box, Step | None] | None:
    """The part of its input from which a step can make `window`, and the step that does it."""
    if isinstance(step, Crop):
        return step.needs(window, size), None
    if isinstance(step, Flip | Pointwise | ReverseChannels):
        return step.needs(window, size), step
    if isinstance(step, Pad) and step.mode == "constant":
        inner = overlap(Box(step.left, step.top, *size), window)
        if inner is None:
            return None
        sides = inner.x, inner.y, window.width - inner.right, window.height - inner.bottom
        return step.needs(window, size), Pad(*sides, step.fill) if any(sides) else None
    if isinstance(step, Resize) and step.backend == "pil":
        given = step.needs(window, size)
        pairs = (size, step.size), (given.size, window.size)
        if all(pillow_resize.can_resize_rgb(*pair, step.interpolation) for pair in pairs):
            return given, ResizePart(step, size, given, window)
    return None
