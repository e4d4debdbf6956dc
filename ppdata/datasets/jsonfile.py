"""JSON files, decoded straight into typed records."""

import json
from typing import TypeVar

import msgspec

from ppdata.errors import DataError
from ppdata.text import read_text

MAX_JSON_BYTES = 8 << 30

_Content = TypeVar("_Content")


def read_json(path: str, content: type[_Content]) -> _Content:
    """The file as a `content`. Numbers may stand in quotes, and NaN is read as null."""
    text = read_text(path, MAX_JSON_BYTES)
    decode = msgspec.json.Decoder(content, strict=False).decode
    try:
        try:
            return decode(text)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Python writes NaN, which is not JSON. Its parser also gives the line of a mistake.
            return decode(json.dumps(json.loads(text, parse_constant=lambda _: None)))
    except json.JSONDecodeError as error:
        raise DataError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise DataError(f"{path}: {error}") from None
