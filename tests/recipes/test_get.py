"""How `get` merges its arguments, and what it makes of samplers, collates and data sets."""

import copy
import gc
import hashlib
import io
import json
import logging
import pickle
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest

import ppdata
from ppdata import UNSET, ConfigError, recipes
from ppdata.build.recipes.named import RECIPES
from ppdata.datasets import download
from ppdata.datasets.cifar import Cifar10
from tests.recipes.layouts import COUNT, TINT, coco_json, write, write_coco, write_voc
from tests.targets.support import assert_same


@ppdata.register_dataset
class Numbers:
    def __init__(self, count=10, **_):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return index


def epoch(**params):
    loader = ppdata.get(dataset=Numbers(), dataloader_params=params, device="numpy", seed=1)
    return [int(number) for batch in loader for number in batch]


@pytest.fixture
def on_ranks(monkeypatch):
    def run(function, ranks=3):
        monkeypatch.setenv("PADDLE_TRAINERS_NUM", str(ranks))
        results = []
        for rank in range(ranks):
            monkeypatch.setenv("PADDLE_TRAINER_ID", str(rank))
            results.append(function())
        return results

    return run


@pytest.fixture
def _own_recipes(monkeypatch):
    monkeypatch.setattr(RECIPES, "_factories", dict(RECIPES._factories))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"name": "coco2017_trian"}, "did you mean 'coco2017_train'"),
        ({"name": "imagenet_regnety_val"}, "did you mean 'imagenet_regnetY_val'"),
        ({"name": "cifar10_val", "dataset": Numbers()}, "exactly one"),
        ({"name": "cifar10_val", "dataloader_params": {"dataset": "Numbers"}}, "exactly one"),
        ({"dataset": Numbers(), "dataloader_params": {"dataset": "Numbers"}}, "exactly one"),
        ({"dataset": Numbers(), "dataset_params": {"count": 3}}, "takes no arguments"),
        ({"dataset": Numbers(), "dataloader_params": {"batchsize": 2}}, "'batch_size'"),
        ({"dataset": Numbers(), "dataloader_params": {"min_samples": "many"}}, "min_samples"),
        ({"dataset": Numbers(), "dataloader_params": {"sampler": {"A": {}, "B": {}}}}, "one 'Name"),
        ({"dataset": Numbers(), "dataloader_params": {"collate_fn": "Nope"}}, "collate_fn.*Nope"),
        ({"name": "coco2017_val", "dataset_params": {"root": "x"}}, "calls it 'data_dir'"),
        ({"name": "roboflow_val_yolox"}, "missing 'dataset_name'"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ppdata.get(**arguments, device="numpy")


def test_a_misspelt_parameter_is_named_before_anything_is_downloaded(tmp_path):
    with pytest.raises(ConfigError, match="datadir: this recipe calls it 'data_dir'"):
        ppdata.get("pascal_voc_detection_val", {"datadir": tmp_path})


def test_the_same_dicts_serve_training_and_validation(root):
    dicts = {"data_dir": root, "input_dim": [64, 96]}, {"batch_size": 2, "num_workers": 0}
    before = copy.deepcopy(dicts)
    ppdata.get("coco2017_train", *dicts, device="numpy")
    val = ppdata.get("coco2017_val", *dicts, device="numpy")
    assert dicts == before
    assert "val2017" in val.dataset.images[0]
    assert val.dataset.dataset_params["json_file"] == "instances_val2017.json"
    assert val.dataloader_params["batch_size"] == 2


@pytest.mark.parametrize(
    ("name", "params", "shape"),
    [
        ("coco2017_train", {"input_dim": (64, 96)}, (64, 96)),
        ("coco2017_val", {"input_dim": 96}, (96, 96)),
        ("coco2017_train_yolo_nas", {"input_dim": (64, 96)}, (64, 96)),
        ("coco2017_val_yolo_nas", {"input_dim": (60, 92)}, (64, 96)),
        ("coco2017_val_ppyoloe", {"input_dim": (64, 96)}, (64, 96)),
        ("coco2017_train_ppyoloe", {"random_resize_sizes": [96]}, (96, 96)),
        ("coco2017_pose_train", {"input_dim": (64, 96)}, (64, 96)),
        ("coco2017_pose_val", {"input_dim": 96}, (96, 96)),
        ("cityscapes_ddrnet_train", {"crop_size": (96, 64)}, (64, 96)),
        ("supervisely_persons_val", {"crop_size": (96, 64)}, (64, 96)),
        ("imagenet_resnet50_train", {"crop_size": 96}, (96, 96)),
    ],
)
def test_an_override_reaches_the_ops(name, params, shape, get):
    assert next(iter(get(name, params)))[0].shape == (3, 3, *shape)


def test_mapillary_s_version_picks_the_labels_and_the_padding(get):
    loader = get("mapillary_val", {"config_version": 2.0, "long_size": 100}, batch_size=1)
    assert set(np.unique(next(iter(loader))[1])) == {0, 100, 123}


def test_none_keeps_a_default_unset_removes_it_and_other_empty_values_win(get):
    def labels(**params):
        return next(iter(get("imagenet_resnet50_train", {"crop_size": 8}, **params)))[1]

    assert labels(collate_fn=None).shape == (3, 1000)
    assert labels(collate_fn=UNSET, shuffle=False).tolist() == [0, 0, 1]
    plain = get("coco2017_val", {"transforms": [], "input_dim": UNSET}, batch_size=1)
    assert next(iter(plain))[0].shape == (1, 3, 120, 160)


def test_transforms_may_be_names_in_any_spelling_nested_or_objects(get):
    def halve(image):
        assert isinstance(image, PIL.Image.Image)
        return image.reduce(2)

    nested = {"compose": {"transforms": [{"center_crop": {"size": 8}}]}}
    loader = get("imagenet_val", {"transforms": [nested, halve, "to-tensor"]})
    images = next(iter(loader))[0]
    assert images.shape == (3, 3, 4, 4)
    np.testing.assert_allclose(images[0, :, 0, 0] * 255, TINT, atol=0.01)


def test_a_class_folder_has_torchvision_s_attributes(root):
    params = {"root": root / "classes", "target_transform": lambda label: label + 10}
    dataset = ppdata.get(dataset="ImageNetDataset", dataset_params=params, device="numpy").dataset
    assert dataset.class_to_idx == {"0": 0, "1": 1, "2": 2}
    assert dataset.samples[2] == (str(root / "classes/1/1.png"), 1)
    assert (dataset.targets.tolist(), dataset[2][1]) == ([0, 0, 1, 1, 2, 2], 11)


def test_own_data_comes_as_an_object_or_by_name():
    assert epoch() == list(range(10))
    params = {"dataset": "Numbers", "num_workers": 8}
    loader = ppdata.get(dataset_params={"count": 2}, dataloader_params=params, device="numpy")
    assert loader.dataloader_params == {"num_workers": 2, "device": "numpy"}
    assert (loader.num_workers, len(list(loader))) == (2, 2)


def test_a_collate_by_name_serves_own_data():
    items = [(np.zeros((3, 4, 4), np.float32), np.ones((count, 5))) for count in (2, 0, 1)]
    params = {"collate_fn": "detection_collate_fn", "batch_size": 3}
    [(_, targets)] = ppdata.get(dataset=items, dataloader_params=params, device="numpy")
    assert targets[:, 0].tolist() == [0, 0, 2]


def test_own_collate_gets_the_items_of_a_recipe(get):
    loader = get("coco2017_val", collate_fn=lambda items: [item[1].shape for item in items])
    assert next(iter(loader)) == [(1, 5)] * 3


@pytest.mark.parametrize(
    ("sampler", "indices"),
    [
        ("SequentialSampler", range(10)),
        ("random_sampler", range(10)),
        ({"SubsetRandomSampler": {"indices": [7, 2]}}, [2, 7]),
        ({"WeightedRandomSampler": {"weights": [0] * 9 + [1], "num_samples": 2}}, [9, 9]),
        ({"DistributedSampler": {"num_replicas": 2, "rank": 1, "shuffle": False}}, range(1, 10, 2)),
        ({"RepeatAugSampler": {"shuffle": False}}, [0, 0, 0, 1, 1, 1, 2, 2, 2, 3]),
        (ppdata.SubsetRandomSampler([4, 5]), [4, 5]),
        ([3, 1], [1, 3]),
    ],
)
def test_a_sampler_comes_by_name_or_as_an_object(sampler, indices):
    assert sorted(epoch(sampler=sampler, batch_size=4)) == list(indices)


def test_the_loader_s_shuffle_overrides_the_sampler_s():
    assert epoch(sampler={"DistributedSampler": {"shuffle": True}}, shuffle=False) == [*range(10)]


def test_a_sampler_replaces_the_recipe_s_shuffling(get):
    for sampler in [5, 0, 2], {"DistributedSampler": {"shuffle": False}}:
        labels = next(iter(get("tiny_imagenet_train", sampler=sampler)))[1]
        assert labels.tolist() == ([2, 0, 1] if isinstance(sampler, list) else [0, 0, 1])


def test_batch_sampler_is_a_flag_or_an_object(get):
    loader = get("tiny_imagenet_val", batch_sampler=True, batch_size=4)
    assert [len(labels) for _, labels in loader] == [4, 2]
    assert not loader.dataloader_params.keys() & {"sampler", "batch_size", "drop_last"}
    assert loader.dataloader_params["batch_sampler"].batch_size == 4
    loader = get("tiny_imagenet_train", batch_sampler=[[5], [0, 2]], batch_size=None)
    assert [labels.tolist() for _, labels in loader] == [[2], [0, 1]]


def test_min_samples_draws_with_replacement_only_from_too_few(on_ranks):
    assert epoch(min_samples=10) == list(range(10))
    drawn = epoch(min_samples=300)
    assert (len(drawn), set(drawn)) == (300, set(range(10)))
    assert len(set(np.bincount(drawn))) > 1
    assert set(epoch(min_samples=50, sampler={"SubsetRandomSampler": {"indices": [1, 2]}})) == {
        1,
        2,
    }
    for shuffle in (True, False):
        shares = on_ranks(lambda shuffle=shuffle: epoch(min_samples=300, shuffle=shuffle))
        assert list(map(len, shares)) == [100] * 3
        assert shares[0] != shares[1]


def test_ranks_validate_in_order_and_each_sample_once(on_ranks, get):
    assert on_ranks(epoch) == [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9]]
    counts = on_ranks(lambda: sum(len(batch[0]) for batch in get("cifar10_val")), ranks=4)
    assert counts == [2, 2, 1, 1]


