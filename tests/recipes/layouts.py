"""Each data set in its published layout: a red object on black, so the pixels show the targets."""

import json
import pickle

import numpy as np
import PIL.Image
import scipy.io

COUNT = 6
RED = (250, 10, 20)
TINT = (200, 120, 40)
"""The colour of every classification image."""


def scene(number):
    """An image's (width, height), and its object's left, top, right and bottom."""
    left, top = 20 + 4 * number, 16 + 2 * number
    return ((160, 120), (120, 160))[number % 2], (left, top, left + 64, top + 72)


def painted(number, inside, outside):
    (width, height), (left, top, right, bottom) = scene(number)
    pixels = np.full((height, width, *np.shape(inside)), outside, np.uint8)
    pixels[top:bottom, left:right] = inside
    return pixels


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        PIL.Image.fromarray(content).save(path, quality=98, subsampling=0)
    else:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def lines(template, numbers=range(COUNT)):
    return "".join(template.format(number) + "\n" for number in numbers)


def write_scenes(root, image, mask=None, labels=None):
    for number in range(COUNT):
        write(root / image.format(number), painted(number, RED, 0))
        if mask:
            write(root / mask.format(number), painted(number, *labels))


def coco_json(categories, category_id):
    images, objects = [], []
    for number in range(COUNT):
        (width, height), (left, top, right, bottom) = scene(number)
        images.append(
            {"id": number, "file_name": f"{number}.jpg", "width": width, "height": height}
        )
        joints = [[left + 16 + 2 * joint, top + 20 + 2 * joint, 2] for joint in range(17)]
        objects.append(
            {
                "image_id": number,
                "category_id": category_id,
                "bbox": [left, top, right - left, bottom - top],
                "segmentation": [[left, top, right, top, right, bottom, left, bottom]],
                "keypoints": np.ravel(joints).tolist(),
            }
        )
    return json.dumps({"images": images, "annotations": objects, "categories": categories})


def write_coco(root):
    """The object is a bicycle: class 1 of the detectors, and 2 in VOC's order."""
    things = [{"id": 1, "name": "person"}, {"id": 2, "name": "bicycle"}]
    joints = ["nose", *(f"{side}_{n}" for n in range(8) for side in ("left", "right"))]
    people = [things[0] | {"keypoints": joints}]
    for split in ("train2017", "val2017"):
        write_scenes(root, f"images/{split}/{{}}.jpg")
        write(root / f"annotations/instances_{split}.json", coco_json(things, 2))
        write(root / f"annotations/person_keypoints_{split}.json", coco_json(people, 1))
        for number in range(COUNT):
            size, box = scene(number)
            start, stop = np.reshape(box, (2, 2)) / size
            line = " ".join(map(str, [1, *(start + stop) / 2, *stop - start]))
            write(root / f"labels/{split}/{number}.txt", line)
    for split in ("train", "valid"):
        write_scenes(root, f"bikes/{split}/{{}}.jpg")
        content = coco_json([{"id": 0, "name": "bikes"}, *things], 2)
        write(root / f"bikes/{split}/_annotations.coco.json", content)


def write_voc(root):
    for year in ("VOC2007", "VOC2012"):
        folder = root / "VOCdevkit" / year
        write_scenes(folder, "JPEGImages/{}.jpg", "SegmentationClass/{}.png", (2, 0))
        for number in range(COUNT):
            corners = zip(("xmin", "ymin", "xmax", "ymax"), scene(number)[1], strict=True)
            box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in corners)
            thing = f"<object><name>bicycle</name><bndbox>{box}</bndbox></object>"
            write(folder / f"Annotations/{number}.xml", f"<annotation>{thing}</annotation>")
        for name in ("Main/train", "Main/val", "Main/test", "Segmentation/val"):
            write(folder / f"ImageSets/{name}.txt", lines("{}"))
        write(folder / "ImageSets/Segmentation/train.txt", lines("{}", range(3)))
    write_scenes(root, "VOCaug/dataset/img/sbd{}.jpg")
    write(root / "VOCaug/dataset/aug.txt", lines("sbd{}"))
    (root / "VOCaug/dataset/cls").mkdir()
    for number in range(COUNT):
        content = {"GTcls": {"Segmentation": painted(number, 2, 0)}}
        scipy.io.savemat(root / f"VOCaug/dataset/cls/sbd{number}.mat", content)


def write_masks(root):
    """In Cityscapes the object is a wall (raw id 12, train id 3) on a road (7 and 0)."""
    for split, long_name in ("train", "training"), ("val", "validation"):
        image, mask = (
            "leftImg8bit/{0}/a/{{}}_leftImg8bit.png",
            "gtFine/{0}/a/{{}}_gtFine_labelIds.png",
        )
        write_scenes(root, image.format(split), mask.format(split), (12, 7))
        for version, label in ("v1.2", 5), ("v2.0", 100):
            masks = f"{long_name}/{version}/labels/{{}}.png"
            write_scenes(root, f"{long_name}/images/{{}}.jpg", masks, (label, 0))
        write(root / f"{split}.csv", lines("people/{0}.jpg,masks/{0}.png"))
    write_scenes(root, "people/{}.jpg", "masks/{}.png", (1, 0))


def write_classes(root):
    for number in range(COUNT):
        write(root / f"classes/{number % 3}/{number}.png", painted(number, TINT, TINT))
    rows = np.tile(np.repeat(np.uint8(TINT), 1024), (COUNT, 1))
    labels = sorted(number % 3 for number in range(COUNT))
    content = pickle.dumps({"data": rows, "labels": labels, "fine_labels": labels}, 2)
    for name in ("10-batches-py/data_batch_1", "10-batches-py/test_batch"):
        write(root / f"cifar-{name}", content)
    for name in ("train", "test"):
        write(root / f"cifar-100-python/{name}", content)


def folder_params(name, root):
    """The `dataset_params` that point a recipe at `root`."""
    if "imagenet" in name:
        return {"root": root / "classes"}
    if name.startswith(("cifar", "pascal_voc_seg", "pascal_aug")):
        return {"root": root}
    if name.startswith(("cityscapes", "coco_seg", "supervisely", "mapillary")):
        return {"root_dir": root}
    return {"data_dir": root} | ({"dataset_name": "bikes"} if name.startswith("roboflow") else {})
