"""Every config that PaddleClas ships loads generated data, with only its paths replaced."""

import copy
import importlib
import json
import os

import numpy as np
import pytest

from ppdata import build_dataloader
from tests.paddleclas.data import FACE, FLAGS, paths_for
from tests.support import encode, photo

SMALL_BATCH = 8
WIDTH_FIRST = {"ResizeImage", "CropImage", "CropImageAtRatio", "Padv2"}
WIDTH_FIRST |= {"RandCropImage", "RandCropImageV2", "RandomCropImage"}
HEIGHT_FIRST = {"Resize", "CenterCrop", "RandomResizedCrop", "RandomCrop"}
DETERMINISTIC = {"DecodeImage", "ResizeImage", "CropImage", "CropImageAtRatio", "NormalizeImage"}
DETERMINISTIC |= {"Resize", "CenterCrop", "ToTensor", "Normalize", "Padv2"}

CONTRADICTIONS = {
    "ResNet50_UReID_infer.yaml Train": "cannot cut 256x128 from an image of 148x276",
}

slow = pytest.mark.skipif(not os.environ.get("PPDATA_ALL_CONFIGS"), reason="set PPDATA_ALL_CONFIGS")


def sections(config, place):
    """Each loader's place, with the arguments `config` and `mode` that the engine would pass."""
    for key, value in config.items():
        if isinstance(value, dict) and "dataset" in value:
            shared = {name: config.get(name) for name in ("class_num", "epochs")}
            yield f"{place} {key}", {key: value, **shared}, key
        elif isinstance(value, dict):
            yield from sections(value, f"{place} {key}")


@pytest.fixture(scope="module")
def shipped(real_data):
    configs = json.loads((real_data / "paddleclas_configs.json").read_text())
    assert len(configs) == 485
    return [found for name, config in configs.items() for found in sections(config, name)]


def without_paths(dataset):
    return {key: value for key, value in dataset.items() if "root" not in key and "path" not in key}


def distinct(shipped, shrunk):
    """One of the sections that are the same once their paths are replaced, and they are shrunk."""
    chosen = {}
    for place, config, mode in shipped:
        section = config[mode] | {"dataset": without_paths(config[mode]["dataset"])}
        if shrunk:
            section |= {"sampler": section["sampler"] | {"batch_size": None}, "loader": None}
        key = json.dumps([mode, section, config["class_num"]], sort_keys=True)
        chosen.setdefault(key, (place, config, mode))
    return chosen.values()


