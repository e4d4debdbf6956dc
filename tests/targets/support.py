"""Images whose objects are painted into them, so that the pixels say where the targets belong."""

import cv2
import numpy as np

from ppdata import build_dataloader, register_dataset
from ppdata.datasets.annotated_boxes import DetectionFiles
from ppdata.datasets.annotated_keypoints import KeypointsFiles
from ppdata.datasets.annotated_masks import SegmentationFiles
from ppdata.datasets.annotations import Annotations, Polygons, Ragged
from ppdata.datasets.files import FileList
from ppdata.errors import BadSampleError

JOINTS = ("nose", "left_hand", "right_hand")
IGNORED = 9


def scene_boxes(number):
    """An image's size, and a box of class c in channel c. Every fourth image is empty."""
    rng = np.random.default_rng(number)
    width, height = (int(side) for side in rng.integers(64, 130, 2))
    corners = rng.integers(0, (width - 30, height - 30), (0 if number % 4 == 3 else 3, 2))
    return (width, height), np.hstack([corners, corners + rng.integers(14, 30, corners.shape)])


def scene_mask(number):
    size, boxes = scene_boxes(number)
    mask = np.zeros(size[::-1], np.uint8)
    for label, (left, top, right, bottom) in enumerate(boxes, start=1):
        mask[top:bottom, left:right] = label
    return mask


def write_scenes(folder, count=12):
    for number in range(count):
        size, boxes = scene_boxes(number)
        pixels = np.zeros((*size[::-1], 3), np.uint8)
        for channel, (left, top, right, bottom) in enumerate(boxes):
            pixels[top:bottom, left:right, channel] = 255
        cv2.imwrite(str(folder / f"{number}.png"), pixels)
        cv2.imwrite(str(folder / f"{number}.mask.png"), scene_mask(number))
    return folder


def scene_table(count=12, **changes):
    sizes, boxes = zip(*map(scene_boxes, range(count)), strict=True)
    images = np.repeat(np.arange(count), list(map(len, boxes)))
    boxes = np.concatenate(boxes)
    outlines = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    points = Ragged.from_lengths(outlines.reshape(-1, 2), [4] * len(boxes))
    joints = np.dstack(
        [boxes[:, None, :2] + [[6, 2], [2, 8], [10, 8]], np.full((len(boxes), 3), 2)]
    )
    columns = {
        "classes": np.arange(len(boxes)) % 3,
        "sizes": np.array(sizes),
        "shapes": Polygons(points, np.arange(len(boxes))),
        "keypoints": joints,
    }
    return Annotations(count, ("blue", "green", "red"), images, boxes, **columns | changes)


def files(root, count=12, suffix=".png"):
    return FileList(str(root), (f"{number}{suffix}" for number in range(count)))


@register_dataset
def SceneBoxes(root, crowd=None, **options):
    return DetectionFiles(files(root), scene_table(crowd=crowd, keypoints=None), **options)


@register_dataset
def ScenePeople(root, crowd=None, joints=JOINTS, **options):
    return KeypointsFiles(files(root), scene_table(crowd=crowd), joints, **options)


@register_dataset
class SceneMasks(SegmentationFiles):
    def __init__(self, root, classes="0123", **options):
        super().__init__(files(root), files(root, 12, ".mask.png"), classes, IGNORED, **options)
        self.loads = []

    def load_mask(self, index, data):
        self.loads.append(index)
        if (mask := cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)) is None:
            raise BadSampleError("no image")
        return mask


def loader_of(
    name, root, ops, batch_ops=None, *, mode="Train", device="numpy", loader=None, **more
):
    dataset = {"name": name, "root": root, "transform_ops": ops, "batch_transform_ops": batch_ops}
    section = {
        "dataset": dataset | more,
        "sampler": {"batch_size": 4, "shuffle": mode == "Train"},
        "loader": loader or {},
    }
    return build_dataloader({mode: section}, mode, device, seed=3)


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for part in value for leaf in leaves(part)]
    return [np.array(value)]


def assert_same(actual, expected):
    for leaf, other in zip(leaves(actual), leaves(expected), strict=True):
        np.testing.assert_array_equal(leaf, other, strict=True)


def painted_box(plane):
    """Left, top, right and bottom of what is set in an HW array, or None."""
    rows, columns = np.nonzero(plane)
    return (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) if rows.size else None
