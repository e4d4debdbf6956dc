"""Face recognition: a training list, and pairs to verify."""

import json
import os
from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field

from ppdata.datasets import lines
from ppdata.datasets.base import Dataset, OpList, Rows
from ppdata.datasets.common import CommonDataset
from ppdata.datasets.files import FileList, require_folder
from ppdata.datasets.listfile import ListFile
from ppdata.datasets.pickles import read_pickle
from ppdata.errors import DataError
from ppdata.image.lazy import Form, Image
from ppdata.ops.chain import Chain
from ppdata.ops.context import Context
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset
from ppdata.sample import Sample
from ppdata.text import read_text

Benchmark = Literal["agedb_30", "cfp_fp", "lfw", "cplfw", "calfw"]
BENCHMARKS: tuple[Benchmark, ...] = get_args(Benchmark)
"""A set's id is its position here."""

MAX_CONF_BYTES = 1 << 16


@register_dataset
class AdaFaceDataset(CommonDataset):
    """Lines of `name label`. The ops, listed under `transform`, get an RGB PIL image."""

    transform = transform_ops = _transform_ops = OpList("chain", "transform")

    @checked
    def __init__(self, root_dir: PathName, label_path: PathName, transform: Any = None) -> None:
        require_folder(root_dir, "root_dir")
        super().__init__(root_dir, label_path, transform)

    def _load_anno(self) -> None:
        images, numbers = self._read_list(lines.name_and_label)
        self._keep(images, labels=numbers[:, 0])

    @property
    def samples(self) -> Sequence[tuple[str, int]]:
        """Each path with its label."""
        return Rows(len(self), lambda index: (self.images[index], int(self.labels[index])))

    def _image(self, index: int, context: Context) -> Image:
        return super()._image(index, context).decode("pil").as_form(Form.PIL)


class Pairs(Dataset):
    """A flag in `labels` for each pair of images. It says whether they match, so it is no class."""

    chain: Chain
    labels: np.ndarray
    transform_ops = _transform_ops = OpList("chain", "transform_ops")

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, np.array(value, np.int64) if name == "labels" else value)

    def __len__(self) -> int:
        return len(self.labels)

    def _pair(self, left: Image, right: Image, index: int, context: Context) -> tuple[Any, ...]:
        images = [self.chain(Sample(image), context).image for image in (left, right)]
        return *images, self.labels[index]

    def _identifying_bytes(self) -> list[Any]:
        return [*super()._identifying_bytes(), self.labels.tobytes()]


@register_dataset
class FaceEvalDataset(Pairs):
    """Lines of `left right flag`, where 1 means the same person. Gives (left, right, flag)."""

    @checked
    def __init__(
        self,
        dataset_root: PathName,
        pair_label_path: PathName,
        transform_ops: Any = None,
        delimiter: str | None = None,
    ) -> None:
        self.transform_ops = transform_ops
        require_folder(dataset_root, "dataset_root")
        parse = partial(lines.pair_and_flag, delimiter=delimiter)
        rows = ListFile(pair_label_path, dataset_root, parse, label_column=2).rows()
        left, right, flags = zip(*(row for _, row in rows), strict=True)
        self._left, self._right = FileList(dataset_root, left), FileList(dataset_root, right)
        self.labels = np.array(flags)

    def item(self, index: int, context: Context) -> Any:
        left, right = self._left.open(index, context), self._right.open(index, context)
        return self._pair(left, right, index, context)

    def describe(self, index: int) -> str:
        return f"{self._left[index]} or {self._right[index]}"