def with_generated_data(config, mode, folder):
    config = copy.deepcopy(config)
    dataset, sampler = config[mode]["dataset"], config[mode]["sampler"]
    count = max(2 * sampler.get("batch_size", 0), 512, max(sampler.get("id_list", [0])) + 1)
    dataset |= paths_for(dataset, folder, count, config["class_num"] or count // 2)
    return config


def op_lists(dataset):
    return [ops for key, ops in dataset.items() if key.startswith("transform") and ops]


def image_shape(ops, start):
    """What the last op with a size says, read from the config alone."""
    channels, height, width = start
    for name, params in (item for entry in ops for item in entry.items()):
        size = (params or {}).get("size")
        if size and name in WIDTH_FIRST | HEIGHT_FIRST:
            pair = [size, size] if isinstance(size, int) else size
            height, width = pair if name in HEIGHT_FIRST else pair[::-1]
        channels = (params or {}).get("channel_num", channels)
    return channels, height, width


def expected_fields(section, class_num):
    """The shape of a row, and the dtype, of each field."""
    dataset, name = section["dataset"], section["dataset"]["name"]
    number = (), "int64"
    if name == "FiveValidationDataset":
        return [(FACE, "float32"), ((), "bool"), number, number]
    start = (3, 32, 32) if name.startswith("Cifar") else FACE
    images = [
        (image_shape(ops, start), "float16" if "'output_fp16': True" in str(ops) else "float32")
        for ops in op_lists(dataset)
    ]
    if mixing := dataset.get("batch_transform_ops"):
        classes = class_num or mixing[0]["MixupCutmixHybrid"]["num_classes"]
        return [*images, ((classes,), "float32")]
    if name == "MultiLabelDataset":
        return [*images, ((2, FLAGS) if dataset.get("label_ratio") else (FLAGS,), "float32")]
    return [*images, number, number] if name in ("Market1501", "DukeMTMC") else [*images, number]


def check_first_batch(config, mode):
    before = copy.deepcopy(config)
    loader = build_dataloader(config, mode, "numpy", seed=0)
    try:
        batch = next(iter(loader))
    finally:
        loader.close()
    assert config == before
    expected, sampler = expected_fields(config[mode], config["class_num"]), config[mode]["sampler"]
    rows = sampler.get("batch_size")
    if scales := sampler.get("scales"):
        side = batch[0].shape[-1]
        assert side in [
            scale // sampler["divided_factor"] * sampler["divided_factor"] for scale in scales
        ]
        rows = max(1, scales[0] ** 2 * sampler["first_bs"] // side**2)
        expected[0] = (3, side, side), "float32"
    assert [(f.shape, f.dtype) for f in batch] == [((rows, *s), dtype) for s, dtype in expected]
    assert np.isfinite(batch[0]).all()


def failures(chosen, folder, shrink):
    found = {}
    for place, config, mode in chosen:
        config = with_generated_data(config, mode, folder)
        if shrink:
            sampler = config[mode]["sampler"]
            config[mode]["loader"]["num_workers"] = 0
            if "camera_to_domain" not in sampler:  # It needs a group from each camera.
                sampler["first_bs" if "scales" in sampler else "batch_size"] = SMALL_BATCH
        try:
            check_first_batch(config, mode)
        except (ValueError, AssertionError) as error:
            found[place] = str(error)
    return found


def assert_only_contradictions_fail(found):
    assert found.keys() == CONTRADICTIONS.keys(), found
    for place, message in CONTRADICTIONS.items():
        assert message in found[place]


def test_each_distinct_section_gives_the_shapes_and_dtypes_it_describes(shipped, tmp_path):
    assert_only_contradictions_fail(failures(distinct(shipped, True), tmp_path, shrink=True))


@slow
def test_every_section_of_every_config_loads(shipped, tmp_path):
    assert_only_contradictions_fail(failures(shipped, tmp_path, shrink=True))


@slow
def test_each_distinct_section_loads_with_its_own_batch_size_and_workers(shipped, tmp_path):
    assert_only_contradictions_fail(failures(distinct(shipped, False), tmp_path, shrink=False))


@pytest.mark.filterwarnings("ignore::DeprecationWarning:ppcls")
@pytest.mark.usefixtures("paddleclas")
def test_every_deterministic_chain_gives_paddleclas_pixels(shipped, tmp_path):
    importlib.import_module("ppcls.utils.logger").init_logger()
    theirs = importlib.import_module("ppcls.data")
    chains = {}
    for place, config, mode in shipped:
        dataset = config[mode]["dataset"]
        names = {name for entry in dataset.get("transform_ops") or () for name in entry}
        if names and names <= DETERMINISTIC:
            key = dataset["name"], dataset.get("backend"), dataset["transform_ops"]
            chains.setdefault(json.dumps(key, sort_keys=True), (place, config, mode))
    assert len(chains) > 40

    for place, config, mode in chains.values():
        config = with_generated_data(config, mode, tmp_path)
        for number, size in enumerate([(333, 250), (181, 407)]):
            (tmp_path / f"{number}.jpg").write_bytes(encode(photo(*size)))
            (tmp_path / f"{number}.txt").write_text("10 20 170 231")
        config[mode]["loader"]["num_workers"] = 0
        config[mode]["sampler"] = {"batch_size": 2}
        dataset = config[mode]["dataset"]
        dataset.pop("batch_transform_ops", None)
        loader = build_dataloader(config, mode, "numpy")
        params = {k: None if v == "None" else v for k, v in dataset.items() if k != "name"}
        reference = getattr(theirs, dataset["name"])(**params)
        # PaddleClas leaves some folders unsorted.
        paths = getattr(reference, "images", None)
        rows = [paths.index(loader.dataset.images[n]) if paths else n for n in range(2)]
        expected = np.stack([np.asarray(reference[row][0]) for row in rows])
        rounding = 1e-6 if "ToTensor" in str(dataset) else 0
        for epoch in ("cold", "cached"):
            images = next(iter(loader))[0]
            assert (images.shape, images.dtype) == (expected.shape, expected.dtype), place
            assert np.abs(images - expected).max() <= rounding, (place, epoch)
