"""Pascal VOC's boxes, read where the archives were unpacked."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from pydantic import PositiveInt

from ppdata.datasets.annotated_boxes import DetectionFiles
from ppdata.datasets.annotations import Annotations
from ppdata.datasets.files import FileList
from ppdata.datasets.layout import examples, stem
from ppdata.datasets.voc_layouts import Records, official_records, own_records
from ppdata.datasets.voc_xml import (
    VOC_CLASSES,
    VocAnnotation,
)
from ppdata.errors import ConfigError
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset


class VocFiles(DetectionFiles):
    def __init__(
        self,
        data_dir: str,
        records: Iterable[tuple[str, VocAnnotation | None]],
        names: Sequence[str],
        /,
        **options: Any,
    ) -> None:
        if len(set(names)) < len(names):
            raise ConfigError("a name is repeated", "all_classes_list")
        positions = {name.lower(): position for position, name in enumerate(names)}
        positions |= {name: position for position, name in enumerate(names)}
        root = os.path.join(os.path.abspath(data_dir), "")
        paths: list[str] = []
        sizes, rows, bare = [], [], []
        unknown: Counter[str] = Counter()
        for path, annotation in records:
            if annotation is None:
                bare.append(os.path.basename(path))
                continue
            for name, box, difficult in annotation.objects:
                if (label := positions.get(name, positions.get(name.lower()))) is None:
                    unknown[name] += 1
                else:
                    rows.append((len(paths), label, difficult, *box))
            paths.append(path.removeprefix(root))
            sizes.append(annotation.size or (0, 0))
        if unknown and not rows:
            problem = f"it has none of the names in the files {examples(sorted(unknown))}"
            raise ConfigError(problem, "all_classes_list")
        columns = np.array(rows, np.float64).reshape(-1, 7)
        table = Annotations(
            image_count=len(paths),
            class_names=names,
            images=columns[:, 0],
            classes=columns[:, 1],
            difficult=columns[:, 2],
            boxes=columns[:, 3:],
            image_ids=np.array([stem(os.path.basename(path)) for path in paths], str),
            sizes=np.array(sizes, np.int64).reshape(-1, 2),
        )
        removed = {
            f"objects that all_classes_list lacks {examples(sorted(unknown))}": unknown.total(),
            f"images without an annotation file {examples(bare)}": len(bare),
        }
        super().__init__(FileList(root, paths), table, removed, **options)


@register_dataset
class PascalVOCDetectionDataset(VocFiles):
    """Boxes from VOC's XML files, with their `difficult` flags.

    `images_sub_directory`, such as `images/test2007`, names a split and a year of
    `data_dir/VOCdevkit`; `download` fetches it if it is missing. For other data, `data_dir` holds
    `Annotations` and `JPEGImages`, `split` names a list in `ImageSets/Main` (by default, every
    image that has an XML file), and `all_classes_list` gives the classes.
    """

    @checked
    def __init__(
        self,
        data_dir: PathName,
        images_sub_directory: PathName | None = None,
        *,
        split: str | None = None,
        download: bool = False,
        all_classes_list: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        names = all_classes_list or VOC_CLASSES
        if images_sub_directory is None:
            records = own_records(data_dir, split)
        elif split is not None:
            raise ConfigError("give 'images_sub_directory' or 'split', not both")
        else:
            records = official_records(data_dir, images_sub_directory, names, download)
        super().__init__(data_dir, records, names, **options)


@register_dataset
class PascalVOCUnifiedDetectionTrainDataset(VocFiles):
    """VOC 07+12: train2007, val2007, train2012 and val2012 from `data_dir/VOCdevkit`.

    `max_num_samples` is shared evenly among the four.
    """

    @checked
    def __init__(
        self,
        data_dir: PathName,
        *,
        download: bool = False,
        max_num_samples: PositiveInt | None = None,
        all_classes_list: Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        names = all_classes_list or VOC_CLASSES

        def records() -> Records:
            for number, part in enumerate(("train2007", "val2007", "train2012", "val2012")):
                share = max_num_samples and (max_num_samples + 3 - number) // 4
                yield from islice(
                    official_records(data_dir, f"images/{part}", names, download), share
                )

        super().__init__(data_dir, records(), names, **options)
