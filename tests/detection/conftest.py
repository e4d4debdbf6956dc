import json

import pytest

from ppdata.detection import DatasetCatalog, MetadataCatalog, register_coco_instances
from tests.support import encode, photo

JOINTS = ["nose", "left_eye", "right_eye"]


@pytest.fixture(autouse=True)
def empty_catalogues():
    yield
    DatasetCatalog.clear()
    MetadataCatalog.clear()


@pytest.fixture(scope="session")
def coco_file(tmp_path_factory):
    """Images 11 down to 0, the odd ones tall. 0 is empty, 1 has a crowd, 2 has no keypoint."""
    folder, images, objects = tmp_path_factory.mktemp("coco"), [], []
    for id_ in reversed(range(12)):
        width, height = (48, 64) if id_ % 2 else (64, 48)
        (folder / f"{id_}.png").write_bytes(encode(photo(width, height, id_), ".png"))
        images.append({"id": id_, "file_name": f"{id_}.png", "width": width, "height": height})
        own = {
            "id": id_,
            "image_id": id_,
            "category_id": 7 if id_ == 11 else 3,
            "iscrowd": int(id_ == 1),
            "bbox": [4, 6, 20, 30],
            "segmentation": [[4, 6, 24, 6, 4, 36]],
            "keypoints": [0] * 9 if id_ == 2 else [10, 10, 2, 5, 8, 1, 0, 0, 0],
        }
        objects += [own] if id_ else []
    categories = [{"id": 7, "name": "rare"}, {"id": 3, "name": "usual", "keypoints": JOINTS}]
    content = {"images": images, "annotations": objects, "categories": categories}
    (folder / "all.json").write_text(json.dumps(content))
    return folder / "all.json"


@pytest.fixture
def records(coco_file):
    """Also registers the file as `toy`."""
    register_coco_instances("toy", {}, coco_file, coco_file.parent)
    return DatasetCatalog.get("toy")
