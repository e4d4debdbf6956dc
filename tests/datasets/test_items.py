"""What each data set of image files gives, against OpenCV and Pillow."""

import json
import os
import pickle
import random
import shutil

import cv2
import numpy as np
import PIL.Image
import pytest

from ppdata import (
    ConfigError,
    DataError,
    ImageFolderDataset,
    ImageNetDataset,
    build_dataloader,
    get_image_list,
    worker_init_fn,
)
from ppdata.datasets.faces import BENCHMARKS
from ppdata.registry import DATASETS
from tests.support import EVAL_OPS, assert_same_batches

DECODE = [{"DecodeImage": None}]
RESIZE = [{"ResizeImage": {"size": 8}}]


def build(name, **params):
    return DATASETS.build({"name": name, **params})


def loader_of(name, **params):
    section = {"dataset": {"name": name, **params}, "sampler": {"batch_size": 4}}
    return build_dataloader({"Eval": section}, "Eval", "numpy")


def rgb(path):
    return cv2.imread(str(path))[..., ::-1]


def assert_image(planes, pixels):
    np.testing.assert_array_equal(planes, np.asarray(pixels).transpose(2, 0, 1), strict=True)


@pytest.fixture
def listing(photos, tmp_path):
    def write(text):
        (tmp_path / "list.txt").write_text(text)
        return {"image_root": photos, "cls_label_path": tmp_path / "list.txt"}

    return write


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("ImageNetDataset", "3.jpg 7"),
        ("ClsDataset", "3.jpg 7"),
        ("ShiTuRecDataset", "3.jpg 7"),
        ("VeriWild", "3.jpg 7"),
        ("ICartoonDataset", "3.jpg\t7"),
        ("LogoDataset", "1\t8\tbrand\t3.jpg"),
    ],
)
def test_an_item_is_the_decoded_file_and_an_int64_label(photos, listing, name, line):
    image, label = build(name, **listing(line), transform_ops=DECODE)[-1]
    assert_image(image, rgb(photos / "3.jpg"))
    assert (label, type(label)) == (7, np.int64)


@pytest.mark.parametrize("name", ["ImageNetDataset", "VeriWild"])
def test_relabelling_is_ascending(listing, name):
    dataset = build(name, **listing("0.jpg 1000\n1.jpg 33\n2.jpg 1000\n3.jpg 5"), relabel=True)
    assert (dataset.labels.tolist(), dataset.class_num) == ([2, 1, 2, 0], 3)


@pytest.mark.parametrize("name", ["MultiLabelDataset", "MLClsDataset"])
def test_multi_labels_are_floats_with_their_mean_on_request(listing, name):
    params = listing("0.jpg\t1,0,-1\n1.jpg\t0,0,2\n") | {"transform_ops": EVAL_OPS}
    [[_, labels]] = loader_of(name, **params)
    np.testing.assert_array_equal(labels, np.float32([[1, 0, -1], [0, 0, 2]]), strict=True)
    dataset = build(name, **params, label_ratio=True)
    expected = np.float32([[0, 0, 2], [0.5, 0, 0.5]])
    np.testing.assert_array_equal(dataset[1][1], expected, strict=True)
    assert dataset.class_num == 3


def test_a_custom_label_is_what_an_op_noted(photos):
    def note_height(data):
        return data | {"height": len(data["img"])}

    params = {"image_root": photos, "sample_list_path": photos / "list.txt"}
    ops = {"transform_ops": [*DECODE, note_height]}
    image, label = build("CustomLabelDataset", **params, **ops, label_key="height")[2]
    assert_image(image, rgb(photos / "2.jpg"))
    assert label == image.shape[1]
    assert_image(build("CustomLabelDataset", **params, **ops)[2], rgb(photos / "2.jpg"))
    with pytest.raises(DataError, match=r"'width'.*'height'"):
        build("CustomLabelDataset", **params, **ops, label_key="width")[0]
    with pytest.raises(ConfigError, match="label_key"):
        build("CustomLabelDataset", **params, label_key="height")


def test_a_multi_scale_index_changes_only_the_size(photos, listing):
    ops = [*DECODE, {"ResizeImage": {"size": 8, "interpolation": "nearest"}}]
    dataset = build("MultiScaleDataset", **listing("1.jpg 0"), transform_ops=ops)
    expected = cv2.resize(rgb(photos / "1.jpg"), (20, 12), interpolation=cv2.INTER_NEAREST)
    assert_image(dataset[20, 12, 0][0], expected)
    assert dataset[0][0].shape == (3, 8, 8)
    for unsized in (DECODE, [*DECODE, np.flipud]):
        with pytest.raises(ConfigError, match="RandCropImage"):
            build("MultiScaleDataset", **listing("1.jpg 0"), transform_ops=unsized)


