"""What each recipe should give, written down apart from the recipe files."""

from typing import NamedTuple

import numpy as np

UNSCALED = (0, 1)
SCALED = (0, 255)
IMAGENET = np.multiply([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], 255)
TINY = np.multiply([(0.4802, 0.4481, 0.3975), (0.2770, 0.2691, 0.2821)], 255)
CIFAR10 = np.multiply([(0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)], 255)
CIFAR100 = np.multiply([(0.5071, 0.4865, 0.4409), (0.2673, 0.2564, 0.2762)], 255)


class Expected(NamedTuple):
    task: str
    batch_size: int
    shape: tuple[int, int] | None
    """Height and width, if they do not depend on the image or the batch."""
    statistics: tuple
    """The mean and the std that were applied to pixels of 0 to 255."""
    order: str = "RGB"
    traits: str = ""
    workers: int = 8

    def pixels(self, images):
        """A batch as BHWC from 0 to 255, in RGB where the order is known."""
        mean, std = self.statistics
        pixels = images.transpose(0, 2, 3, 1) * np.float32(std) + np.float32(mean)
        return pixels[..., ::-1] if self.order == "BGR" else pixels


RECIPES = {}


def _classes(name, train, val, traits="", side=224, statistics=IMAGENET, workers=8):
    base = Expected("classes", train, (side, side), statistics, traits=traits, workers=workers)
    RECIPES[f"{name}_train"] = base
    RECIPES[f"{name}_val"] = base._replace(batch_size=val, traits="")


def _boxes(pattern, train, val, side=640, statistics=UNSCALED, traits="crowd", workers=8):
    base = Expected("boxes", train, (side, side), statistics, "BGR", traits, workers)
    RECIPES[pattern.format("train")] = base._replace(traits=traits.replace("crowd", ""))
    RECIPES[pattern.format("val")] = base._replace(batch_size=val)


def _masks(name, train, val, train_shape, val_shape, workers=8):
    RECIPES[f"{name}_train"] = Expected("masks", train, train_shape, IMAGENET, workers=workers)
    RECIPES[f"{name}_val"] = Expected("masks", val, val_shape, IMAGENET, workers=workers)


def _change(name, **changes):
    RECIPES[name] = RECIPES[name]._replace(**changes)


_classes("imagenet", 64, 200)
_classes("imagenet_efficientnet", 64, 200, "policy erase")
_classes("imagenet_mobilenetv2", 256, 256, "policy erase")
_classes("imagenet_mobilenetv3", 128, 200, workers=16)
_classes("imagenet_regnetY", 256, 200, "policy erase")
_classes("imagenet_resnet50", 236, 200, "policy mix")
_classes("imagenet_resnet50_kd", 192, 256, "policy mix")
_classes("imagenet_vit_base", 64, 200, "policy mix", statistics=(127.5, 127.5))
_classes("tiny_imagenet", 64, 200, side=56, statistics=TINY)
_classes("cifar10", 256, 512, side=32, statistics=CIFAR10)
_classes("cifar100", 256, 512, side=32, statistics=CIFAR100)

_boxes("coco2017_{}", 16, 64)
_boxes("coco2017_{}_yolox", 16, 64)
_boxes("coco2017_{}_yolo_nas", 25, 25, statistics=SCALED)
_change("coco2017_train_yolo_nas", order="either")
_change("coco2017_val_yolo_nas", order="RGB")
_boxes("coco2017_{}_ppyoloe", 32, 64, statistics=IMAGENET)
_change("coco2017_train_ppyoloe", order="either", shape=None)
_boxes("coco2017_{}_ssd_lite_mobilenet_v2", 32, 16, 320, traits="crowd relative")
_boxes("coco_detection_yolo_format_{}", 25, 25, traits="")
_boxes("roboflow_{}_yolox", 16, 32, statistics=SCALED, workers=4)
_boxes("pascal_voc_detection_{}", 16, 64, 320)

RECIPES["coco2017_pose_train"] = Expected("joints", 8, (640, 640), IMAGENET, "BGR")
RECIPES["coco2017_pose_val"] = Expected("joints", 24, (640, 640), IMAGENET, "BGR")

_masks("cityscapes", 8, 8, None, None)
_masks("cityscapes_stdc_seg50", 16, 16, (512, 1024), None)
_masks("cityscapes_stdc_seg75", 4, 4, (768, 1536), None)
_masks("cityscapes_regseg48", 4, 4, (1024, 1024), None)
_masks("cityscapes_ddrnet", 6, 6, (1024, 1024), None)
_masks("coco_segmentation", 8, 24, (512, 512), (512, 512))
_masks("pascal_voc_segmentation", 16, 16, (512, 512), (512, 512))
_masks("pascal_aug_segmentation", 16, 16, (512, 512), (512, 512))
_masks("supervisely_persons", 8, 8, (480, 320), (480, 320), workers=0)
_masks("mapillary", 4, 1, (1024, 1024), None)


def names(task):
    return [name for name, expected in RECIPES.items() if expected.task == task]


def checked_pixels(name, images):
    """The pixels, once their type, shape and range are as the recipe promises."""
    expected = RECIPES[name]
    assert (images.dtype, images.ndim, images.shape[1]) == (np.float32, 4, 3)
    assert expected.shape in (None, images.shape[2:])
    pixels = expected.pixels(images)
    assert "erase" in expected.traits or -0.01 < pixels.min() < pixels.max() < 255.01
    return pixels


def corners(name, targets, images):
    """Rows of (image, class, cx, cy, w, h) as left, top, right and bottom in pixels."""
    assert (targets.dtype, targets.shape[1:]) == (np.float32, (6,))
    size = np.array(images.shape[:1:-1])
    unit = size if "relative" in RECIPES[name].traits else 1
    centres, extents = targets[:, 2:4] * unit, targets[:, 4:] * unit
    boxes = np.hstack([centres - extents / 2, centres + extents / 2])
    assert (extents > 0).all()
    assert ((boxes > -0.01) & (boxes < np.tile(size, 2) + 0.01)).all()
    assert set(targets[:, 0]) <= set(range(len(images)))
    return boxes
