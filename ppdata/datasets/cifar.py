"""CIFAR-10 and CIFAR-100, held in memory."""

import os
import re
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt

from ppdata.datasets.base import Dataset, OpList, Rows, as_classes
from ppdata.datasets.download import download as fetch
from ppdata.datasets.pickles import read_pickle
from ppdata.errors import ConfigError, DataError
from ppdata.image.lazy import Form, Image
from ppdata.image.sources import Pixels
from ppdata.ops.chain import Chain
from ppdata.ops.context import Context
from ppdata.ops.interpolation import Backend
from ppdata.params import IgnoringCase, PathName, checked
from ppdata.registry import register_dataset
from ppdata.sample import Sample

MAX_UNPACKED_BYTES = 2 << 30
DOWNLOAD_URL = "https://dataset.bj.bcebos.com/cifar/"
DOWNLOAD_FOLDER = "~/.cache/paddle/dataset/cifar"

Mode = Annotated[Literal["train", "test"], IgnoringCase]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


@register_dataset
class Cifar10(Dataset):
    """CIFAR-10, from the Python archive or its unpacked folder at `data_file`.

    Without `data_file`, the archive is Paddle's in `~/.cache/paddle/dataset/cifar`. The ops get a
    PIL image with the backend `pil`, and a float32 array of 0 to 255 with `cv2`.

    With `transform_ops`, an item is (image, label). With the weak and strong lists in its place,
    it is one view for each list and then the label.

    `sample_per_label` keeps that many images of each class, repeated `expand_labels` times.
    `split_seed` alone decides which, so all ranks and a resumed run have the same.
    """

    class_num = 10
    _archive, _md5 = "cifar-10-python.tar.gz", "c58f30108f718f92721af3b95e74349a"
    _unpacked, _label_key, _default_backend = "cifar-10-batches-py", "labels", "cv2"
    _train_files, _test_files = r"data_batch_\d+", "test_batch"

    transform_ops = OpList("_plain", "transform_ops")
    transform_ops_weak = OpList("_weak", "transform_ops_weak")
    transform_ops_strong = OpList("_strong", "transform_ops_strong")
    transform_ops_strong2 = OpList("_strong2", "transform_ops_strong2")
    _plain: Chain
    _weak: Chain
    _strong: Chain
    _strong2: Chain

    @checked
    def __init__(
        self,
        data_file: PathName | None = None,
        mode: Mode = "train",
        download: bool = True,
        backend: Backend | None = None,
        sample_per_label: PositiveInt | None = None,
        expand_labels: PositiveInt = 1,
        transform_ops: Any = None,
        transform_ops_weak: Any = None,
        transform_ops_strong: Any = None,
        transform_ops_strong2: Any = None,
        split_seed: Seed = 0,
    ) -> None:
        self.transform_ops = transform_ops
        self.transform_ops_weak = transform_ops_weak
        self.transform_ops_strong = transform_ops_strong
        self.transform_ops_strong2 = transform_ops_strong2
        self._views()
        self.mode, self.backend = mode, backend or self._default_backend
        self.data_file = data_file or self._archive_in(DOWNLOAD_FOLDER, download)
        planes, labels = self._read(self.data_file)
        if sample_per_label:
            chosen = self._choose(labels, sample_per_label, split_seed)
            planes, labels = planes[chosen], np.tile(labels[chosen], expand_labels)
        self._pixels = np.stack([*planes.reshape(-1, 3, 32, 32).swapaxes(0, 1)], axis=-1)
        self._pixels.flags.writeable = False  # Once, rather than for each sample.
        self._length, self._checksum = len(labels), zlib.crc32(self._pixels.data)
        self.labels = labels

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "labels" and len(value := np.array(value)) != len(self):
            raise DataError(f"there are {len(self):,} images and {len(value):,} labels")
        super().__setattr__(name, value)

    def __len__(self) -> int:
        return self._length

    def item(self, index: int, context: Context) -> Any:
        pixels, label = self._pixels[index % len(self._pixels)], self.labels[index]
        if self.backend == "pil":
            sample = Sample(Image(Pixels(pixels), Form.PIL), label)
        else:
            sample = Sample(Image(Pixels(pixels.astype(np.float32)), Form.HWC), label)
        if self._plain.ops:
            sample = self._plain(sample, context)
            return sample.image, sample.label
        return *[chain(sample, context).image for chain in self._views()], label

    def _views(self) -> tuple[Chain, ...]:
        weak, strong, strong2 = self._weak, self._strong, self._strong2
        if self._plain.ops or not (weak.ops or strong.ops or strong2.ops):
            return (self._plain,)
        if not (weak.ops and strong.ops):
            raise ConfigError("give both transform_ops_weak and transform_ops_strong")
        return (weak, strong, strong2) if strong2.ops else (weak, strong)

    @property
    def data(self) -> Sequence[tuple[np.ndarray, Any]]:
        """Each sample as the archive has it: 3,072 bytes in CHW order, and the label."""

        def row(index: int) -> tuple[np.ndarray, Any]:
            planes = self._pixels[index % len(self._pixels)].transpose(2, 0, 1).ravel()
            planes.flags.writeable = False
            return planes, self.labels[index]

        return Rows(len(self), row)

    def class_labels(self) -> np.ndarray | None:
        return as_classes(self.labels, len(self))

    def _identifying_bytes(self) -> list[Any]:
        return [b"%d" % self._checksum]

    def _archive_in(self, folder: str, download: bool) -> str:
        folder = os.path.abspath(os.path.expanduser(folder))
        archive = os.path.join(folder, self._archive)
        for path in (archive, os.path.join(folder, self._unpacked)):
            if os.path.exists(path):
                return path
        if not download:
            raise DataError(f"download is off; put the archive at {archive}, or set data_file")
        fetch(DOWNLOAD_URL + self._archive, self._md5, archive)
        return archive

    def _read(self, path: str) -> tuple[np.ndarray, np.ndarray]:
        wanted = re.compile(self._train_files if self.mode == "train" else self._test_files)
        try:
            found = dict(self._unpickle(path, wanted))
        except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
            raise DataError(f"cannot read {path} as {self._archive}: {error}") from None
        if not found:
            raise DataError(f"{path} has no {self.mode} files; expected {self._archive}")
        numbers = {int(number) for name in found for number in re.findall(r"\d+", name)}
        if gaps := set(range(1, min(max(numbers, default=0), 5))) - numbers:
            raise DataError(f"{path} lacks data_batch_{min(gaps)}")
        batches = [self._arrays(found[name], f"{name} in {path}") for name in sorted(found)]
        planes, labels = map(np.concatenate, zip(*batches, strict=True))
        return planes, labels

    def _unpickle(self, path: str, wanted: re.Pattern[str]) -> Iterator[tuple[str, Any]]:
        if os.path.isdir(path):
            inner = os.path.join(path, self._unpacked)
            folder = inner if os.path.isdir(inner) else path
            for name in filter(wanted.fullmatch, os.listdir(folder)):
                with open(os.path.join(folder, name), "rb") as file:
                    yield name, read_pickle(file, os.path.getsize(file.name), file.name)
            return
        with tarfile.open(path) as archive:
            for member in archive:
                _check_unpacked(member.offset_data + member.size, path)
                name = os.path.basename(member.name)
                if member.isfile() and wanted.fullmatch(name):
                    content: Any = archive.extractfile(member)
                    yield name, read_pickle(content, member.size, f"{name} in {path}")
            stream: Any = archive.fileobj
            while stream.read(1 << 20):  # gzip tests its checksum only at the very end.
                _check_unpacked(stream.tell(), path)

    def _arrays(self, batch: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
        planes, labels = (
            batch.get(key.encode(), batch.get(key)) if isinstance(batch, dict) else None
            for key in ("data", self._label_key)
        )
        if isinstance(planes, np.ndarray) and (planes.dtype, planes.shape[1:]) == ("u1", (3072,)):
            labels = as_classes(labels, len(planes))
            if labels is not None and ((labels >= 0) & (labels < self.class_num)).all():
                return planes, labels.astype(np.int64)
        raise DataError(
            f"{name} should hold 'data', rows of 3,072 bytes, and {self._label_key!r}, a class "
            f"below {self.class_num} for each"
        )

    def _choose(self, labels: np.ndarray, count: int, seed: int) -> np.ndarray:
        rng = np.random.RandomState(seed)  # Its stream never changes with NumPy's version.
        chosen = []
        for label in range(self.class_num):
            members = np.flatnonzero(labels == label)
            if len(members) < count:
                problem = f"class {label} has only {len(members):,} images, got {count:,}"
                raise ConfigError(problem, "sample_per_label")
            chosen.append(rng.choice(members, count, replace=False))
        return np.concatenate(chosen)


@register_dataset
class Cifar100(Cifar10):
    """CIFAR-100 with its fine labels, as Cifar10. The backend is `pil` unless one is given."""

    class_num = 100
    _archive, _md5 = "cifar-100-python.tar.gz", "eb9058c3a382ffc7106e4002c42a8d85"
    _unpacked, _label_key, _default_backend = "cifar-100-python", "fine_labels", "pil"
    _train_files, _test_files = "train", "test"


def _check_unpacked(nbytes: int, path: str) -> None:
    if nbytes > MAX_UNPACKED_BYTES:
        raise DataError(f"{path} holds more than the limit of {MAX_UNPACKED_BYTES:,} bytes")
