"""Types of parameters that several families of ops share."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from ppdata.params import Positive, Real

MAX_BORDER = 1 << 14


def _as_sequence(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return value if isinstance(value, list | tuple) else (value,)


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("expected the lower limit first")
    return pair


def _colour(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(values) not in (1, 3, 4):
        raise ValueError("expected one number, or one for each channel")
    return values


def _four_sides(sides: tuple[int, ...]) -> tuple[int, ...]:
    if len(sides) not in (1, 2, 4):
        raise ValueError(
            "expected one number, [horizontal, vertical] or [left, top, right, bottom]"
        )
    return sides * (4 // len(sides))


Range = Annotated[tuple[Positive, Positive], AfterValidator(_ascending)]
Colour = Annotated[tuple[Real, ...], BeforeValidator(_as_sequence), AfterValidator(_colour)]
"""One number for all channels, or one for each."""
PositiveColour = Annotated[
    tuple[Positive, ...], BeforeValidator(_as_sequence), AfterValidator(_colour)
]
Sides = Annotated[
    tuple[Annotated[int, Field(ge=0, le=MAX_BORDER)], ...],
    BeforeValidator(_as_sequence),
    AfterValidator(_four_sides),
]
"""The widths of a border: left, top, right, bottom."""