@pytest.mark.parametrize(("backend", "kind"), [("cv2", bytes), ("pil", PIL.Image.Image)])
def test_veri_wild_gives_its_camera_and_feeds_ops_by_backend(listing, backend, kind):
    def check(data):
        assert isinstance(data, kind)
        return data

    dataset = build("VeriWild", **listing("0.jpg 4 9"), transform_ops=[check], backend=backend)
    assert dataset.has_camera
    assert dataset[0][1:] == (4, 9)


def test_comp_cars_cuts_to_the_box_also_from_the_cache(photos, tmp_path, listing):
    shutil.copy(photos / "5.jpg", tmp_path / "a.b.jpg")
    (tmp_path / "a.b.txt").write_text("1\n1\n4 6 30 999\n\n")
    params = listing("a.b.jpg 2") | {"image_root": tmp_path, "label_root": tmp_path}
    loader = loader_of("CompCars", **params, bbox_crop=True)
    for _ in range(2):
        assert_image(next(iter(loader))[0][0], rgb(photos / "5.jpg")[6:, 4:30])
    loader.dataset.bboxes = [[0, 0, 9, 7]]
    assert_image(next(iter(loader))[0][0], rgb(photos / "5.jpg")[:7, :9])
    assert_image(build("CompCars", **params)[0][0], rgb(photos / "5.jpg"))
    (tmp_path / "a.b.txt").write_text("1\n30 6 4 9")
    with pytest.raises(DataError, match=r"a\.b\.txt, line 2"):
        build("CompCars", **params, bbox_crop=True)


@pytest.mark.parametrize(
    ("name", "folder", "junk"),
    [
        ("Market1501", "market1501/Market-1501-v15.09.15", []),
        ("MSMT17", "msmt17/MSMT17_V1", []),
        ("DukeMTMC", "dukemtmc/DukeMTMC-reID", [-1]),
    ],
)
def test_person_ids_come_from_file_names_only(photos, tmp_path, name, folder, junk):
    root = tmp_path / "9_c9_train"
    for split in ("bounding_box_train", "query"):
        (place := root / folder / split).mkdir(parents=True)
        for file in ("0030_c6s1.JPG", "-1_c1s1.jpg", "0007_c2s1.jpg", "Thumbs.db", "._x.jpg"):
            shutil.copy(photos / "0.jpg", place / file)
    query = build(name, image_root=root, cls_label_path="query")
    assert list(query.labels) == [*junk, 7, 30]
    assert query[-1][1:] == (30, 5)
    assert query.num_cams == query.num_pids == query.num_imgs == len(junk) + 2
    assert_image(query[0][0], PIL.Image.open(photos / "0.jpg"))
    train = build(name, image_root=root, cls_label_path="bounding_box_train")
    assert list(train.labels) == list(range(len(train)))
    (place / "0001_c16.jpg").touch()
    with pytest.raises(DataError, match=r"0001_c16\.jpg"):
        build(name, image_root=root, cls_label_path="query")
    with pytest.raises(DataError, match="not a folder"):
        build(name, image_root=root, cls_label_path="gallery")


