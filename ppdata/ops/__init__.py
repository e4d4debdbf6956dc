"""Ops, by family. Importing a family registers its names."""

from ppdata.ops import (
    blur,
    color,
    composition,
    decoding,
    erasing,
    geometry,
    mixing,
    normalize,
    padding,
    policies,
    rotation,
    vision,
)

__all__ = [
    "blur",
    "color",
    "composition",
    "decoding",
    "erasing",
    "geometry",
    "mixing",
    "normalize",
    "padding",
    "policies",
    "rotation",
    "vision",
]
