"""Every recipe whose format the real data has. Links put the files where the recipes look."""

from itertools import islice

import numpy as np
import pytest

from tests.recipes.expected import RECIPES, checked_pixels, corners
from tests.recipes.layouts import folder_params, write

NAMES = [name for name in RECIPES if not name.startswith(("cifar", "supervisely", "pascal_aug"))]
HIGHEST_LABELS = {"city": 19, "coco": 20, "pasc": 21, "mapi": 65}


def link_real_data(real_data, root):
    links = {"classes": "clothing/validation", "annotations": "coco/annotations"}
    for split, long_name in ("train", "training"), ("val", "validation"):
        links |= {
            f"images/{split}2017": f"coco/{split}2017",
            f"yolo/images/{split}2017": "yolo/images",
            f"yolo/labels/{split}2017": "yolo/labels",
            f"bikes/{split.replace('val', 'valid')}": "roboflow_coco/test",
            f"leftImg8bit/{split}": "cityscapes/leftImg8bit/val",
            f"gtFine/{split}": "cityscapes/gtFine/val",
            f"{long_name}/images": "mapillary/images",
            f"{long_name}/v1.2/labels": "mapillary/v1.2",
        }
    for year in ("VOCdevkit/VOC2007", "VOCdevkit/VOC2012"):
        for name in ("JPEGImages", "Annotations", "SegmentationClass"):
            links[f"{year}/{name}"] = f"voc/{name}"
        for split in ("train", "val", "test"):
            links[f"{year}/ImageSets/Main/{split}.txt"] = "voc/ImageSets/Main/val.txt"
            write(root / year / f"ImageSets/Segmentation/{split}.txt", "2007_000063")
    for link, target in links.items():
        (root / link).parent.mkdir(parents=True, exist_ok=True)
        (root / link).symlink_to(real_data / target)
    return root


@pytest.fixture(scope="module")
def linked(real_data, tmp_path_factory):
    return link_real_data(real_data, tmp_path_factory.mktemp("linked"))


@pytest.mark.parametrize("name", NAMES)
def test_real_batches_have_the_promised_form(name, linked, get):
    task, folder = RECIPES[name].task, linked / "yolo" if "yolo_format" in name else linked
    loader = get(name, folder_params(name, folder), drop_last=False)
    for images, targets, *_ in islice(loader, 2):
        assert checked_pixels(name, images).std() > 10
        if task == "boxes":
            assert len(corners(name, targets, images))
            assert set(targets[:, 1]) <= set(range(len(loader.dataset.classes)))
        elif task == "masks":
            assert (targets.dtype, targets.shape) == (np.int64, images[:, 0].shape)
            assert 0 <= targets.min() <= targets.max() <= HIGHEST_LABELS[name[:4]]
        elif task == "joints":
            assert 0 == targets[0].min() <= targets[0].max() <= 1
        else:
            assert targets.shape == (3, 1000)[: 1 + ("mix" in RECIPES[name].traits)]


@pytest.mark.parametrize("name", ["coco2017_val", "coco2017_pose_val", "coco_segmentation_val"])
def test_validation_keeps_every_image(name, linked, get):
    assert len(get(name, folder_params(name, linked)).dataset) == 50


def test_validation_keeps_every_person(linked, get):
    from pycocotools.coco import COCO

    objects = COCO(linked / "annotations/person_keypoints_val2017.json").dataset["annotations"]
    batches = get("coco2017_pose_val", {"data_dir": linked, "input_dim": 128})
    joints = np.concatenate([rows for *_, people in batches for rows in people["gt_joints"]])
    counts = np.count_nonzero(joints[..., 2], axis=1)
    assert sorted(counts) == sorted(found["num_keypoints"] for found in objects)


@pytest.mark.parametrize("model", ["yolox", "yolo_nas", "ppyoloe", "ssd_lite_mobilenet_v2"])
def test_validation_keeps_every_box(model, linked, get):
    from pycocotools.coco import COCO

    objects = COCO(linked / "annotations/instances_val2017.json").dataset["annotations"]
    batches = get(f"coco2017_val_{model}", {"data_dir": linked})
    counts = np.sum([(len(boxes), len(more["crowd_targets"])) for _, boxes, more in batches], 0)
    assert counts.tolist() == np.bincount([found["iscrowd"] for found in objects]).tolist()