def test_class_folders_are_numbered_in_sorted_order(photos, tmp_path):
    for name in ("dog/x/1.JPG", "dog/notes.txt", "ant/2.png", "ant/._2.png", ".git/3.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photos / "0.jpg", tmp_path / name)
    (tmp_path / "cat").mkdir()
    (tmp_path / "dog/loop").symlink_to(tmp_path)
    dataset = ImageFolderDataset(tmp_path)
    paths = [str(tmp_path / "ant/2.png"), str(tmp_path / "dog/x/1.JPG")]
    assert (dataset.classes, dataset.labels.tolist()) == (("ant", "cat", "dog"), [0, 2])
    assert dataset.images == paths == get_image_list(tmp_path)
    assert get_image_list(paths[0]) == paths[:1]
    for function in (ImageFolderDataset, get_image_list):
        with pytest.raises(DataError, match="no images"):
            function(tmp_path / "cat")


def test_a_mix_is_its_parts_in_order_each_with_its_own_ops(photos, listing):
    first = {"name": "ImageNetDataset", **listing("0.jpg 5\n1.jpg 6"), "transform_ops": RESIZE}
    second = first | {"transform_ops": [{"CropImage": {"size": 8}}]}
    loader = loader_of("MixDataset", datasets_config=[first, second])
    parts = loader.dataset.get_dataset_list()
    assert [part[:2] for part in parts] == [[2, 0], [4, 2]]
    items = [item for _, _, part in parts for item in part]
    for _ in range(2):
        assert_same_batches(list(loader), [[np.array(field) for field in zip(*items, strict=True)]])
    with pytest.raises(ConfigError, match=r"datasets_config\[1\]"):
        build("MixDataset", datasets_config=[first, {"name": "Nothing"}])


def test_ada_face_gives_pillows_pixels(photos):
    dataset = build("AdaFaceDataset", root_dir=photos, label_path=photos / "list.txt")
    assert dataset.samples[5] == (str(photos / "5.jpg"), 1)
    assert_image(dataset[5][0], PIL.Image.open(photos / "5.jpg"))


def test_listed_pairs_give_both_images_in_every_epoch(photos, listing):
    path = listing("0.jpg 1.jpg 1\n1.jpg 2.jpg 0")["cls_label_path"]
    params = {"dataset_root": photos, "pair_label_path": path, "transform_ops": RESIZE}
    loader = loader_of("FaceEvalDataset", **params)
    for _ in range(2):
        [[left, right, flags]] = loader
        assert flags.tolist() == [1, 0]
        for image, number in zip([*left, *right], [0, 1, 1, 2], strict=True):
            assert_image(image, cv2.resize(rgb(photos / f"{number}.jpg"), (8, 8)))
    listing("0.jpg 1.jpg 2")
    with pytest.raises(DataError, match="line 1: the flag 2"):
        build("FaceEvalDataset", **params)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_packed_pairs_come_in_the_order_of_their_targets(photos, tmp_path, protocol):
    files = [(photos / f"{number}.jpg").read_bytes() for number in range(4)]
    arrays = [np.frombuffer(file, np.uint8)[:, None] for file in files[2:]]
    (tmp_path / "lfw.bin").write_bytes(pickle.dumps((files, [True, np.False_]), protocol))
    (tmp_path / "cfp_fp.bin").write_bytes(pickle.dumps((arrays, np.array([1])), protocol))
    dataset = build("FiveFaceEvalDataset", val_data_path=tmp_path, val_targets=["lfw", "cfp_fp"])
    assert [item[2:] for item in dataset] == [(1, 2), (0, 2), (1, 1)]
    assert_image(dataset[2][1], rgb(photos / "3.jpg"))
    (tmp_path / "lfw.bin").write_bytes(pickle.dumps((files[:3], [1, 0])))
    with pytest.raises(DataError, match=r"lfw\.bin should hold"):
        build("FiveFaceEvalDataset", val_data_path=tmp_path, val_targets="lfw")


@pytest.mark.parametrize("is_joined", [True, False])
def test_stored_rows_have_their_pairs_flag_and_set(tmp_path, is_joined):
    def store(path, rows):
        path.parent.mkdir(parents=True, exist_ok=True)
        rows.tofile(path)
        layout = json.dumps({"shape": rows.shape, "dtype": "float32"})
        path.with_name(f"{path.name}.conf").write_text(layout)

    rows = np.arange(20 * 12, dtype=np.float32).reshape(20, 3, 2, 2)
    for name, part in zip(BENCHMARKS, np.split(rows, 5), strict=True):
        np.save(tmp_path / f"{name}_list.npy", [True, False])
        store(
            *(tmp_path / "all", rows)
            if is_joined
            else (tmp_path / name / "memfile/mem_file.dat", part)
        )
    params = {"val_data_path": tmp_path, "concat_mem_file_name": tmp_path / "all"}
    fields = map(np.concatenate, zip(*loader_of("FiveValidationDataset", **params), strict=True))
    expected = [rows, np.arange(20) % 4 < 2, np.arange(20) // 4, np.arange(20)]
    assert_same_batches([list(fields)], [expected])
    store(tmp_path / "all", rows[:18])
    with pytest.raises(DataError, match="18 rows"):
        build("FiveValidationDataset", **params)


def test_the_fingerprint_follows_names_and_labels_but_not_the_root(photos, tmp_path, listing):
    fingerprints = {
        ImageNetDataset(**listing(text) | {"image_root": root}).fingerprint()
        for text in ("0.jpg 0", "0.jpg 1", "1.jpg 0")
        for root in (photos, tmp_path)
    }
    assert len(fingerprints) == 3


def test_a_wrong_root_is_an_error_at_build(listing):
    with pytest.raises(DataError, match="image_root is not a folder"):
        ImageNetDataset(**listing("0.jpg 0") | {"image_root": os.devnull})


def test_worker_init_fn_seeds_as_paddleclas_does():
    worker_init_fn(worker_id=1, num_workers=4, rank=2, seed=100)
    assert random.random() == random.Random(109).random()
    assert np.random.random() == np.random.RandomState(109).random()
