"""Ops, by family. Importing a family registers its names."""

from ppdata.ops import (
    blur,
    composition,
    decoding,
    erasing,
    geometry,
    mixing,
    normalize,
    padding,
    vision,
)

__all__ = [
    "blur",
    "composition",
    "decoding",
    "erasing",
    "geometry",
    "mixing",
    "normalize",
    "padding",
    "vision",
]