def test_ranks_train_equally_long_with_any_named_sampler(on_ranks, get):
    shares = on_ranks(lambda: epoch(sampler="RandomSampler"), ranks=2)
    assert sorted(shares[0] + shares[1]) == list(range(10))
    assert on_ranks(lambda: len(get("cifar10_train", batch_size=1)), ranks=4) == [2] * 4
    assert on_ranks(lambda: len(get("roboflow_train_yolox", batch_size=16)), ranks=2) == [16] * 2


def test_only_training_replaces_a_bad_file_and_drops_an_empty_image(tmp_path, get, caplog):
    write_coco(tmp_path)
    for split in ("train", "val"):
        write(tmp_path / f"images/{split}2017/0.jpg", b"no image")
        write(tmp_path / f"labels/{split}2017/1.txt", "")
    params = {"data_dir": tmp_path, "input_dim": 32}
    with caplog.at_level(logging.WARNING, "ppdata"):
        train = get("coco_detection_yolo_format_train", params, drop_last=False)
    assert caplog.messages == [
        "YoloDarknetFormatDetectionDataset left out 1 images without objects"
    ]
    assert sum(len(images) for images, _ in train) == COUNT - 1
    val = get("coco_detection_yolo_format_val", params)
    assert len(val.dataset) == COUNT
    with pytest.raises(ppdata.BadSampleError, match=r"val2017.0\.jpg"):
        list(val)


