import json
import logging

import msgspec
import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from ppdata import ConfigError, DataError
from ppdata.datasets.annotations import Ragged
from ppdata.datasets.coco import (
    COCODetectionDataset,
    COCOFormatDetectionDataset,
    COCOKeypointsDataset,
    CoCoSegmentationDataSet,
    RoboflowDetectionDataset,
)
from ppdata.datasets.coco_json import read_coco
from ppdata.datasets.coco_shapes import CocoShapes
from tests.support import encode, photo

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")

SQUARE = [2, 2, 12, 2, 12, 12, 2, 12]


def content(*objects, categories=None, ids=(1, 2)):
    base = {"image_id": ids[0], "category_id": 1, "bbox": [2, 3, 10, 20]}
    return {
        "images": [
            {"id": id_, "file_name": f"{n}.jpg", "width": 64, "height": 48}
            for n, id_ in enumerate(ids)
        ],
        "annotations": [base | changes for changes in objects],
        "categories": [
            {"id": id_, "name": name} for id_, name in (categories or {1: "cat", 5: "dog"}).items()
        ],
    }


def write(folder, data, name="a.json"):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(2):
        (folder / f"{number}.jpg").write_bytes(encode(photo()))
    (folder / name).write_text(json.dumps(data))
    return str(folder / name)


def detection(folder, data, **options):
    write(folder, data)
    return COCOFormatDetectionDataset(folder, "a.json", ".", **options)


def semantic(folder, data, **options):
    write(folder, data)
    return CoCoSegmentationDataSet(folder, "a.json", ".", ".", **options)


def shapes_of(segmentation):
    return CocoShapes(Ragged.from_bytes([msgspec.json.encode(segmentation)]))


@given(st.data())
def test_any_ids_in_any_order_give_each_image_its_boxes(tmp_path_factory, data):
    some_id = st.integers(-5, 2**70) | st.text(max_size=4)
    ids = data.draw(st.lists(some_id, min_size=1, max_size=5, unique_by=str))
    categories = data.draw(st.lists(st.integers(0, 200), min_size=1, max_size=5, unique=True))
    fields = {
        "image_id": st.sampled_from([*ids, *map(str, ids)]),
        "category_id": st.sampled_from(categories),
        "bbox": st.lists(st.integers(0, 99), min_size=4, max_size=4),
    }
    optional = {"iscrowd": st.sampled_from([0, 1, 1.0, True, "0", "1", None]), "area": st.floats()}
    objects = data.draw(st.lists(st.fixed_dictionaries(fields, optional=optional), max_size=8))
    path = tmp_path_factory.getbasetemp() / "ids.json"
    names = {id_: f"c{id_}" for id_ in categories}
    path.write_text(json.dumps(content(*objects, categories=names, ids=ids)))
    table = read_coco(str(path)).annotations
    for image, id_ in enumerate(ids):
        own, rows = [o for o in objects if str(o["image_id"]) == str(id_)], table.rows(image)
        boxes = [[x, y, x + w, y + h] for x, y, w, h in (o["bbox"] for o in own)]
        assert table.boxes[rows].tolist() == boxes
        assert table.classes[rows].tolist() == [
            sorted(categories).index(o["category_id"]) for o in own
        ]
        assert table.crowd[rows].tolist() == [o.get("iscrowd") in (1, "1") for o in own]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=6) | st.fixed_dictionaries({"size": inner, "counts": inner})
    ),
    max_leaves=10,
)


