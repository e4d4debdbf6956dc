"""Ops, by family. Importing a family registers its names."""

from ppdata.ops import (
    blur,
    collates,
    color,
    composition,
    decoding,
    erasing,
    geometry,
    mixing,
    mixup_collate,
    normalize,
    padding,
    policies,
    rotation,
    tasks,
    vision,
)

__all__ = [
    "blur",
    "collates",
    "color",
    "composition",
    "decoding",
    "erasing",
    "geometry",
    "mixing",
    "mixup_collate",
    "normalize",
    "padding",
    "policies",
    "rotation",
    "tasks",
    "vision",
]
