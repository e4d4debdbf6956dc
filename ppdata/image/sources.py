"""Where an image's pixels come from: an array, or a file that is decoded as little as possible."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Literal

import numpy as np
import PIL.Image

from ppdata.errors import BadSampleError
from ppdata.geometry import Box, Size
from ppdata.image.cache import Cache, Record, best_point
from ppdata.image.decode import Encoded
from ppdata.image.preload import preload
from ppdata.image.steps import Crop, ReverseChannels, Step, run_steps, window_needed
from ppdata.image.timing import SPENT

Backend = Literal["cv2", "pil"]

MAX_FILE_BYTES = 1 << 31

# Windows would translate line ends, and elsewhere opening a pipe would wait for a writer.
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


def _read_file(path: str) -> bytes:
    """In four system calls, where `open` takes seven. On a network each may be a round trip."""
    descriptor = os.open(path, _READ_FLAGS)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise BadSampleError("it is a folder, a device or a pipe")
        if status.st_size > MAX_FILE_BYTES:
            raise BadSampleError(f"larger than the limit of {MAX_FILE_BYTES:,} bytes")
        data = os.read(descriptor, status.st_size)
        while len(data) < status.st_size:
            if not (more := os.read(descriptor, status.st_size - len(data))):
                break
            data += more
        return data
    finally:
        os.close(descriptor)


class Pixels:
    """Pixels that are in memory already. They are never written to."""

    __slots__ = ("array", "size")

    def __init__(self, array: np.ndarray) -> None:
        if array.flags.writeable:
            array = array.view()
            array.flags.writeable = False
        self.array = array
        self.size = Size(array.shape[1], array.shape[0])

    def render(self, steps: Sequence[Step]) -> np.ndarray:
        return run_steps(self.array, steps)


class PillowPixels(Pixels):
    """An RGB PIL image, which is converted only if its pixels are needed."""

    __slots__ = ("_image",)

    def __init__(self, image: PIL.Image.Image) -> None:
        self._image = image
        self.size = Size(*image.size)

    def __getattr__(self, name: str) -> np.ndarray:
        if name != "array":
            raise AttributeError(name)
        self.array = np.asarray(self._image)
        return self.array


class File:
    """An image file, by path or as bytes. It belongs to one sample, and opens only when it must.

    With a `cache`, `number` is the file's entry in it.
    """

    __slots__ = (
        "_encoded",
        "_record",
        "_stamp",
        "backend",
        "bgr",
        "cache",
        "may_reduce",
        "number",
        "origin",
        "recipe",
        "reduction",
        "settled",
        "stated_size",
    )

    def __init__(self, origin: str | bytes, cache: Cache | None = None, number: int = 0) -> None:
        self.origin = origin
        self.cache = cache
        self.number = number
        self.backend: Backend = "cv2"
        self.bgr = False
        self.may_reduce = False
        self.reduction = 1
        self.recipe = 0
        """Identifies the op chain, which decides what the cached pixels are."""
        self.settled: Sequence[Step] = ()
        """The first steps, as far as they are the same in every epoch."""
        self.stated_size: Size | None = None
        """The size that annotations refer to. It says whether they heed the EXIF orientation."""
        self._encoded: Encoded | None = None
        self._record: Record | None = None
        self._stamp: int | None = None

    @property
    def size(self) -> Size:
        record = self._look_up()
        return record.source_size if record else self.encoded().size.reduced(self.reduction)

    @property
    def reducible(self) -> bool:
        record = self._look_up()
        return record.reducible if record else self.encoded().reducible

    def reduced(self, reduction: int) -> File:
        """The same file, decoded at a half, a quarter or an eighth of its size."""
        if self.cache and self._look_up() is None:
            self._keep_index(self.cache)  # Also records the size, so the file stays shut later.
        smaller = File(self.origin, self.cache, self.number)
        smaller.backend, smaller.bgr, smaller.recipe = self.backend, self.bgr, self.recipe
        smaller.reduction, smaller._encoded = reduction, self._encoded
        smaller.stated_size = self.stated_size
        if self.cache and self._stamp is not None:  # It may be read already, so no newer stamp.
            smaller._stamp = self._stamp
            smaller._record = self.cache.find(self.number, reduction, self._stamp)
        return smaller

    def read(self) -> bytes:
        if self._encoded is not None:
            return self._encoded.data
        if not isinstance(self.origin, str):
            return self.origin
        started = perf_counter()
        try:
            return _read_file(self.origin)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
            raise BadSampleError(f"cannot read the file: {error.strerror}") from None
        finally:
            SPENT.read += perf_counter() - started

    def encoded(self) -> Encoded:
        if self._encoded is None:
            data, started = self.read(), perf_counter()
            self._encoded = Encoded(data, self.backend)
            if self._encoded.size != self.stated_size == self._encoded.size[::-1]:
                self.backend = "pil" if self.backend == "cv2" else "cv2"
                self._encoded = Encoded(data, self.backend)
            SPENT.decode += perf_counter() - started
        return self._encoded

    def as_mask(self, load: Callable[[bytes], np.ndarray]) -> np.ndarray:
        """The HW array that `load` makes of the file's bytes. The cache keeps a uint8 one."""
        record, cache = self._look_up(), self.cache
        if record:
            width, height = record.source_size
            return record.array.ravel()[: width * height].reshape(height, width)
        data, started = self.read(), perf_counter()
        mask = load(data)
        SPENT.decode += perf_counter() - started
        if cache and mask.dtype == np.uint8 and cache.has_room_for_pixels(mask.nbytes):
            assert self._stamp is not None
            triples = np.resize(mask, (1, -(-mask.size // 3), 3))  # It holds three channels.
            cache.keep(self.number, 1, self._stamp, Record(Size(*mask.T.shape), False, 0, triples))
        return mask

    def render(self, steps: Sequence[Step]) -> np.ndarray:
        record, cache = self._look_up(), self.cache
        if cache is None:
            return self._decode(steps, None)
        if record and record.steps is not None:
            if record.steps > len(self.settled):  # A partner has not had the ops of its chain.
                return self._decode(steps, None)
            cache.count_hit()
            pixels, steps = record.array, steps[record.steps :]
            if steps and isinstance(steps[0], Crop):
                pixels, steps = steps[0].run(pixels), steps[1:]
            preload(pixels)
            return run_steps(pixels, steps)
        point, nbytes = best_point(self.size, self.settled)
        if cache.has_room_for_pixels(nbytes):
            pixels = self._decode(steps[:point], None)
            self._keep(cache, pixels, point)
            return run_steps(pixels, steps[point:])
        if record:
            cache.count_hit(index=True)
        else:
            record = self._keep_index(cache)
        return self._decode(steps, record.array if record and len(record.array) else None)

    def _look_up(self) -> Record | None:
        if self.cache is not None and self._stamp is None:
            # Stamped before it is read, so a change in between is seen in the next epoch.
            self._stamp = self.cache.stamp(self.origin, self.recipe)
            self._record = self.cache.find(self.number, self.reduction, self._stamp)
        return self._record

    def _keep(self, cache: Cache, array: np.ndarray, steps: int | None) -> Record:
        assert self._stamp is not None
        record = Record(self.size, self.reducible, steps, array)
        cache.keep(self.number, self.reduction, self._stamp, record)
        return record

    def _keep_index(self, cache: Cache) -> Record | None:
        if self.reduction > 1:  # One index serves every reduction.
            assert self._stamp is not None
            record = cache.find(self.number, 1, self._stamp)
            return record if record and record.steps is None else None
        if not cache.has_room_for_index():
            return None
        encoded, started = self.encoded(), perf_counter()
        index = encoded.build_index()
        SPENT.decode += perf_counter() - started
        # An empty index records that the file has none, so it is scanned only once.
        return self._keep(cache, np.empty(0, np.uint8) if index is None else index, None)

    def _decode(self, steps: Sequence[Step], index: np.ndarray | None) -> np.ndarray:
        size = self.encoded().size.reduced(self.reduction)
        if size != self.size:
            raise BadSampleError("the file changed while it was being read")
        window, started = window_needed(size, steps), perf_counter()
        pixels = self.encoded().decode(window, index=index, reduction=self.reduction)
        SPENT.decode += perf_counter() - started
        if self.bgr:
            pixels = ReverseChannels().run(pixels)
        start = Box(0, 0, *size)
        if steps and isinstance(steps[0], Crop):
            start, steps = steps[0].box, steps[1:]
        if window != start:  # What lies outside the window cannot reach the result.
            canvas = np.empty((start.height, start.width, 3), np.uint8)
            window._replace(x=window.x - start.x, y=window.y - start.y).of(canvas)[...] = pixels
            pixels = canvas
        return run_steps(pixels, steps)