@pytest.mark.parametrize("key", ["bbox", "segmentation", "keypoints", "image_id", "area"])
@given(value=ANY_JSON)
def test_any_value_is_read_or_refused_with_the_file(tmp_path_factory, key, value):
    data = content({"bbox": None, "segmentation": [SQUARE], key: value})
    data["categories"][0]["keypoints"] = ["a", "b"]
    path = tmp_path_factory.getbasetemp() / "any.json"
    path.write_text(json.dumps(data))
    message = str(path)
    try:
        assert np.isfinite(read_coco(str(path), keypoints=True).annotations.boxes).all()
    except DataError as error:
        message = str(error)
    assert str(path) in message


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=70)))
def test_both_forms_of_rle_give_the_mask_back(mask):
    text = coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"]
    flat = mask.ravel("F")
    runs = np.diff([0, *np.flatnonzero(np.diff(flat, prepend=False)), flat.size]).tolist()
    for counts in (text.decode(), str(text), runs):
        shapes = shapes_of({"size": mask.shape, "counts": counts})
        np.testing.assert_array_equal(shapes.mask(0, *mask.shape[::-1]), mask)


@pytest.mark.parametrize("counts", [[2, 3], [2, 3000], [-1, 901], "23", "", "é", "P", None])
def test_runs_that_do_not_fill_the_mask_are_refused(counts):
    with pytest.raises(DataError, match="mask"):
        shapes_of({"size": [30, 30], "counts": counts}).mask(0, 30, 30)


@pytest.mark.parametrize("form", [SQUARE, [SQUARE], np.reshape(SQUARE, (4, 2)).tolist()])
def test_a_polygon_may_be_flat_nested_or_pairs(form):
    assert shapes_of(form).mask(0, 20, 20).sum() == 100


@pytest.mark.parametrize("bad", [[1, 2, 3, 4], [1] * 7, [], [float("nan")] * 6, [1e12] * 6, "x"])
def test_a_bad_polygon_costs_neither_its_box_nor_the_other_parts(tmp_path, bad):
    path = write(tmp_path, content({"segmentation": [bad, SQUARE]}, {"segmentation": [bad]}))
    table = read_coco(path).annotations
    assert table.boxes.tolist() == [[2, 3, 12, 23]] * 2
    assert [table.shapes.mask(number, 64, 48).sum() for number in (0, 1)] == [100, 0]


