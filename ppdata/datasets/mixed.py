"""Several data sets as one."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Annotated, Any

from pydantic import Field

from ppdata.datasets.base import Dataset, as_dataset
from ppdata.errors import config_path
from ppdata.ops.context import Context
from ppdata.params import checked
from ppdata.registry import DATASETS, register_dataset


@register_dataset
class MixDataset(Dataset):
    """The data sets of `datasets_config`, one after another. Each keeps its labels and its ops."""

    @checked
    def __init__(
        self, datasets_config: Annotated[list[dict[str, Any]], Field(min_length=1)]
    ) -> None:
        children = []
        for position, section in enumerate(datasets_config):
            with config_path(f"datasets_config[{position}]"):
                children.append(DATASETS.build(section))
        self._children = tuple(children)
        self._parts = tuple(map(as_dataset, children))

    def get_dataset_list(self) -> list[list[Any]]:
        """`[end, start, data set]` for each part."""
        ends = accumulate(map(len, self._children))
        return [[end, end - len(c), c] for end, c in zip(ends, self._children, strict=True)]

    def parts(self) -> Sequence[Dataset]:
        return self._parts

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def _find(self, index: int) -> tuple[Dataset, int]:
        for part in self._parts:
            if index < len(part):
                return part, index
            index -= len(part)
        raise IndexError("past the last data set")

    def item(self, index: int, context: Context) -> Any:
        part, index = self._find(index)
        return part.item(index, context)

    def describe(self, index: int) -> str:
        part, number = self._find(index)
        name = part.describe(number)
        return super().describe(index) if name == super().describe(number) else name
