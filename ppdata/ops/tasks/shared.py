"""Parameter types and geometry that the tasks share."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ppdata.geometry import Size
from ppdata.ops.fields import MAX_BORDER, Colour
from ppdata.sample import Sample


def _square(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


Side = Annotated[int, Field(gt=0, le=MAX_BORDER)]
Dims = Annotated[tuple[Side, Side], BeforeValidator(_square)]
"""(height, width), or one number for a square."""
Level = Annotated[int, Field(ge=0, le=255)]
Label = Annotated[int, Field(ge=-(2**31), lt=2**31)]


def size_of(dims: tuple[int, int]) -> Size:
    return Size(dims[1], dims[0])


def fitted(size: Size, within: Size, nearest: bool = False) -> Size:
    """The largest size of the same aspect that fits, rounded down or to the nearest pixel."""
    is_wider = size.width * within.height >= size.height * within.width
    new, old = (within.width, size.width) if is_wider else (within.height, size.height)
    return Size(*((2 * side * new + nearest * old) // (2 * old) or 1 for side in size))


def resized(sample: Sample, size: Size, method: str = "bilinear", backend: str = "cv2") -> Sample:
    return sample if size == sample.size else sample.resize(size, method, backend)


def padded(sample: Sample, size: Size, fill: Colour, mask_fill: int | None = None) -> Sample:
    """Add to the right and the bottom whatever the image lacks of `size`."""
    right, bottom = max(size.width - sample.size.width, 0), max(size.height - sample.size.height, 0)
    return sample.pad((0, 0, right, bottom), fill, mask_fill=mask_fill)
