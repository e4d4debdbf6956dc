"""The base of the segmentation data sets."""

import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ppdata.datasets.annotated import AnnotatedFiles, checked_size
from ppdata.datasets.annotated_options import (
    SegmentationOptions,
)
from ppdata.datasets.files import FileList
from ppdata.errors import BadSampleError, DataError
from ppdata.geometry import Size
from ppdata.image.lazy import Form, Image
from ppdata.image.mask import Mask
from ppdata.image.sources import File, Pixels
from ppdata.ops.context import Context
from ppdata.ops.decoding import DecodeImage
from ppdata.ops.normalize import NormalizeImage
from ppdata.registry import construct
from ppdata.sample import Sample
from ppdata.targets import Targets

_IMAGENET_STATISTICS = NormalizeImage()


class SegmentationFiles(AnnotatedFiles):
    """Gives a float32 CHW RGB image and an int64 mask. A reader implements `load_mask`.

    `masks` are the mask files, in the order of `images`, or None where masks are drawn. A mask's
    values are positions in `classes`, or `ignore_label`. An image that the ops leave in 8 bits is
    normalised with ImageNet's statistics.
    """

    def __init__(
        self,
        images: FileList,
        masks: FileList | None,
        classes: Sequence[str],
        ignore_label: int | None = None,
        removed: Mapping[str, int] | None = None,
        /,
        **options: Any,
    ) -> None:
        self.options = given = construct(SegmentationOptions, options)
        count = min(given.max_num_samples or len(images), len(images))
        self._report({**(removed or {}), "images beyond max_num_samples": len(images) - count})
        if count < len(images):
            images = FileList(images.root, map(images.name, range(count)))
            masks = masks and FileList(masks.root, map(masks.name, range(count)))
        super().__init__(images, given, DecodeImage())
        self.masks = masks
        self.classes = tuple(classes)
        self.ignore_label = ignore_label
        self._mask_recipe = zlib.crc32(repr((type(self), self.classes, ignore_label)).encode())

    def load_mask(self, index: int, data: bytes | None) -> np.ndarray:
        """The (height, width) integer mask of an image, from the bytes of its mask file.

        Raise BadSampleError if those cannot be decoded. The base checks the size and the values,
        names the file in errors, and caches the result.
        """
        raise NotImplementedError

    def _targets(self, index: int, file: File, context: Context) -> Targets:
        name = "its mask" if self.masks is None else f"its mask {self.masks[index]}"
        load = partial(self._checked_mask, index)
        try:
            if self.masks is None:
                mask = load(None)
            else:
                mask_file = context.open_file(self.masks[index], self.masks, index)
                mask_file.recipe = self._mask_recipe
                mask = mask_file.as_mask(load)
        except DataError as error:
            kind = BadSampleError if isinstance(error, BadSampleError) else DataError
            raise kind(f"{name}: {error}") from None
        checked_size(file, Size(*mask.T.shape), name)
        return Targets(mask=Mask.of(mask), mask_fill=self.ignore_label or 0)

    def _checked_mask(self, index: int, data: bytes | None) -> np.ndarray:
        mask, count, ignored = self.load_mask(index, data), len(self.classes), self.ignore_label
        low, high = int(mask.min()), int(mask.max())
        if low < 0 or high >= count + (ignored == count):
            strays = mask[(mask < 0) | (mask >= count)]
            if (wrong := strays if ignored is None else strays[strays != ignored]).size:
                raise DataError(
                    f"the value {wrong[0]} is neither one of the {count} classes nor "
                    f"the ignore label ({ignored})"
                )
        return mask.astype(np.uint8 if low >= 0 and high < 256 else np.int32, copy=False)

    def _fields(self, index: int, image: Image, targets: Targets, context: Context) -> Any:
        assert targets.mask is not None
        if image.is_8_bit:
            image = _IMAGENET_STATISTICS.apply(Sample(image), context).image
        return image, Image(Pixels(targets.mask.pixels()[..., None]), Form.MASK)