def test_a_missing_box_comes_from_the_outline_and_a_negative_corner_stays(tmp_path):
    objects = {"bbox": [], "segmentation": [SQUARE]}, {"bbox": [-4, -2, 10, 10]}
    boxes = read_coco(write(tmp_path, content(*objects))).annotations.boxes
    assert boxes.tolist() == [[2, 2, 12, 12], [-4, -2, 6, 8]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (content({"category_id": 3}), r"annotations\[0\] has category_id 3"),
        (content({}, {"bbox": [1, 2, 3, 4, 45]}), r"annotations\[1\]: expected \[x, y, w, h\]"),
        (content({"bbox": None}), "no usable bbox"),
        (content({}, ids=(1, "1")), "several images have the id 1"),
        (content({"image_id": 9}), "no image has the id 9"),
        ({"images": []}, "categories"),
        ([{"image_id": 1}], "Expected `object`"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(tmp_path, data, message):
    with pytest.raises(DataError, match=rf"a\.json.*{message}"):
        read_coco(write(tmp_path, data))


def test_broken_json_is_named_with_its_line(tmp_path):
    (tmp_path / "a.json").write_text('{\n"images": [],\n"categories": [}')
    with pytest.raises(DataError, match=r"a\.json, line 3"):
        read_coco(str(tmp_path / "a.json"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_the_encoding_does_not_matter(tmp_path, encoding):
    text = json.dumps(content({}, categories={1: "安全帽"}), ensure_ascii=False)
    (tmp_path / "a.json").write_text(text, encoding)
    assert read_coco(str(tmp_path / "a.json")).annotations.class_names == ("安全帽",)


def test_file_names_default_to_the_id_and_take_backslashes(tmp_path):
    data = content()
    data["images"] = [{"id": 42}, {"id": 1, "file_name": "a\\b.jpg"}]
    assert read_coco(write(tmp_path, data)).file_names == ["000000000042.jpg", "a/b.jpg"]


def test_what_is_left_out_is_counted_in_one_line(tmp_path, caplog):
    data = content({}, {"category_id": 5}, {"image_id": 77})
    with caplog.at_level(logging.INFO, "ppdata"):
        dataset = detection(tmp_path, data, class_ids_to_ignore=[1])
    assert (dataset.classes, dataset.annotations.classes.tolist()) == (("dog",), [0])
    (line,) = caplog.messages
    assert "1 objects of images that are not listed, 1 objects of other categories" in line


def test_two_files_can_share_one_class_list(tmp_path):
    shared = {"all_classes_list": ["dog", "bird", "cat"]}
    train = detection(tmp_path / "train", content({}, {"category_id": 5}), **shared)
    val = detection(tmp_path / "val", content({}, categories={1: "dog"}), **shared)
    assert train.classes == val.classes == ("dog", "bird", "cat")
    assert (train.annotations.classes.tolist(), val.annotations.classes.tolist()) == ([2, 0], [0])


def test_a_class_list_renames_only_where_that_is_clear(tmp_path):
    data = content({}, {"category_id": 5})
    assert detection(tmp_path, data, all_classes_list=["cat", "Hund"]).classes == ("cat", "Hund")
    for names in (["dog", "Cat"], ["cat"], ["cat", "cat"]):
        with pytest.raises(ConfigError, match="all_classes_list"):
            detection(tmp_path, data, all_classes_list=names)


def test_a_missing_folder_shows_the_layout(tmp_path):
    with pytest.raises(DataError, match=r"(?s)annotations/instances_train2017.json.*images/train"):
        COCODetectionDataset(tmp_path / "absent")


def test_roboflow_s_placeholder_is_no_class_but_a_real_category_0_is_never_lost(tmp_path):
    folder, categories = tmp_path / "set" / "valid", {0: "cat", 1: "cat", 2: "dog"}
    write(folder, content({"category_id": 2}, categories=categories), "_annotations.coco.json")
    dataset = RoboflowDetectionDataset(tmp_path, "set", "valid")
    assert (dataset.classes, dataset.annotations.classes.tolist()) == (("cat", "dog"), [1])
    write(folder, content({"category_id": 0}, categories=categories), "_annotations.coco.json")
    with pytest.raises(DataError, match="is a class"):
        RoboflowDetectionDataset(tmp_path, "set", "valid")


def test_keypoints_may_be_absent_but_not_too_few(tmp_path):
    data = content({"keypoints": [1, 2, 2, 3, 4, 1]}, {}, {"category_id": 5})
    data["categories"][0]["keypoints"] = ["head", "tail"]
    write(tmp_path, data)
    dataset = COCOKeypointsDataset(tmp_path, ".", "a.json")
    assert dataset.joints == ("head", "tail")
    assert dataset.annotations.keypoints.tolist() == [[[1, 2, 2], [3, 4, 1]], [[0, 0, 0]] * 2]
    data["annotations"][1]["keypoints"] = [1, 2, 2]
    with pytest.raises(DataError, match=r"annotations\[1\].*each of 2"):
        read_coco(write(tmp_path, data), keypoints=True)


def test_semantic_masks_hold_category_ids_and_the_earlier_object_wins(tmp_path):
    shifted = [value + 5 for value in SQUARE]
    data = content({"category_id": 5, "segmentation": [SQUARE]}, {"segmentation": [shifted]})
    del data["images"][0]["width"]
    expected = np.zeros((48, 64))
    expected[7:17, 7:17], expected[2:12, 2:12] = 1, 5
    np.testing.assert_array_equal(semantic(tmp_path, data).load_mask(0, None), expected)
    assert len(semantic(tmp_path, data)) == 2
    assert len(semantic(tmp_path, data, min_foreground_pixels=175)) == 1
    with pytest.raises(DataError, match="enough foreground"):
        semantic(tmp_path, data, min_foreground_pixels=176)


def test_a_file_of_boxes_alone_gives_no_blank_masks(tmp_path):
    with pytest.raises(DataError, match="boxes only"):
        semantic(tmp_path, content({"segmentation": []}, {}))


def test_boxes_are_clipped_and_crowds_come_apart(tmp_path):
    dataset = detection(tmp_path, content({"bbox": [-4, 40, 10, 10]}, {"iscrowd": 1}))
    _, boxes, crowds = dataset[0]
    assert (boxes.tolist(), crowds.tolist()) == ([[0, 40, 6, 48, 0]], [[2, 3, 12, 23, 0]])
    assert dataset[1][1].shape == (0, 5)


@pytest.mark.parametrize(
    ("size", "bbox"), [((64, 48), [8, 8, 16, 8]), ((48, 64), [32, 8, 8, 16]), ((32, 24), [1] * 4)]
)
def test_boxes_land_on_the_objects_of_a_turned_photo_or_the_sizes_are_named(tmp_path, size, bbox):
    data = content({"bbox": bbox})
    data["images"][0] |= {"width": size[0], "height": size[1]}
    dataset = detection(tmp_path, data)
    stored, exif = np.zeros((48, 64), np.uint8), PIL.Image.Exif()
    stored[8:16, 8:24], exif[PIL.ExifTags.Base.Orientation] = 255, 6
    PIL.Image.fromarray(stored).save(tmp_path / "0.jpg", exif=exif)
    if size == (32, 24):
        with pytest.raises(DataError, match=r"0\.jpg.*32x24"):
            dataset[0]
    else:
        image, ((left, top, right, bottom, _),), _ = dataset[0]
        assert image[:, int(top) : int(bottom), int(left) : int(right)].min() > 200


@pytest.mark.parametrize("split", ["train2017", "val2017"])
def test_real_boxes_and_masks_agree_with_pycocotools(real_data, split):
    root, name = real_data / "coco", f"instances_{split}.json"
    coco = COCO(root / "annotations" / name)
    dataset = COCODetectionDataset(root, name, f"images/{split}")
    masks = CoCoSegmentationDataSet(root, name, f"images/{split}")
    table = dataset.annotations
    assert len(dataset) == len(masks) == len(coco.imgs)
    for index, image in enumerate(coco.dataset["images"]):
        objects, rows = coco.imgToAnns[image["id"]], table.rows(index)
        boxes = np.reshape([item["bbox"] for item in objects], (-1, 4))
        boxes[:, 2:] += boxes[:, :2]
        np.testing.assert_allclose(table.boxes[rows], boxes, atol=1e-3)
        assert table.crowd[rows].tolist() == [item["iscrowd"] for item in objects]
        assert [dataset.classes[label] for label in table.classes[rows]] == [
            coco.cats[item["category_id"]]["name"] for item in objects
        ]
        expected = np.zeros((image["height"], image["width"]), int)
        for item in objects:
            expected += (expected == 0) * coco.annToMask(item) * item["category_id"]
        np.testing.assert_array_equal(masks.load_mask(index, None), expected)


def test_real_keypoints_agree_with_pycocotools(real_data):
    name = "annotations/person_keypoints_val2017.json"
    coco = COCO(real_data / "coco" / name)
    table = COCOKeypointsDataset(real_data / "coco", "val2017", name).annotations
    objects = [item for id_ in table.image_ids.tolist() for item in coco.imgToAnns[id_]]
    assert len(objects) == len(coco.anns)
    assert table.keypoints.reshape(-1, 51).tolist() == [item["keypoints"] for item in objects]


def test_a_real_roboflow_export_loads(real_data):
    dataset = RoboflowDetectionDataset(real_data, "roboflow_coco", "test")
    assert dataset.classes == ("Power_Cell", "trafficcone")
    assert (len(dataset), len(dataset.annotations.boxes)) == (35, 98)
