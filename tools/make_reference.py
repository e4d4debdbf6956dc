"""Write docs/reference.md from the registered names. Run `python -m tools.make_reference`."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import ppdata
from ppdata.registry import BATCH_OPS, DATASETS, OPS, SAMPLERS, Registry

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"

_INTRODUCTION = """\
# Reference

Every name that a config can use, and the functions that `ppdata` exports. A `Size` is a pair, or
one integer for a square. A `float` may be written as arithmetic, such as `1.0/255.0`.

This page is generated: edit the docstrings, then run `python -m tools.make_reference`."""

_REGISTRIES = {"Data sets": DATASETS, "Samplers": SAMPLERS, "Ops": OPS, "Batch ops": BATCH_OPS}
_BOUNDS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def render() -> str:
    blocks = [_INTRODUCTION]
    for title, registry in _REGISTRIES.items():
        blocks += [f"## {title}", *_section(registry)]
    blocks.append("## Functions")
    for name in ppdata.__all__:
        if inspect.isfunction(inspect.unwrap(function := getattr(ppdata, name))):
            blocks += [f"### {name}", *_describe(function)]
    return "\n\n".join(blocks) + "\n"


def _section(registry: Registry) -> Iterator[str]:
    factories = {name: registry.get(name) for name in registry.names()}
    ours = {name: f for name, f in factories.items() if f.__module__.startswith("ppdata.")}
    yield " ·\n".join(f"[{name}](#{name.lower()})" for name in ours)
    for name, factory in ours.items():
        yield f"### {name}"
        if name != factory.__name__ and ours.get(factory.__name__) is factory:
            yield f"Another name for [{factory.__name__}](#{factory.__name__.lower()})."
        else:  # A sampler's first parameter is the data set, which no config gives.
            yield from _describe(factory, skip=int(registry is SAMPLERS))


def _describe(factory: Any, skip: int = 0) -> Iterator[str]:
    text, _, arguments = (inspect.getdoc(factory) or "").partition("\n\nArgs:\n")
    yield text
    if arguments:
        yield re.sub(r"(?m)^    (\w+):", r"- `\1`:", arguments).replace("\n        ", "\n  ")
    is_plain_class = inspect.isclass(factory) and not is_dataclass(factory)
    hints = get_type_hints(factory.__init__ if is_plain_class else factory, include_extras=True)
    rows = [
        f"| `{parameter.name}` | {_type(hints.get(parameter.name, Any))} | {_default(parameter)} |"
        for parameter in list(inspect.signature(factory).parameters.values())[skip:]
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    if rows:
        yield "\n".join(["| Parameter | Type | Default |", "|---|---|---|", *rows])


def _default(parameter: inspect.Parameter) -> str:
    return "required" if parameter.default is parameter.empty else f"`{_value(parameter.default)}`"


def _value(value: Any) -> str:
    """As a config would write it."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, Enum):
        return _value(value.value)
    return "null" if value is None else str(value) or "''"


def _type(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        limits = [limit for note in arguments[1:] for limit in getattr(note, "metadata", [note])]
        bounds = [
            f" {sign} {getattr(limit, key)}"
            for limit in limits
            for key, sign in _BOUNDS.items()
            if hasattr(limit, key)
        ]
        return _type(arguments[0]) + " and".join(bounds)
    if origin in (Union, UnionType):
        return "any" if Any in arguments else " or ".join(dict.fromkeys(map(_type, arguments)))
    if origin is Literal:
        return " or ".join(f"`{_value(option)}`" for option in arguments)
    if origin is tuple and ... not in arguments:
        return f"[{', '.join(map(_type, arguments))}]"
    if origin in (tuple, list, Sequence, Iterable):
        return f"[{_type(arguments[0])}, ...]"
    names = {Any: "any", NoneType: "`null`", dict: "mapping", Mapping: "mapping"}
    return names.get(origin or hint) or (origin or hint).__name__


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
