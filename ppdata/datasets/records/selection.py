"""From registered names to the records to train or test on."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Annotated, Any

from pydantic import BeforeValidator, NonNegativeInt

from ppdata.datasets.records.catalog import DatasetCatalog, MetadataCatalog
from ppdata.datasets.records.packed import DatasetFromList
from ppdata.datasets.records.proposals import load_proposals_into_dataset
from ppdata.datasets.views import ConcatDataset
from ppdata.errors import ConfigError, DataError
from ppdata.params import PathName, checked

logger = logging.getLogger("ppdata")

Names = Annotated[Sequence[str], BeforeValidator(lambda v: (v,) if isinstance(v, str) else v)]
_Objects = Sequence[Mapping[str, Any]]


def get_detection_dataset_dicts(
    names: str | Sequence[str],
    filter_empty: bool = True,
    min_keypoints: int = 0,
    proposal_files: Sequence[Any] | None = None,
    check_consistency: bool = True,
) -> Any:
    """The records of the registered `names`, one set after another.

    Args:
        filter_empty: Leave out images that have no object but crowds.
        min_keypoints: Leave out images with fewer labelled keypoints.
        proposal_files: One for each name.
        check_consistency: Require the same `thing_classes` of all sets, and ids within them.
    """
    return joined(load_sets(names, filter_empty, min_keypoints, proposal_files, check_consistency))


def joined(sets: Sequence[Any]) -> Any:
    if all(isinstance(records, list) for records in sets):
        return list(chain.from_iterable(sets))
    if len(sets) == 1:
        return sets[0]
    return ConcatDataset(DatasetFromList(one) if isinstance(one, list) else one for one in sets)


@checked
def load_sets(
    names: Names,
    filter_empty: bool,
    min_keypoints: NonNegativeInt,
    proposal_files: Sequence[PathName] | None,
    check_consistency: bool = True,
) -> list[Any]:
    """For each name, a list of records, or the data set object that its function gives."""
    if not names:
        raise ConfigError("expected the name of at least one data set")
    if proposal_files is not None and len(proposal_files) != len(names):
        raise ConfigError(f"{len(names)} data sets have {len(proposal_files)} proposal files")
    sets = []
    for name, proposal_file in zip_longest(names, proposal_files or ()):
        records = DatasetCatalog.get(name)
        if isinstance(records, list | tuple | DatasetFromList):
            if not records:
                raise DataError(f"the data set {name!r} is empty")
            if proposal_file:
                records = load_proposals_into_dataset(records, proposal_file)
            records = _filtered(name, list(records), filter_empty, min_keypoints)
            if check_consistency:
                _check_classes(name, records)
        elif proposal_file:
            raise ConfigError(f"{name!r} is no list of records, so it cannot take proposals")
        elif filter_empty or min_keypoints:
            logger.warning("%r is no list of records, so its images are not filtered", name)
        sets.append(records)
    if check_consistency:
        shared_metadata(names, "thing_classes")
    if all(isinstance(records, list) and not records for records in sets):
        raise DataError(f"the filters leave no image of {', '.join(names)}")
    return sets


def shared_metadata(names: Sequence[str], key: str) -> list[Any] | None:
    """The list under `key`, which must be the same in all sets that have it."""
    values = {name: MetadataCatalog.get(name).get(key) for name in names}
    known = [(name, list(value)) for name, value in values.items() if value is not None]
    for name, value in known[1:]:
        if value != known[0][1]:
            raise DataError(f"{known[0][0]!r} and {name!r} have different {key}")
    return known[0][1] if known else None


def _filtered(name: str, records: list[Any], filter_empty: bool, min_keypoints: int) -> list[Any]:
    if not any("annotations" in record for record in records):
        return records
    filters: dict[str, Callable[[_Objects], bool]] = {}
    if filter_empty:
        filters["no objects"] = lambda objects: any(not one.get("iscrowd") for one in objects)
    if min_keypoints:
        filters["too few keypoints"] = lambda objects: _keypoint_count(objects) >= min_keypoints
    for reason, keeps in filters.items():
        kept = [record for record in records if keeps(record.get("annotations") or ())]
        if removed := len(records) - len(kept):
            logger.warning(
                "%s: left out %d of %d images with %s", name, removed, len(records), reason
            )
        records = kept
    return records


def _keypoint_count(objects: _Objects) -> int:
    return sum(flag > 0 for one in objects for flag in one.get("keypoints", ())[2::3])


def _check_classes(name: str, records: list[Any]) -> None:
    if (classes := MetadataCatalog.get(name).get("thing_classes")) is None:
        return
    counts: Counter[int] = Counter()
    for record in records:
        for one in record.get("annotations") or ():
            if not one.get("iscrowd"):
                if (category := one.get("category_id")) not in range(len(classes)):
                    raise DataError(
                        f"{record.get('file_name')} of {name!r} has the category_id {category!r}, "
                        f"and its thing_classes go from 0 to {len(classes) - 1}"
                    )
                counts[category] += 1
    table = ", ".join(f"{title} {counts[number]:,}" for number, title in enumerate(classes))
    logger.info("%s: objects by class: %s", name, table)
