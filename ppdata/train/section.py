"""The base of the settings classes, and the report that lists all of their errors at once."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from ppdata.errors import ConfigError, unknown_name
from ppdata.params import Real

Fraction = Annotated[Real, Field(ge=0, lt=1)]


class Section(BaseModel):
    """A mapping in the config. A key that the trainer would not act on is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    for_export: ClassVar[tuple[str, ...]] = ()
    """Keys that only export and inference read, so any value is accepted."""

    only_when_off: ClassVar[tuple[str, ...]] = ()
    """PaddleClas features that the trainer lacks, accepted while they are false or null."""

    @model_validator(mode="before")
    @classmethod
    def _sort_keys(cls, raw: Any) -> Any:
        if not isinstance(raw, Mapping):
            return {} if raw is None else raw
        kept = {}
        for key, value in raw.items():
            if key in cls.for_export or (key in cls.only_when_off and not value):
                continue
            is_taken = key in cls.model_fields or cls.model_config["extra"] == "allow"
            # Pydantic's error carries a refused key's value, so the reason travels in its place.
            kept[key] = value if is_taken else cls._why_refused(key)
        return kept

    @classmethod
    def _why_refused(cls, key: object) -> str:
        if key in cls.only_when_off:
            return "not supported; switch it off"
        return unknown_name("or unsupported key", key, cls.model_fields)


def report(error: ValidationError) -> ConfigError:
    """One error with a line for each setting that cannot be honoured."""
    lines = (f"\n  {ConfigError(_problem(d), _path(d))}" for d in error.errors())
    return ConfigError(f"the trainer cannot honour these settings:{''.join(lines)}")


def _problem(detail: ErrorDetails) -> str:
    given, context = detail["input"], detail.get("ctx", {})
    match detail["type"]:
        case "extra_forbidden":
            return str(given)
        case "missing":
            return "required"
        case "value_error":
            return str(context["error"])
        case "literal_error":
            return f"{given!r} is not supported; use {context['expected']}"
        case "model_type":
            return f"expected a mapping, got {given!r:.80}"
    return f"{detail['msg']}, got {given!r:.80}"


def _path(detail: ErrorDetails) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in detail["loc"])[1:]
