"""Each recipe as a function, such as `from ppdata.recipes import coco2017_train`."""

from typing import Any

from ppdata.build.recipes.named import RECIPES, get, get_data_loader
from ppdata.build.recipes.synthetic import (
    classification_test_dataloader,
    detection_test_dataloader,
    segmentation_test_dataloader,
)
from ppdata.errors import unknown_name

__all__ = [
    "classification_test_dataloader",
    "detection_test_dataloader",
    "get",
    "get_data_loader",
    "segmentation_test_dataloader",
]
__all__ += RECIPES.names()


def __getattr__(name: str) -> Any:
    if name not in RECIPES:
        raise AttributeError(unknown_name("recipe", name, RECIPES.names()))
    return RECIPES.get(name)


def __dir__() -> list[str]:
    return sorted({*__all__, *RECIPES.names()})
