"""What each policy makes of a strength `a`, on a canvas `on`.

Recipes were tuned with these values, so the oddities stay: AutoAugment and RandAugment turn one
way only, and in RandAugment posterize and solarize get weaker as `a` grows.
"""

from collections.abc import Callable

from ppdata.image.color import (
    AutoContrast,
    Brightness,
    Contrast,
    Equalize,
    Invert,
    Posterize,
    Saturation,
    Sharpness,
    Solarize,
    SolarizeAdd,
)
from ppdata.image.steps import Step
from ppdata.ops.policies.base import Canvas, Primitive, Table

_GREY = (128,)


def _enhancements(factor: Callable[[float, Canvas], float]) -> dict[str, Primitive]:
    def primitive(step: Callable[[float], Step]) -> Primitive:
        return lambda a, on: step(factor(a, on))

    return {
        "color": primitive(Saturation),
        "contrast": primitive(Contrast),
        "brightness": primitive(Brightness),
        "sharpness": primitive(Sharpness),
    }


def _translations(share: float, interpolation: str | None = None) -> dict[str, Primitive]:
    """By `share` of the side at full strength."""

    def canvas(on: Canvas) -> Canvas:
        return on.using(interpolation) if interpolation else on

    return {
        "translate_x": lambda a, on: canvas(on).translate(x=share * a * on.size.width),
        "translate_y": lambda a, on: canvas(on).translate(y=share * a * on.size.height),
    }


def _posterize(bits: int) -> Step:
    return Posterize(min(max(bits, 0), 8))


def _without(table: Table, *names: str) -> Table:
    return {name: primitive for name, primitive in table.items() if name not in names}


_AROUND_ONE = _enhancements(lambda a, on: 1 + on.signed(0.9 * a))
_RISING = _enhancements(lambda a, on: 0.1 + 1.8 * a)

_COMMON: Table = {
    "autocontrast": lambda a, on: AutoContrast(),
    "equalize": lambda a, on: Equalize(),
    "invert": lambda a, on: Invert(),
    "shear_x": lambda a, on: on.shear(x=0.3 * a),
    "shear_y": lambda a, on: on.shear(y=0.3 * a),
    "rotate": lambda a, on: on.rotate(on.signed(30 * a)),
}

AUTO_AUGMENT: Table = {
    **_COMMON,
    **_AROUND_ONE,
    **_translations(150 / 331, "nearest"),
    "rotate": lambda a, on: on.using("nearest", _GREY).rotate(30 * a),
    "posterize": lambda a, on: _posterize(round(8 - 4 * a)),
    "solarize": lambda a, on: Solarize(256 * (1 - a)),
}

RAND_AUGMENT: Table = {
    **AUTO_AUGMENT,
    "posterize": lambda a, on: _posterize(int(4 * a)),
    "solarize": lambda a, on: Solarize(256 * a),
}

TIMM: Table = {
    **_COMMON,
    **_RISING,
    **_translations(0.45),
    "posterize": RAND_AUGMENT["posterize"],
    "solarize": lambda a, on: Solarize(int(256 * a)),
    "solarize_add": lambda a, on: SolarizeAdd(int(110 * a)),
}

RAND_AUGMENT_V2: Table = {
    **TIMM,
    "translate_x": lambda a, on: on.translate(x=100 * a),
    "translate_y": lambda a, on: on.translate(y=100 * a),
    "rotate": lambda a, on: on.using("nearest", _GREY).rotate(on.signed(30 * a)),
    "cutout": lambda a, on: on.cutout(int(40 * a), on.fill[0]),
}

RAND_AUGMENT_V3: Table = {
    **_COMMON,
    **_AROUND_ONE,
    **_translations(150 / 331),
    "posterize": lambda a, on: _posterize(8 - int(4 * a)),
    "solarize": lambda a, on: Solarize(255 * (1 - a)),
}

RAND_AUGMENT_V4: Table = {**AUTO_AUGMENT, "cutout": lambda a, on: on.cutout(round(20 * a), 0)}

TIMM_INCREASING: Table = {
    **TIMM,
    **_AROUND_ONE,
    "posterize": lambda a, on: _posterize(4 - int(4 * a)),
    "solarize": lambda a, on: Solarize(256 - int(256 * a)),
}

TIMM_AUGMIX: Table = {**_without(TIMM_INCREASING, "invert", "solarize_add"), **_translations(0.3)}

TIMM_AUTO: Table = {**TIMM, "posterize": lambda a, on: _posterize(4 + int(4 * a))}

AUGMIX: Table = {
    **_without(TIMM_AUGMIX, *_AROUND_ONE),
    "rotate": lambda a, on: on.rotate(on.signed(int(30 * a))),
    "translate_x": lambda a, on: on.translate(x=int(a * on.size.width / 3)),
    "translate_y": lambda a, on: on.translate(y=int(a * on.size.height / 3)),
}
