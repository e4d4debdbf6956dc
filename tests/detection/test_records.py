import json
import os
import pickle
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from pycocotools.coco import COCO

from ppdata import ConfigError, DataError
from ppdata import detection as d2
from ppdata.detection import BoxMode, DatasetCatalog, MetadataCatalog
from tests.support import encode, photo


def ids(records):
    return [record["image_id"] for record in records]


def edited(coco_file, tmp_path, **changes):
    content = json.loads(coco_file.read_text())
    content["annotations"][0].update(changes)
    (tmp_path / "a.json").write_text(json.dumps(content))
    return d2.load_coco_json(tmp_path / "a.json", coco_file.parent, None, ["note"])


def test_coco_records_are_sorted_and_their_categories_renumbered(records, coco_file):
    assert ids(records) == list(range(12))
    assert records[11] == {
        "file_name": str(coco_file.parent / "11.png"),
        "height": 64,
        "width": 48,
        "image_id": 11,
        "annotations": [
            {
                "bbox": [4, 6, 20, 30],
                "bbox_mode": BoxMode.XYWH_ABS,
                "category_id": 1,
                "iscrowd": 0,
                "segmentation": [[4, 6, 24, 6, 4, 36]],
                "keypoints": [10.5, 10.5, 2, 5.5, 8.5, 1, 0.5, 0.5, 0],
            }
        ],
    }
    assert MetadataCatalog.get("toy").thing_classes == ["usual", "rare"]
    assert MetadataCatalog.get("toy").thing_dataset_id_to_contiguous_id == {3: 0, 7: 1}


def test_a_bad_polygon_does_not_cost_its_box(coco_file, tmp_path):
    [own] = edited(coco_file, tmp_path, segmentation=[[1, 2, 3, 4]], note="x")[11]["annotations"]
    assert (own["category_id"], own["segmentation"], own["note"]) == (1, [], "x")


@pytest.mark.parametrize(
    ("change", "problem"),
    [({"id": 3}, "the id 3"), ({"ignore": 1}, "ignore"), ({"category_id": 9}, "category_id 9")],
)
def test_a_wrong_annotation_is_named(coco_file, tmp_path, change, problem):
    with pytest.raises(DataError, match=problem):
        edited(coco_file, tmp_path, **change)


@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
def test_real_boxes_and_masks_agree_with_pycocotools(real_data):
    path = next((real_data / "coco/annotations").glob("instances_val*"))
    reference, records = COCO(path), d2.load_coco_json(path, real_data / "coco/val2017")
    options = {"use_instance_mask": True, "instance_mask_format": "bitmask"}
    mapper = d2.DatasetMapper(True, augmentations=[], image_format="RGB", **options)
    for record in records[:10]:
        wanted = reference.imgToAnns[record["image_id"]]
        boxes = [one["bbox"] for one in record["annotations"]]
        np.testing.assert_allclose(boxes, [one["bbox"] for one in wanted], atol=1e-3)
        masks = [reference.annToMask(one) for one in wanted if not one["iscrowd"]]
        assert list(map(np.ndarray.tobytes, mapper(record)["instances"].gt_masks)) == [
            mask.tobytes() for mask in masks
        ]


def test_voc_counts_from_one_and_keeps_difficult_objects(tmp_path):
    box = "<bndbox><xmin>3</xmin><ymin>4</ymin><xmax>20</xmax><ymax>30</ymax></bndbox>"
    xml = f"<annotation><object><name>dog</name><difficult>1</difficult>{box}</object></annotation>"
    files = {"ImageSets/Main/val.txt": b"007", "Annotations/007.xml": xml.encode()}
    for name, data in (files | {"JPEGImages/007.jpg": encode(photo())}).items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(data)
    d2.register_pascal_voc("voc", tmp_path, "val", 2007, ["cat", "dog"])
    [record] = DatasetCatalog.get("voc")
    assert record["image_id"] == "007"
    assert record["annotations"] == [
        {"bbox": [2, 3, 20, 30], "bbox_mode": BoxMode.XYXY_ABS, "category_id": 1, "difficult": 1}
    ]
    with pytest.raises(DataError, match=r"007.*unknown class 'dog'"):
        d2.load_voc_instances(tmp_path, "val", ["cat"])


def test_label_images_are_paired_by_stem(tmp_path):
    for name in ("x/a.jpg", "x/b.jpg", "y/b.png", "y/c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        PIL.Image.new("L", (4, 4)).save(tmp_path / name)
    d2.register_sem_seg("seg", {}, tmp_path / "y", tmp_path / "x")
    [record] = d2.get_detection_dataset_dicts("seg")
    assert [Path(path).name for path in record.values()] == ["b.jpg", "b.png"]


def test_names_and_metadata_are_set_once(records):
    with pytest.raises(KeyError, match="did you mean 'toy'"):
        DatasetCatalog.get("toys")
    with pytest.raises(ConfigError, match="registered already"):
        DatasetCatalog.register("toy", list)
    with pytest.raises(ConfigError, match="cannot be changed"):
        MetadataCatalog.get("toy").thing_classes = ["other"]
    assert DatasetCatalog.get("toy") == records
    DatasetCatalog.remove("toy")
    assert DatasetCatalog.list() == []


def test_filters_look_at_every_record(records):
    assert ids(d2.get_detection_dataset_dicts(["toy", "toy"], False)) == [*range(12)] * 2
    assert ids(d2.get_detection_dataset_dicts("toy")) == [*range(2, 12)]
    assert ids(d2.get_detection_dataset_dicts("toy", min_keypoints=2)) == [*range(3, 12)]
    DatasetCatalog.register("mixed", lambda: [{"image_id": "bare"}, *records[:3]])
    assert ids(d2.get_detection_dataset_dicts("mixed")) == [2]
    with pytest.raises(DataError, match="leave no image"):
        d2.get_detection_dataset_dicts("toy", min_keypoints=3)


@pytest.mark.parametrize(
    ("classes", "problem"), [(["a", "b"], "different thing_classes"), (["a"], "category_id 1")]
)
def test_sets_must_agree_on_their_classes(records, classes, problem):
    DatasetCatalog.register("other", lambda: records)
    MetadataCatalog.get("other").thing_classes = classes
    with pytest.raises(DataError, match=problem):
        d2.get_detection_dataset_dicts(["toy", "other"])


def test_proposals_are_sorted_and_their_file_is_only_data(records, tmp_path):
    path, boxes = tmp_path / "p.pkl", np.arange(8.0).reshape(2, 4)
    path.write_bytes(pickle.dumps({"indexes": ["0"], "boxes": [boxes], "scores": [[0.25, 0.5]]}))
    [record] = d2.load_proposals_into_dataset(records[:1], path)
    assert record["proposal_boxes"].tolist() == boxes[::-1].tolist()
    with pytest.raises(DataError, match=r"no proposals for image 1 .*1\.png"):
        d2.load_proposals_into_dataset(records, path)
    path.write_bytes(pickle.dumps({"ids": os.getcwd}))
    with pytest.raises(DataError, match="not allowed"):
        d2.load_proposals_into_dataset(records, path)


@pytest.mark.parametrize("serialize", [True, False])
def test_each_read_is_a_private_copy(records, serialize):
    packed = d2.DatasetFromList(records, serialize=serialize)
    packed[-1]["annotations"].clear()
    assert list(packed) == DatasetCatalog.get("toy")
