"""Things that are given by name: `Name` or `{Name: {arguments}}`, in any letter case."""

import re
from collections.abc import Mapping
from typing import Any

from ppdata.errors import ConfigError
from ppdata.registry import Registry


def is_named(given: Any) -> bool:
    return isinstance(given, str | Mapping)


def name_and_arguments(given: Any, registry: Registry) -> tuple[str, dict[str, Any]]:
    """The registered spelling of the name, and a copy of the arguments."""
    entry = {given: None} if isinstance(given, str) else given
    name, arguments = next(iter(entry.items()), (None, None))
    if len(entry) != 1 or not isinstance(arguments, Mapping | None):
        raise ConfigError(f"expected a name, or one 'Name: {{arguments}}', got {given!r:.200}")
    return _spelled(name, registry), dict(arguments or {})


def respelled(entries: Any, registry: Registry) -> Any:
    """An op list with the registered spellings. Whatever is wrong with it is left for the build."""
    if isinstance(entries, list | tuple):
        return [respelled(entry, registry) for entry in entries]
    if isinstance(entries, str):
        return _spelled(entries, registry)
    if not isinstance(entries, Mapping) or len(entries) != 1:
        return entries
    [(name, arguments)] = entries.items()
    if isinstance(arguments, Mapping):
        inner = arguments.keys() & {"transforms", "functions"}
        arguments = {**arguments, **{key: respelled(arguments[key], registry) for key in inner}}
    return {_spelled(name, registry): arguments}


def _spelled(name: Any, registry: Registry) -> Any:
    if name in registry:
        return name
    matches = [known for known in registry.names() if _letters(known) == _letters(name)]
    return matches[0] if len(matches) == 1 else name


def _letters(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name)).lower()