def test_pose_validation_lists_everyone_and_training_counts_who_is_left_out(tmp_path, get, caplog):
    write_coco(tmp_path)
    for path in tmp_path.glob("annotations/person_keypoints_*"):
        content = json.loads(path.read_text())
        person, no_joints = content["annotations"][0], {"keypoints": [0] * 51}
        others = [{"area": 2}, no_joints, no_joints | {"iscrowd": 1}]
        content["annotations"] += [person | changes for changes in others]
        path.write_text(json.dumps(content))
    *_, people = next(iter(get("coco2017_pose_val", {"data_dir": tmp_path})))
    assert people["gt_areas"][0].tolist() == [16 * area for area in (4608, 2, 4608, 4608)]
    assert people["gt_iscrowd"][0].tolist() == [False, False, False, True]
    assert people["gt_joints"][0].any(axis=(1, 2)).tolist() == [True, True, False, False]
    assert not caplog.messages
    assert len(get("coco2017_pose_train", {"data_dir": tmp_path}).dataset[0][2]["gt_joints"]) == 1
    assert caplog.messages == [
        "COCOKeypointsDataset left out 2 crowds or people without joints, "
        "1 people of 128 pixels or less (counted before the ops)"
    ]


def test_voc_validation_gives_the_difficult_objects(tmp_path, get):
    write_voc(tmp_path)
    path = tmp_path / "VOCdevkit/VOC2007/Annotations/1.xml"
    path.write_text(path.read_text().replace("</name>", "</name><difficult>1</difficult>"))
    _, boxes, more = next(iter(get("pascal_voc_detection_val", {"data_dir": tmp_path})))
    assert (boxes[:, 0].tolist(), more["crowd_targets"][:, 0].tolist()) == ([0, 2], [1])


