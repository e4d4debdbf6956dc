"""A list of records, packed: forked workers would copy Python objects as they read them."""

import copy as copying
import hashlib
import os
import pickle
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ppdata.datasets.annotations import Ragged
from ppdata.datasets.files import FileList
from ppdata.errors import BadSampleError, ConfigError
from ppdata.image.sources import File


class DatasetFromList(Sequence[Any]):
    """Each read gives a private copy of a record.

    Without `serialize` the list is kept as it is, and `copy` says whether reads are copies.
    """

    def __init__(self, lst: Iterable[Any], copy: bool = True, serialize: bool = True) -> None:
        records = list(lst)
        self._copies = copy
        self._records = Ragged.from_bytes(map(pickle.dumps, records)) if serialize else records
        # Taken now, because unpacking every record again takes seconds.
        fields = [record if isinstance(record, Mapping) else {} for record in records]
        names: list[Any] = [record.get("file_name") for record in fields]
        has_files = all(name and isinstance(name, str | os.PathLike) for name in names)
        self.files = FileList.of(names) if names and has_files else None
        self.sizes = np.array(list(map(_stated_size, fields)), np.int64).reshape(-1, 2)
        """Each record's (width, height), or zeros."""
        self.digest = hashlib.sha256(repr(list(map(_identity, fields))).encode()).hexdigest()[:32]

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: Any) -> Any:
        number = range(len(self))[index]
        if isinstance(number, range):
            return [self[one] for one in number]
        record = self._records[number]
        if isinstance(self._records, Ragged):
            return pickle.loads(record.data)
        return copying.deepcopy(record) if self._copies else record


def _identity(record: Mapping[str, Any]) -> tuple[str, str, int]:
    """What tells records apart, wherever their folder is."""
    objects = record.get("annotations")
    count = len(objects) if isinstance(objects, list) else 0
    name, id_ = record.get("file_name"), record.get("image_id")
    return (
        os.path.basename(name) if isinstance(name, str | os.PathLike) else "",
        str(id_) if isinstance(id_, str | int | np.integer) else "",
        count,
    )


def _stated_size(record: Mapping[str, Any]) -> tuple[int, int]:
    width, height = record.get("width"), record.get("height")
    return (int(width), int(height)) if width and height else (0, 0)


def size_of(record: Any) -> tuple[int, int]:
    """(width, height) as the record states it, or else from its file's header."""
    fields = record if isinstance(record, Mapping) else {}
    if all(size := _stated_size(fields)):
        return size
    if not fields.get("file_name"):
        problem = "needs records with 'width' and 'height', or a 'file_name'"
        raise ConfigError(f"{problem}; turn it off, or give group_ids", "aspect_ratio_grouping")
    try:
        return File(os.fspath(fields["file_name"])).size
    except BadSampleError:  # That is for the step that meets it.
        return 0, 0
