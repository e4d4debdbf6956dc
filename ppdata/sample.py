"""What flows through an op chain."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ppdata.errors import DataError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ppdata.geometry import Box, Size
    from ppdata.image.lazy import Image
    from ppdata.image.steps import Fill, PadMode, Step
    from ppdata.targets import Objects, Targets


@dataclass(slots=True)
class Sample:
    """A lazy image and what belongs to it. Each primitive returns a new sample.

    A primitive that moves pixels moves the targets too. Where it uncovers a part of the mask,
    that becomes `mask_fill`, by default the data set's ignore label.
    """

    image: Image
    label: Any = None
    extras: dict[str, Any] | None = None
    """The other keys, where ops pass a mapping `{"img": ...}`; otherwise None."""
    targets: Targets | None = None

    @property
    def size(self) -> Size:
        return self.image.size

    @property
    def objects(self) -> Objects | None:
        return None if self.targets is None else self.targets.objects

    def with_image(self, image: Image) -> Sample:
        """With other pixels in the same places."""
        if self.targets is not None and image.size != self.size:
            raise DataError(
                f"the image went from {self.size} to {image.size}, and its targets cannot follow; "
                "write the op as a ppdata.Op that calls the sample's crop, resize, pad or flip"
            )
        return Sample(image, self.label, self.extras, self.targets)

    def with_targets(self, **changes: Any) -> Sample:
        """Replace fields of the targets, if there are any."""
        targets = self.targets and replace(self.targets, **changes)
        return Sample(self.image, self.label, self.extras, targets)

    def noting(self, **extras: Any) -> Sample:
        """Add keys, if ops pass a mapping."""
        if self.extras is None:
            return self
        return Sample(self.image, self.label, self.extras | extras, self.targets)

    def then(self, step: Step, mask_fill: int | None = None) -> Sample:
        """Append any step."""
        return self._following(self.image.then(step), mask_fill)

    def crop(self, box: Box) -> Sample:
        sample = self._following(self.image.crop(box))
        return sample if self.targets is None else sample.with_image(sample.image.cropped_early())

    def resize(self, size: Size, interpolation: str = "bilinear", backend: str = "cv2") -> Sample:
        return self._following(self.image.resize(size, interpolation, backend))

    def flip(self, horizontal: bool = True, vertical: bool = False) -> Sample:
        return self._following(self.image.flip(horizontal, vertical))

    def quarter_turn(self, turns: int) -> Sample:
        """Turn counter-clockwise."""
        return self._following(self.image.quarter_turn(turns))

    def pad(
        self,
        sides: Sequence[int],
        fill: Fill = (0,),
        mode: PadMode = "constant",
        mask_fill: int | None = None,
    ) -> Sample:
        """Add a border whose widths are left, top, right and bottom."""
        return self._following(self.image.pad(sides, fill, mode), mask_fill)

    def _following(self, image: Image, mask_fill: int | None = None) -> Sample:
        targets = self.targets
        if targets is not None:
            matrix = image.mapping_to(self.image)
            if matrix is None:
                return self.with_image(image)
            targets = targets.moved(matrix, image.size, mask_fill)
        return Sample(image, self.label, self.extras, targets)
