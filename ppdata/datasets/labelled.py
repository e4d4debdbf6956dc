"""The base of the data sets that have one image file and one label for each sample."""

from typing import Any

import numpy as np

from ppdata.datasets.base import Dataset
from ppdata.datasets.files import FileList
from ppdata.ops.chain import Chain
from ppdata.ops.context import Context
from ppdata.sample import Sample


class LabelledFiles(Dataset):
    """Gives (CHW image, label)."""

    def __init__(self, images: FileList, labels: np.ndarray, chain: Chain) -> None:
        self.images = images
        self.labels = labels
        self.chain = chain

    def __len__(self) -> int:
        return len(self.images)

    @property
    def class_num(self) -> int:
        """How many different labels there are."""
        return len(np.unique(self.labels))

    def item(self, index: int, context: Context) -> Any:
        sample = self.chain(Sample(self.images.open(index, context), self.labels[index]), context)
        return sample.image, sample.label

    def describe(self, index: int) -> str:
        return self.images[index]

    def class_labels(self) -> np.ndarray | None:
        labels = np.asarray(self.labels)
        return labels if labels.ndim == 1 and labels.dtype.kind in "iu" else None
