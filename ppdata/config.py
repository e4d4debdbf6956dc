"""Reading YAML configs and `-o` overrides. Config text is data: nothing in it is run."""

import ast
import logging
import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import yaml

from ppdata.errors import ConfigError, DataError, did_you_mean
from ppdata.params import parse_arithmetic
from ppdata.text import read_text

MAX_CONFIG_BYTES = 1 << 20
MAX_DEPTH = 64
MAX_VALUES = 200_000
MAX_VALUE_LENGTH = 10_000
_CHARACTERS_PER_VALUE = 16
_YAML_WORDS = {"true": True, "false": False, "null": None}

logger = logging.getLogger("ppdata")


def load_config(path: str | os.PathLike[str], overrides: Iterable[str] | None = None) -> Any:
    """Read a PaddleClas-style YAML file into plain dicts and lists.

    Each override is `Key.path=value`; a number in the path indexes a list.
    """
    try:
        config = _parse_yaml(read_text(path, MAX_CONFIG_BYTES))
    except DataError as error:
        raise ConfigError(str(error)) from None
    except ConfigError as error:
        raise ConfigError(error.problem, f"{os.fspath(path)}{error.path}") from None
    if not isinstance(config, dict):
        raise ConfigError("expected sections such as 'DataLoader:'", os.fspath(path))
    config = plain_copy(config)
    _convert_literals(config)
    for override in overrides or ():
        apply_override(config, override)
    return config


def plain_copy(value: Any, depth: int = 0) -> Any:
    """Copy nested containers as plain ones, so that no alias or caller sees a later change."""
    if depth > MAX_DEPTH:
        raise ConfigError(f"nested deeper than the limit of {MAX_DEPTH} levels")
    if isinstance(value, Mapping):
        # YAML has no `None`, but configs write it for "not set".
        return {
            key: None if isinstance(item, str) and item == "None" else plain_copy(item, depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [plain_copy(item, depth + 1) for item in value]
    return value


def subsection(config: Any, key: str, *, required: bool = True) -> dict[str, Any]:
    """The mapping under `key`."""
    section = config.get(key)
    if section is None and not required:
        return {}
    if key not in config:
        found = ", ".join(map(str, config)) or "nothing"
        raise ConfigError(f"missing {key!r}; found {found}")
    if not isinstance(section, Mapping):
        raise ConfigError(f"expected a mapping of settings, got {section!r:.200}", key)
    return dict(section)


def _parse_yaml(text: str) -> Any:
    try:
        _check_limits(text)
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"not valid YAML: {error.problem}", line) from None
    except ConfigError:
        raise
    except Exception as error:  # A value that does not fit its tag raises all kinds.
        raise ConfigError(f"not valid YAML: {error}") from None


def _check_limits(text: str) -> None:
    """Measure the document with its aliases expanded, without expanding them."""
    values = 0
    open_collections: list[tuple[str | None, int]] = []
    anchored_values: dict[str | None, int] = {}
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = open_collections.pop()
            anchored_values[anchor] = values - values_before
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            anchored_values[event.anchor] = MAX_VALUES  # An alias inside it would never end.
            values += 1
        elif isinstance(event, yaml.AliasEvent):
            values += anchored_values.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            _check_length(event.value)
            # Long text counts as several values, since it may be a literal that is parsed later.
            anchored_values[event.anchor] = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            values += anchored_values[event.anchor]
        if len(open_collections) > MAX_DEPTH:
            raise ConfigError(f"nested deeper than the limit of {MAX_DEPTH} levels")
        if values > MAX_VALUES:
            raise ConfigError(f"more than the limit of {MAX_VALUES:,} values, aliases expanded")


def _check_length(text: str) -> None:
    if len(text) > MAX_VALUE_LENGTH:
        limit = f"the limit of {MAX_VALUE_LENGTH:,} characters"
        raise ConfigError(f"the value that starts with {text[:30]!r} is longer than {limit}")


def _literal(text: str) -> Any:
    """The Python literal that `text` spells, or else `text`."""
    is_date = (
        "_" in text and text.replace("_", "").isdecimal()
    )  # To Python, 2024_10_12 is a number.
    if not is_date:
        errors = (SyntaxError, ValueError, TypeError, MemoryError, RecursionError)
        with suppress(*errors), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = ast.literal_eval(text)
            if isinstance(value, str | int | float | list | tuple | dict | None):
                return value
    return text


def _convert_literals(mapping: dict[str, Any]) -> None:
    """YAML 1.1 reads `1e-6` as text. Like PaddleClas, leave what is inside lists alone."""
    for key, value in mapping.items():
        if isinstance(value, dict):
            _convert_literals(value)
        elif isinstance(value, str):
            mapping[key] = _literal(value)


def _override_value(text: str) -> Any:
    _check_length(text)
    if text.lower() in _YAML_WORDS:
        return _YAML_WORDS[text.lower()]
    if "/" in text or "*" in text:  # Not for a minus alone: `2024-10-12` is a folder name.
        with suppress(ValueError):
            return parse_arithmetic(text)
    value = _literal(text)
    if value == text and text.startswith(("[", "{")):
        return plain_copy(_parse_yaml(text))
    return value


def apply_override(config: dict[str, Any], override: str) -> None:
    path, equals, text = override.partition("=")
    path = path.strip()
    keys = path.split(".")
    if not equals or not all(keys) or len(keys) > MAX_DEPTH:
        raise ConfigError(f"override {override!r} should look like Global.epochs=10")
    node: Any = config
    for depth, name in enumerate(keys):
        parent = ".".join(keys[:depth])
        key: str | int = name
        if isinstance(node, list):
            if not name.removeprefix("-").isdecimal() or not -len(node) <= int(name) < len(node):
                raise ConfigError(f"{parent} is a list of {len(node)}, with no item {name}", path)
            key = int(name)
        elif not isinstance(node, dict):
            raise ConfigError(f"{parent} is {node!r}, which has no keys", path)
        elif name not in node:
            if node:
                hint = did_you_mean(name, map(str, node))
                logger.warning("override %s adds a key that the file lacks%s", path, hint)
            node[name] = {}
        if depth == len(keys) - 1:
            node[key] = _override_value(text.strip())
        node = node[key]
