"""The `backend` and `interpolation` parameters that many ops share."""

import logging
from typing import Annotated, Any

from pydantic import BeforeValidator

from ppdata.errors import ConfigError, unknown_name
from ppdata.image import sources
from ppdata.image.resample import INTERPOLATIONS
from ppdata.ops.context import Context
from ppdata.params import IgnoringCase


def _backend(value: Any) -> str:
    name = str(value).lower()
    if name in INTERPOLATIONS:
        return name
    problem = unknown_name("backend", value, INTERPOLATIONS)
    logging.getLogger("ppdata").warning("using cv2, as PaddleClas does: %s", problem)
    return "cv2"


Backend = Annotated[sources.Backend, BeforeValidator(_backend)]
Interpolation = Annotated[str | int | None, IgnoringCase]


def interpolation_name(interpolation: Interpolation, backend: str) -> str:
    """The backend's name for a setting, or `random`."""
    codes = INTERPOLATIONS[backend]
    names: dict[Any, str] = {None: "bilinear", "random": "random"}
    names |= {name: name for name in codes} | {code: name for name, code in codes.items()}
    if interpolation not in names:
        problem = unknown_name(f"{backend} interpolation", interpolation, [*codes, "random"])
        raise ConfigError(problem, "interpolation")
    return names[interpolation]


def draw_interpolation(name: str, context: Context) -> str:
    if name != "random":
        return name
    return "bilinear" if context.rng.random() < 0.5 else "bicubic"
