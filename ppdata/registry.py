"""The names that a config may use. Nothing else is ever looked up or imported for a config."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from ppdata.errors import ConfigError, unknown_name

_Factory = TypeVar("_Factory", bound=Callable[..., Any])


def is_builtin(thing: object) -> bool:
    """Whether an object's class is one of ours, and so keeps no state between samples."""
    return type(thing).__module__.startswith("ppdata.")


def construct(
    factory: Callable[..., Any],
    params: Mapping[str, Any],
    *positional: Any,
    offered: Mapping[str, Any] | None = None,
) -> Any:
    """Call `factory` with a config's parameters, naming any that is unknown or missing.

    An `offered` value that is not None wins over the config, if `factory` has that parameter.
    """
    parameters = list(inspect.signature(factory).parameters.values())[len(positional) :]
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    keywords = dict(params)
    keywords.update((k, v) for k, v in (offered or {}).items() if k in named and v is not None)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    for name in keywords:
        if name not in named and not (takes_any and isinstance(name, str)):
            raise ConfigError(unknown_name("parameter", name, named))
    missing = [n for n, p in named.items() if p.default is p.empty and n not in keywords]
    if missing:
        raise ConfigError(f"missing {', '.join(map(repr, missing))}")
    return factory(*positional, **keywords)


class Registry:
    """Classes of one kind, by name."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._factories: dict[str, Callable[..., Any]] = {}

    @overload
    def register(self, factory: _Factory, /, name: str | None = None) -> _Factory: ...
    @overload
    def register(
        self, factory: str | None = None, /, name: str | None = None
    ) -> Callable[[_Factory], _Factory]: ...
    def register(self, factory: Any = None, /, name: str | None = None) -> Any:
        """Make a class nameable in configs: `@register`, `@register("Name")` or `register(cls)`.

        Registering a name again replaces it, so a notebook cell can run twice.
        """
        if factory is None or isinstance(factory, str):
            return lambda decorated: self.register(decorated, factory or name)
        self._factories[name or factory.__name__] = factory
        return factory

    def get(self, name: object) -> Callable[..., Any]:
        if not isinstance(name, str) or name not in self._factories:
            raise ConfigError(unknown_name(self.kind, name, self._factories))
        return self._factories[name]

    def names(self) -> list[str]:
        return sorted(self._factories)

    def __contains__(self, name: object) -> bool:
        return name in self._factories

    def build(self, section: Mapping[str, Any], *positional: Any, **offered: Any) -> Any:
        """Build the class under a section's `name` from its other keys."""
        params = dict(section)
        if "name" not in params:
            raise ConfigError(f"missing 'name', the {self.kind} to use")
        return construct(self.get(params.pop("name")), params, *positional, offered=offered)


OPS = Registry("op")
BATCH_OPS = Registry("batch op")
DATASETS = Registry("data set")
SAMPLERS = Registry("sampler")

register_op = OPS.register
register_batch_op = BATCH_OPS.register
register_dataset = DATASETS.register
register_sampler = SAMPLERS.register
