"""Checking and converting the parameters that configs give to ops, data sets and samplers."""

import ast
import dataclasses
import functools
import inspect
import math
import operator
import os
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from ppdata.errors import ConfigError

_MAX_EXPRESSION_LENGTH = 100
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def parse_arithmetic(text: str) -> float:
    """The value of numbers joined by + - * / and brackets, such as `1.0/255.0`."""

    def value(node: ast.expr) -> float:
        if isinstance(node, ast.Constant) and type(node.value) in (int, float):
            return cast(float, node.value)
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](value(node.left), value(node.right))
        if isinstance(node, ast.UnaryOp):
            return _OPERATORS[type(node.op)](value(node.operand))
        raise ValueError

    try:
        if len(text) <= _MAX_EXPRESSION_LENGTH:
            result = value(ast.parse(text.strip(), mode="eval").body)
            if math.isfinite(result):
                return result
    except (SyntaxError, ValueError, KeyError, ArithmeticError):
        pass
    raise ValueError("expected a number, or numbers joined by + - * /")


def _number(value: Any) -> Any:
    return parse_arithmetic(value) if isinstance(value, str) else value


def _path(value: Any) -> Any:
    if type(value) is int:  # A folder called 2017.
        return str(value)
    return os.path.expanduser(value) if isinstance(value, str | os.PathLike) else value


Real = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_number)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Probability = Annotated[Real, Field(ge=0, le=1)]
PathName = Annotated[str, BeforeValidator(_path)]
IgnoringCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

_Function = TypeVar("_Function", bound=Callable[..., Any])


@functools.cache
def _adapters(owner: Any) -> dict[str, TypeAdapter[Any]]:
    hints = get_type_hints(owner, include_extras=True)
    config = ConfigDict(arbitrary_types_allowed=True)
    return {
        # Wrapped in a tuple, because pydantic takes no config for a bare dataclass type.
        name: TypeAdapter(tuple[hints.get(name, Any)], config=config)  # type: ignore[misc, arg-type]
        for name in inspect.signature(owner).parameters
    }


def _validate(owner: Any, name: str, value: Any) -> Any:
    try:
        return _adapters(owner)[name].validate_python((value,))[0]
    except ValidationError as error:
        problems = dict.fromkeys(
            problem["msg"].removeprefix("Value error, ") for problem in error.errors()
        )
        raise ConfigError(f"{'; or '.join(problems)}, got {value!r:.200}", name) from None


def checked(function: _Function) -> _Function:
    """Validate and convert the arguments of a function by its annotations."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*positional: Any, **keywords: Any) -> Any:
        bound = signature.bind(*positional, **keywords)
        for name, value in bound.arguments.items():
            bound.arguments[name] = _validate(function, name, value)
        return function(*bound.args, **bound.kwargs)

    return cast(_Function, call)


class Checked:
    """A base for dataclasses whose fields are validated and converted by their annotations."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(cast(Any, self)):
            if field.init:
                value = _validate(type(self), field.name, getattr(self, field.name))
                object.__setattr__(self, field.name, value)
        self.check()

    def check(self) -> None:
        """Raise ConfigError if fields that are each valid do not fit together."""
