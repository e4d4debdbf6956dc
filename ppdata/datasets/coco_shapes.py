"""COCO's polygons and run-length masks, kept as JSON text and parsed one object at a time."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from ppdata.datasets.annotations import Ragged, Shapes
from ppdata.errors import DataError

MAX_COORDINATE = 1 << 20
"""pycocotools takes memory in proportion to the length of an outline."""


class _Runs(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


@dataclass(frozen=True)
class CocoShapes(Shapes):
    texts: Ragged

    def polygons(self, number: int) -> list[np.ndarray]:
        """Parts that are not three or more points are left out."""
        parts = self._parsed(number)
        if not isinstance(parts, list):
            return []
        if all(not isinstance(part, list) or len(part) == 2 for part in parts):
            parts = [parts]  # One polygon without the outer brackets, flat or as pairs.
        return [points for points in map(_points, parts) if points is not None]

    def runs(self, number: int) -> dict[str, Any] | None:
        parsed = self._parsed(number)
        if not parsed or not isinstance(parsed, dict):
            return None
        try:
            code = msgspec.convert(parsed, _Runs, strict=False)
            counts = _expanded(code.counts) if isinstance(code.counts, str) else code.counts
        except (ValueError, msgspec.ValidationError) as error:
            raise DataError(f"a run-length mask cannot be read: {error}") from None
        # pycocotools fills what the runs do not cover with whatever was in memory.
        pixels = code.size[0] * code.size[1]
        if min([*counts, *code.size]) < 0 or sum(counts) != pixels or not 0 < pixels < 1 << 32:
            raise DataError(f"the runs of a mask do not add up to its size, {list(code.size)}")
        return {"size": list(code.size), "counts": counts}

    def bounds(self, number: int) -> np.ndarray | None:
        """x, y, width and height, if the object has an outline."""
        if code := self.runs(number):
            from pycocotools import mask as coco_mask

            return coco_mask.toBbox(coco_mask.frPyObjects(code, *code["size"]))
        if not (parts := self.polygons(number)):
            return None
        points = np.concatenate(parts)
        return np.concatenate([points.min(axis=0), np.ptp(points, axis=0)])

    def largest_part(self, number: int, width: int, height: int) -> int:
        """How many pixels the object's largest polygon has. Nothing is drawn for this."""
        from pycocotools import mask as coco_mask

        parts: Any = [part.ravel().tolist() for part in self.polygons(number)]
        codes = coco_mask.frPyObjects(parts, height, width) if parts else []
        return int(max(map(coco_mask.area, codes), default=0))

    def blank(self) -> np.ndarray:
        """Which objects have too little text for an outline, such as `[]` or one point."""
        return np.diff(self.texts.starts) < len("[0,0,1,0,0,1]")

    def _parsed(self, number: int) -> Any:
        try:
            return msgspec.json.decode(self.texts[number].data)
        except msgspec.DecodeError:  # A number too large for a float.
            return None


def _points(part: Any) -> np.ndarray | None:
    try:
        points = np.array(part, np.float64).reshape(-1, 2)
    except (ValueError, TypeError, OverflowError):
        return None
    return points if len(points) >= 3 and np.abs(points).max() < MAX_COORDINATE else None


def _expanded(text: str) -> list[int]:
    """The run lengths in COCO's string form, which pycocotools has no way to show."""
    if text.startswith(("b'", 'b"')):  # Saved with str() rather than decode().
        text = text[2:-1].replace("\\\\", "\\")
    digits = np.frombuffer(text.encode("ascii"), np.uint8).astype(np.int64) - ord("0")
    if not len(digits) or digits[-1] & 32 or (digits >> 6).any():
        raise ValueError("its counts are not in COCO's string form")
    # Five bits to a character, the lowest first; bit 5 says that more follow, bit 4 is the sign.
    ends = np.flatnonzero(digits < 32) + 1
    lengths = np.diff(ends, prepend=0)
    shifts = 5 * (np.arange(len(digits)) - np.repeat(ends - lengths, lengths))
    counts = np.add.reduceat((digits & 31) << shifts, ends - lengths)
    counts -= (digits[ends - 1] >> 4) << 5 * lengths
    # From the fourth on, each is the difference to the one two places back.
    counts[1::2], counts[2::2] = counts[1::2].cumsum(), counts[2::2].cumsum()
    return counts.tolist()
