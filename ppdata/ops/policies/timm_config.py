"""The policies that a `config_str` such as `rand-m9-mstd0.5-inc1` describes."""

import re
from dataclasses import dataclass, fields
from typing import Annotated

import numpy as np
from pydantic import Field

from ppdata.errors import ConfigError, unknown_name
from ppdata.image.steps import Step
from ppdata.ops.policies import tables
from ppdata.ops.policies.augmix import draw_mixture
from ppdata.ops.policies.autoaugment import draw_imagenet_pair
from ppdata.ops.policies.base import MAX_STEPS, Canvas, Count
from ppdata.params import Checked, NonNegative, Positive

_MAX_LENGTH = 100
_WEIGHTS = {
    "rotate": 0.3,
    **dict.fromkeys(["shear_x", "shear_y"], 0.2),
    **dict.fromkeys(["translate_x", "translate_y"], 0.1),
    **dict.fromkeys(["color", "sharpness", "autocontrast"], 0.025),
    **dict.fromkeys(["solarize", "solarize_add", "contrast", "brightness", "equalize"], 0.005),
}


@dataclass(frozen=True)
class Family(Checked):
    """The first word of a `config_str`. Its fields are the tokens that may follow."""

    mstd: NonNegative = 0

    def draw(self, on: Canvas) -> list[Step]:
        raise NotImplementedError

    def _strength(self, magnitude: float, on: Canvas) -> float:
        if self.mstd:
            magnitude += self.mstd * on.rng.standard_normal()
        return min(max(magnitude, 0), 10) / 10


@dataclass(frozen=True)
class Rand(Family):
    m: NonNegative = 10
    n: Count = 2
    inc: NonNegative | None = None
    w: Annotated[Count, Field(le=0)] | None = None

    def check(self) -> None:
        if self.w is not None and self.n > len(_WEIGHTS):
            raise ConfigError(f"w0 draws each of {len(_WEIGHTS)} changes at most once", "n")

    def draw(self, on: Canvas) -> list[Step]:
        table = tables.TIMM if self.inc is None else tables.TIMM_INCREASING
        if self.w is None:
            names = list(table)
            chosen = [on.pick(names) for _ in range(self.n)]
        else:  # A race of exponential clocks is a weighted draw without replacement.
            names = list(_WEIGHTS)
            times = on.rng.standard_exponential(len(names)) / list(_WEIGHTS.values())
            chosen = [names[i] for i in np.argsort(times)[: self.n]]
        return [
            table[name](self._strength(self.m, on), on) for name in chosen if on.rng.random() < 0.5
        ]


@dataclass(frozen=True)
class Mix(Family):
    m: NonNegative = 3
    w: Annotated[Count, Field(ge=1)] = 3
    d: Annotated[int, Field(le=MAX_STEPS)] = 0
    a: Positive = 1
    b: NonNegative = 0
    """Asks for another order of summing, which gives the same image."""

    def draw(self, on: Canvas) -> list[Step]:
        table, shape = tables.TIMM_AUGMIX, (self.a, self.w, self.d)
        return [draw_mixture(table, lambda: self._strength(self.m, on), *shape, on)]


@dataclass(frozen=True)
class Auto(Family):
    def draw(self, on: Canvas) -> list[Step]:
        return draw_imagenet_pair(tables.TIMM_AUTO, lambda level: self._strength(level, on), on)


_FAMILIES: dict[str, type[Family]] = {"rand": Rand, "augmix": Mix, "auto": Auto}


def parse_config_str(text: str | None) -> Family | None:
    """None means off. A token with no digit is skipped, as in timm."""
    text = (text or "").strip().lower()
    if text in ("", "none", "null"):
        return None
    if len(text) > _MAX_LENGTH:
        raise ConfigError(f"longer than the limit of {_MAX_LENGTH} characters")
    name, *tokens = (token.strip() for token in text.split("-"))
    if name not in _FAMILIES:
        raise ConfigError(unknown_name("family", name, _FAMILIES))
    keys = [field.name for field in fields(_FAMILIES[name])]
    values: dict[str, float] = {}
    for token in filter(re.compile(r"\d").search, tokens):
        parts = re.fullmatch(r"([a-z]+)([0-9]+\.?[0-9]*)", token)
        if parts is None:
            raise ConfigError(f"expected letters and then a number, such as 'm9', got {token!r}")
        key, value = parts[1], float(parts[2])
        if key not in keys:
            raise ConfigError(unknown_name(f"{name} token", key, keys))
        if values.setdefault(key, value) != value:
            raise ConfigError(f"{key!r} is given twice")
    return _FAMILIES[name](**values)