def test_mixing_can_be_switched_off(get):
    loader = get("imagenet_resnet50_train", {"crop_size": 8, "num_classes": 3})
    loader.collate_fn.mixup_enabled = False
    for _, labels in loader:
        np.testing.assert_allclose(labels.max(axis=1), 0.9 + 0.1 / 3, rtol=1e-6)
    loader = get("coco2017_train", {"input_dim": 64})
    loader.switch_off("mosaic", "affine", "mixup")
    assert [len(targets) for _, targets in loader] == [3, 3]


def test_ranks_download_once_and_a_second_build_does_not(root, tmp_path, get, monkeypatch):
    content, requests = io.BytesIO(), []
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        archive.add(root / "cifar-10-batches-py", "cifar-10-batches-py")

    def serve(url, timeout):
        requests.append(url)
        return io.BytesIO(content.getvalue())

    monkeypatch.setattr(download, "urlopen", serve)
    monkeypatch.setattr(Cifar10, "_md5", hashlib.md5(content.getvalue()).hexdigest())
    with ThreadPoolExecutor(3) as pool:
        loaders = pool.map(lambda _: get("cifar10_val", {"root": tmp_path / "new"}), range(4))
        assert [len(loader.dataset) for loader in loaders] == [COUNT] * 4
    assert len(requests) == 1


def test_a_failed_download_says_where_the_archive_goes(tmp_path, get):
    with pytest.raises(ppdata.DataError, match=r"Put the archive at .*VOCtest_06-Nov-2007\.tar$"):
        get("pascal_voc_detection_val", {"data_dir": tmp_path})


def test_own_voc_files_are_never_passed_over_for_a_download(root, get):
    params = {"data_dir": root / "VOCdevkit/VOC2007"}
    with pytest.raises(ConfigError, match="has its own Annotations"):
        get("pascal_voc_detection_val", params)
    params |= {"images_sub_directory": UNSET, "split": "val"}
    assert len(get("pascal_voc_detection_val", params).dataset) == COUNT


