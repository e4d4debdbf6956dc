"""Sizes and pixel windows. Width always comes before height."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from pydantic_core import CoreSchema, core_schema

from ppdata.errors import DataError


def random_int(rng: np.random.Generator, low: int, high: int) -> int:
    """A uniform integer with both ends included; several times faster than `rng.integers`."""
    return low + int(rng.random() * (high - low + 1))


def random_real(rng: np.random.Generator, low: float, high: float) -> float:
    """A uniform real number; several times faster than `rng.uniform`."""
    return low + rng.random() * (high - low)


class Size(NamedTuple):
    """Width and height. In a config: a pair, or one integer for a square."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    def reduced(self, factor: int) -> Size:
        """Divided by `factor`, rounding up."""
        return Size(-(-self.width // factor), -(-self.height // factor))

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        def parse(value: Any, as_pair: Any) -> Size:
            return cls(*as_pair(value if isinstance(value, list | tuple) else (value, value)))

        side = core_schema.int_schema(gt=0)
        return core_schema.no_info_wrap_validator_function(
            parse, core_schema.tuple_schema([side, side])
        )


class Box(NamedTuple):
    """A window of whole pixels."""

    x: int
    y: int
    width: int
    height: int

    @property
    def size(self) -> Size:
        return Size(self.width, self.height)

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @classmethod
    def centred(cls, size: Size, within: Size) -> Box:
        """The window in the middle; an odd pixel stays outside on the right and at the bottom."""
        spare_x, spare_y = _spare(size, within)
        return cls(spare_x // 2, spare_y // 2, *size)

    @classmethod
    def random(cls, size: Size, within: Size, rng: np.random.Generator) -> Box:
        """A window at a uniformly random position."""
        spare_x, spare_y = _spare(size, within)
        return cls(random_int(rng, 0, spare_x), random_int(rng, 0, spare_y), size[0], size[1])

    @classmethod
    def clipped(cls, left: int, top: int, right: int, bottom: int, within: Size) -> Box:
        """The part of the window with these edges that lies inside an image. It may be empty."""
        left, top = min(max(left, 0), within.width), min(max(top, 0), within.height)
        right, bottom = min(right, within.width), min(bottom, within.height)
        return cls(left, top, max(right - left, 0), max(bottom - top, 0))

    def of(self, pixels: np.ndarray) -> np.ndarray:
        """This window of an HWC array, as a view."""
        x, y, width, height = self
        return pixels[y : y + height, x : x + width]


def _spare(size: Size, within: Size) -> tuple[int, int]:
    spare_x, spare_y = within.width - size.width, within.height - size.height
    if spare_x < 0 or spare_y < 0:
        raise DataError(f"cannot cut {size} from an image of {within}; resize or pad it first")
    return spare_x, spare_y