@register_dataset
class FiveFaceEvalDataset(Pairs):
    """The pairs in `<val_data_path>/<target>.bin`, as InsightFace packs them, target by target.

    Gives (left, right, flag, set id). The ids of agedb_30, cfp_fp, lfw, cplfw and calfw are 0 to 4.
    """

    @checked
    def __init__(
        self,
        val_data_path: PathName,
        val_targets: Benchmark | Annotated[tuple[Benchmark, ...], Field(min_length=1)] = (
            "agedb_30",
            "cfp_fp",
            "lfw",
        ),
        transform_ops: Any = None,
    ) -> None:
        self.transform_ops = transform_ops
        files: list[bytes] = []
        flags, set_ids = [], []
        for target in [val_targets] if isinstance(val_targets, str) else val_targets:
            more_files, more_flags = _read_bin(os.path.join(val_data_path, f"{target}.bin"))
            files += more_files
            flags.append(more_flags)
            set_ids += [BENCHMARKS.index(target)] * len(more_flags)
        self._files = tuple(files)
        self.labels, self._set_ids = np.concatenate(flags), np.array(set_ids, np.int64)

    def item(self, index: int, context: Context) -> Any:
        left, right = map(Image.wrap, self._files[2 * index : 2 * index + 2])
        return *self._pair(left, right, index, context), self._set_ids[index]

    def describe(self, index: int) -> str:
        first = int(np.argmax(self._set_ids == self._set_ids[index]))
        return f"pair {index - first} of {BENCHMARKS[self._set_ids[index]]}.bin"


def _read_bin(path: str) -> tuple[list[bytes], np.ndarray]:
    try:
        with open(path, "rb") as file:
            content = read_pickle(file, os.path.getsize(path), path)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from None
    try:
        files, flags = content
        files, flags = [bytes(memoryview(file)) for file in files], np.ravel(flags)
        if len(files) == 2 * len(flags) and np.isin(flags, (0, 1)).all():
            return files, flags
    except (TypeError, ValueError):
        pass
    raise DataError(f"{path} should hold encoded images, and a flag of 0 or 1 for every two")


@register_dataset
class FiveValidationDataset(Dataset):
    """AdaFace's five validation sets, as stored arrays. Gives (image, flag, set id, index).

    The rows come from `concat_mem_file_name` or, if there is no such file, from each set's
    `<name>/memfile/mem_file.dat`. A flag in `<name>_list.npy` covers two rows.
    """

    @checked
    def __init__(self, val_data_path: PathName, concat_mem_file_name: PathName) -> None:
        require_folder(val_data_path, "val_data_path")
        stems = [os.path.join(val_data_path, name) for name in BENCHMARKS]
        flags = [_read_flags(f"{stem}_list.npy").repeat(2) for stem in stems]
        counts = [len(part) for part in flags]
        self._flags = np.concatenate(flags)
        self._set_ids = np.arange(len(counts), dtype=np.int64).repeat(counts)
        paths = [os.path.join(stem, "memfile", "mem_file.dat") for stem in stems]
        if os.path.exists(concat_mem_file_name):
            paths, counts = [concat_mem_file_name], [sum(counts)]
        self._arrays = tuple(map(_map_rows, paths, counts))
        self._starts = (0, *accumulate(counts))

    def __len__(self) -> int:
        return len(self._flags)

    def item(self, index: int, context: Context) -> Any:
        part = bisect_right(self._starts, index) - 1
        row = np.array(self._arrays[part][index - self._starts[part]])
        return row, self._flags[index], self._set_ids[index], index

    def _identifying_bytes(self) -> list[Any]:
        return [self._flags.tobytes()]


def _read_flags(path: str) -> np.ndarray:
    try:
        return np.array(
            np.load(path, mmap_mode="r")
        ).ravel()  # Mapped, its header cannot overstate.
    except (OSError, ValueError, EOFError) as error:
        raise DataError(f"cannot read {path}: {error}") from None


def _map_rows(path: str, count: int) -> np.ndarray:
    text = read_text(f"{path}.conf", MAX_CONF_BYTES)
    try:
        layout = json.loads(text)
        dtype = np.dtype(layout["dtype"])
        if dtype.kind not in "iuf":
            raise ValueError(f"{dtype} is no type of pixels")
        rows = np.memmap(path, dtype, "r", shape=tuple(layout["shape"]))
    except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise DataError(
            f"cannot read {path} with the shape and dtype in its .conf: {error}"
        ) from None
    if len(rows) != count:
        raise DataError(f"{path} has {len(rows):,} rows, and the flags cover {count:,}")
    return rows
