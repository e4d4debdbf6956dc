"""Person re-identification data sets, whose file names hold the identity and the camera."""

import os
import re
from typing import Any

import numpy as np

from ppdata.datasets.common import CommonDataset
from ppdata.datasets.files import IMAGE_SUFFIXES, FileList
from ppdata.datasets.folders import visible_entries
from ppdata.datasets.lists import renumbered
from ppdata.errors import DataError
from ppdata.image.lazy import Form, Image
from ppdata.ops.context import Context
from ppdata.ops.interpolation import Backend
from ppdata.params import PathName, checked
from ppdata.registry import register_dataset

_NAME = re.compile(r"(-?\d{1,18})_c(\d+)", re.IGNORECASE)
_JUNK = -1


class PersonFolder(CommonDataset):
    """Gives (CHW image, identity, camera from 0) for the images in one folder, in sorted order."""

    cameras: Any
    _folder: str
    _camera_count: int
    _skips_junk = True

    @checked
    def __init__(
        self,
        image_root: PathName,
        cls_label_path: PathName,
        transform_ops: Any = None,
        backend: Backend = "cv2",
    ) -> None:
        self.backend = backend
        super().__init__(image_root, cls_label_path, transform_ops)

    def _load_anno(self) -> None:
        folder = os.path.join(self._img_root, self._folder, self._cls_path)
        if not os.path.isdir(folder):
            raise DataError(
                f"{os.path.abspath(folder)} is not a folder; {type(self).__name__} reads "
                f"<image_root>/{self._folder}/<cls_label_path>"
            )
        names = (entry.name for entry in visible_entries(folder))
        rows = {n: self._parse(folder, n) for n in names if n.lower().endswith(IMAGE_SUFFIXES)}
        if self._skips_junk:
            rows = {name: row for name, row in rows.items() if row[0] != _JUNK}
        if not rows:
            raise DataError(f"no images in {os.path.abspath(folder)}")
        labels, cameras = np.array([*rows.values()], np.int64).T
        if "train" in os.path.basename(os.path.normpath(folder)):
            labels = renumbered(labels)
        self._keep(FileList(folder, rows), labels=labels, cameras=cameras)

    def _parse(self, folder: str, name: str) -> tuple[int, int]:
        match = _NAME.search(name)
        if not match or not 1 <= int(match[2]) <= self._camera_count:
            raise DataError(
                f"{os.path.join(folder, name)}: expected a name such as 0002_c1_01.jpg, with an "
                f"identity and a camera from 1 to {self._camera_count}"
            )
        return int(match[1]), int(match[2]) - 1

    @property
    def num_imgs(self) -> int:
        return len(self)

    @property
    def num_pids(self) -> int:
        return self.class_num

    @property
    def num_cams(self) -> int:
        return len(np.unique(self.cameras))

    def _image(self, index: int, context: Context) -> Image:
        image = super()._image(index, context).decode("pil")
        return image if self.backend == "cv2" else image.as_form(Form.PIL)

    def item(self, index: int, context: Context) -> Any:
        return *super().item(index, context), self._value("cameras", index)


@register_dataset
class Market1501(PersonFolder):
    """The images in `<image_root>/market1501/Market-1501-v15.09.15/<cls_label_path>`.

    Gives (image, identity, camera from 0), as file names such as `0002_c1s1_000451_03.jpg` say.
    Identity -1 is skipped. In a folder with `train` in its name, identities are renumbered from 0.
    The ops get an RGB array with the backend `cv2`, and a PIL image with `pil`.
    """

    _folder, _camera_count = "market1501/Market-1501-v15.09.15", 6


@register_dataset
class DukeMTMC(PersonFolder):
    """Like Market1501, in `<image_root>/dukemtmc/DukeMTMC-reID`. No identity is skipped."""

    _folder, _camera_count, _skips_junk = "dukemtmc/DukeMTMC-reID", 8, False


@register_dataset
class MSMT17(PersonFolder):
    """Like Market1501, in `<image_root>/msmt17/MSMT17_V1`."""

    _folder, _camera_count = "msmt17/MSMT17_V1", 15
