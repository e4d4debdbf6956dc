"""Classification data sets with torchvision's parameters. Their ops get RGB PIL images."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ppdata.datasets.base import Dataset, Rows
from ppdata.datasets.cifar import Cifar10, Cifar100
from ppdata.datasets.folders import ImageFolderDataset
from ppdata.datasets.layout import locate
from ppdata.image.lazy import Form, Image
from ppdata.ops.chain import Chain
from ppdata.ops.context import Context
from ppdata.ops.decoding import DecodeImage
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset


class VisionDataset(Dataset):
    labels: Any
    target_transform: Callable[[int], Any] | None = None

    @property
    def targets(self) -> np.ndarray:
        return self.labels

    @property
    def runs_user_code(self) -> bool:
        return super().runs_user_code or self.target_transform is not None

    def item(self, index: int, context: Context) -> Any:
        image, label = super().item(index, context)
        if self.target_transform is None:
            return image, label
        context.before_user_code()
        return image, self.target_transform(int(label))


@register_dataset
class VisionImageFolder(VisionDataset, ImageFolderDataset):
    """ImageFolderDataset for `transforms` that start from an RGB PIL image, as torchvision's do.

    The EXIF orientation is ignored, unless a DecodeImage comes first and says otherwise.
    """

    @checked
    def __init__(
        self,
        root: PathName,
        transforms: Any = None,
        target_transform: Callable[[int], Any] | None = None,
    ) -> None:
        chain = Chain(transforms, "transforms")
        super().__init__(locate(root, "<class name>/<image>"))
        self.chain, self.target_transform = chain, target_transform

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.classes)}

    @property
    def samples(self) -> Rows:
        return Rows(len(self), lambda index: (self.images[index], int(self.labels[index])))

    def _image(self, index: int, context: Context) -> Image:
        image, ops = super()._image(index, context), self.chain.ops
        if ops and isinstance(ops[0], DecodeImage):
            return image
        return image.decode("pil").as_form(Form.PIL)


@register_dataset
class VisionCifar10(VisionDataset, Cifar10):
    """Cifar10 from the folder `root`, which holds the archive or what it unpacks to.

    If it holds neither, `download` fetches the archive into it. `transforms` get a PIL image.
    """

    @checked
    def __init__(
        self,
        root: PathName,
        train: bool = True,
        transforms: Any = None,
        target_transform: Callable[[int], Any] | None = None,
        download: bool = False,
    ) -> None:
        chain = Chain(transforms, "transforms")
        if not download:
            layout = f"{self._unpacked}/    or {self._archive}"
            locate(root, layout, self._unpacked, self._archive)
        path = self._archive_in(root, download)
        super().__init__(path, "train" if train else "test", backend="pil")
        self._plain, self.target_transform = chain, target_transform


@register_dataset
class VisionCifar100(VisionCifar10, Cifar100):
    """CIFAR-100 with its fine labels, as VisionCifar10."""