def test_annotations_are_no_python_objects_that_a_worker_would_copy(tmp_path, get):
    def blocks_kept(repeats):
        content = json.loads(coco_json([{"id": 2, "name": "bicycle"}], 2))
        content["images"] = [{"id": n, "file_name": "0.jpg"} for n in range(COUNT * repeats)]
        content["annotations"] *= repeats
        write(tmp_path / "annotations/instances_val2017.json", json.dumps(content))
        gc.collect()
        before = sys.getallocatedblocks()
        loader = get("coco2017_val", {"data_dir": tmp_path, "tight_box_rotation": True})
        gc.collect()
        assert len(loader.dataset) == COUNT * repeats
        return sys.getallocatedblocks() - before

    write_coco(tmp_path)
    blocks_kept(1)
    assert blocks_kept(2000) < 1000


def test_each_recipe_is_a_function(root, get):
    from ppdata.recipes import tiny_imagenet_val

    params = {"root": root / "classes"}, {"batch_size": 3, "num_workers": 0}
    assert_same(list(tiny_imagenet_val(*params, device="numpy")), list(get("tiny_imagenet_val")))
    other = tiny_imagenet_val(*params, config_name="imagenet_dataset_params", device="numpy")
    assert next(iter(other))[0].shape == (3, 3, 224, 224)
    assert pickle.loads(pickle.dumps(tiny_imagenet_val)) is tiny_imagenet_val
    assert set(ppdata.list_recipes()) <= set(dir(recipes))
    assert not hasattr(recipes, "tiny_imagenet")


def test_get_data_loader_gives_a_recipe_s_parameters_to_your_class():
    loader = ppdata.get_data_loader("cifar10", Numbers, False, {"count": 3}, device="numpy")
    assert (len(loader.dataset), loader.batch_size, loader.num_workers) == (3, 512, 3)
    assert loader.dataset.dataset_params["train"] is False


@pytest.mark.usefixtures("_own_recipes")
def test_own_recipes_inherit_from_files_or_are_functions(root, tmp_path):
    base = f"_BASE_: imagenet\nDataLoader: {{Eval: {{dataset: {{root: '{root / 'classes'}'}}}}}}"
    write(tmp_path / "base.yaml", base)
    write(tmp_path / "signs.yaml", "_BASE_: base.yaml\nVariables: {crop_size: 8}")
    ppdata.register_recipe("signs", tmp_path / "signs.yaml")
    [(images, _)] = recipes.signs_val(None, {"num_workers": 0}, device="numpy")
    assert images.shape == (COUNT, 3, 8, 8)

    @ppdata.register_recipe
    def numbers(dataset_params, dataloader_params):
        return ppdata.get(dataset=Numbers(**dataset_params), dataloader_params=dataloader_params)

    assert len(ppdata.get("numbers", {"count": 4}, {"batch_size": 2}, device="numpy")) == 2
    assert {"numbers", "signs_train"} <= set(ppdata.list_recipes())
    write(tmp_path / "base.yaml", "_BASE_: signs.yaml")
    with pytest.raises(ConfigError, match="inherits from itself"):
        ppdata.get("signs_val")


@pytest.mark.parametrize(
    ("build", "side", "shape", "dtype"),
    [
        (ppdata.classification_test_dataloader, 32, (), np.int64),
        (ppdata.detection_test_dataloader, 320, (6,), np.float32),
        (ppdata.segmentation_test_dataloader, 512, (512, 512), np.int64),
    ],
)
def test_synthetic_loaders_give_zeros(build, side, shape, dtype, on_ranks):
    zeros = [np.zeros((5, 3, side, side), np.float32), np.zeros((5, *shape), dtype)]
    assert_same(list(build(device="numpy")), [zeros])
    sizes = on_ranks(lambda: [len(images) for images, _ in build(2, 4, 5, device="numpy")], 2)
    assert sizes == [[2, 2, 1]] * 2


def test_batches_are_paddle_tensors_by_default(root):
    paddle = pytest.importorskip("paddle")
    params = {"data_dir": root, "input_dim": 32}, {"num_workers": 1}
    [(images, targets, more)] = ppdata.get("coco2017_val", *params)
    assert all(isinstance(x, paddle.Tensor) for x in (images, targets, more["crowd_targets"]))
