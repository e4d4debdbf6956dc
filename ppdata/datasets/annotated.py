"""What the detection, segmentation and keypoint data sets share.

A reader takes its own parameters and `**options`, and hands the options on unread, with a
FileList and an annotation table or a way to load masks.
"""

from __future__ import annotations

import logging
import operator
from collections.abc import Mapping
from typing import Any

from ppdata.datasets.annotated_options import (
    Options,
)
from ppdata.datasets.base import Dataset
from ppdata.datasets.files import FileList
from ppdata.errors import DataError
from ppdata.geometry import Size
from ppdata.image.floats import to_floats
from ppdata.image.lazy import Image
from ppdata.image.sources import File
from ppdata.ops.base import Op
from ppdata.ops.chain import Chain
from ppdata.ops.collates import resize_for_batch
from ppdata.ops.context import Context, context_alone
from ppdata.ops.decoding import DecodeImage
from ppdata.ops.switches import Switches
from ppdata.sample import Sample
from ppdata.targets import Targets, Unstacked

logger = logging.getLogger("ppdata")


class AnnotatedFiles(Dataset):
    """Images with targets. A DecodeImage that comes first among the ops replaces `decode`."""

    def __init__(self, images: FileList, options: Options, decode: DecodeImage, *later: Op) -> None:
        self.images = images
        self.chain = chain = options.chain()
        self.transforms = chain.ops
        if chain.ops and isinstance(chain.ops[0], DecodeImage):
            decode = chain.ops[0]
        self.loading = Chain([decode, *later], "loading")
        """What a partner gets too."""
        chain.follow(self.loading)

    def __len__(self) -> int:
        return len(self.images)

    def describe(self, index: int) -> str:
        return self.images[index]

    def candidates(self, with_objects: bool) -> Any:
        return range(len(self))

    def sample(self, index: int, context: Context) -> Sample:
        """An image and its targets, before the ops."""
        image = self.images.open(index, context)
        file = image.source
        assert isinstance(file, File)
        file.recipe = self.chain.recipe
        decode, *later = self.loading.ops
        sample = decode.apply(Sample(image), context)
        sample.targets = self._targets(index, file, context)
        for op in later:
            sample = op.apply(sample, context)
        if isinstance(sample.image.source, File):
            sample.image.source.settled = sample.image.steps
        return sample

    def item(self, index: int, context: Context) -> Any:
        context.pool = self
        sample = self.chain(self.sample(index, context), context)
        if context.batch_resize:
            sample = resize_for_batch(sample, context.batch_resize)
        assert sample.targets is not None
        return self._fields(index, sample.image, sample.targets, context)

    def __getitem__(self, index: int) -> Any:
        context = context_alone(switched_off=Switches([self.chain]).off)
        return rendered(self.item(range(len(self))[operator.index(index)], context))

    def _targets(self, index: int, file: File, context: Context) -> Targets:
        raise NotImplementedError

    def _fields(self, index: int, image: Image, targets: Targets, context: Context) -> Any:
        raise NotImplementedError

    def _report(self, removed: Mapping[str, int]) -> None:
        if counts := [f"{count:,} {what}" for what, count in removed.items() if count]:
            logger.warning("%s left out %s", type(self).__name__, ", ".join(counts))


def rendered(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(rendered, value))
    if isinstance(value, dict):
        return {key: rendered(field) for key, field in value.items()}
    if isinstance(value, Unstacked):
        return value.array
    return value.write_planes() if isinstance(value, Image) else value


def checked_size(file: File, stated: Size, source: str) -> Size:
    """The image's size, upright or as stored: whichever `source` refers to."""
    file.stated_size = stated if all(stated) else None
    if file.stated_size not in (None, file.size):
        raise DataError(
            f"{file.origin!s} is {file.size}, but {source} is {stated}, with or without the "
            "EXIF orientation; was the image resized or turned after it was annotated?"
        )
    return file.size


def as_floats(image: Image) -> Image:
    return image.then(to_floats(1, image.channels)) if image.is_8_bit else image
