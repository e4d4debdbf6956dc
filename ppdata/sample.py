"""What flows through an op chain."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ppdata.geometry import Box, Size
    from ppdata.image.lazy import Image
    from ppdata.image.steps import Fill, PadMode, Step


@dataclass(slots=True)
class Sample:
    """A lazy image and what belongs to it. Each primitive returns a new sample."""

    image: Image
    label: Any = None
    extras: dict[str, Any] | None = None
    """The other keys, where ops pass a mapping `{"img": ...}`; otherwise None."""

    @property
    def size(self) -> Size:
        return self.image.size

    def with_image(self, image: Image) -> Sample:
        return Sample(image, self.label, self.extras)

    def noting(self, **extras: Any) -> Sample:
        """Add keys, if ops pass a mapping."""
        if self.extras is None:
            return self
        return Sample(self.image, self.label, self.extras | extras)

    def then(self, step: Step) -> Sample:
        """Append any step."""
        return Sample(self.image.then(step), self.label, self.extras)

    def crop(self, box: Box) -> Sample:
        return self.with_image(self.image.crop(box))

    def resize(self, size: Size, interpolation: str = "bilinear", backend: str = "cv2") -> Sample:
        return self.with_image(self.image.resize(size, interpolation, backend))

    def flip(self, horizontal: bool = True, vertical: bool = False) -> Sample:
        return self.with_image(self.image.flip(horizontal, vertical))

    def quarter_turn(self, turns: int) -> Sample:
        """Turn counter-clockwise."""
        return self.with_image(self.image.quarter_turn(turns))

    def pad(self, sides: Sequence[int], fill: Fill = (0,), mode: PadMode = "constant") -> Sample:
        """Add a border whose widths are left, top, right and bottom."""
        return self.with_image(self.image.pad(sides, fill, mode))
