import copy
import re
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

import ppdata
from ppdata import ConfigError, DataError, build_dataloader
from ppdata.build.paddleclas import MODES
from tests.support import EVAL_OPS, TRAIN_OPS, assert_same_batches, list_config, list_loader


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_gives_lists_of_images_and_labels(photos, mode):
    loader = list_loader(photos, EVAL_OPS, mode=mode, sampler={"shuffle": False})
    batches = list(loader)
    assert (len(loader), len(batches), loader.size, len(loader.dataset)) == (6, 6, 22, 22)
    images, labels = batches[0]
    assert type(batches[0]) is list
    assert (images.shape, images.dtype, labels.dtype) == ((4, 3, 16, 16), np.float32, np.int64)
    assert np.concatenate([labels for _, labels in batches]).tolist() == [n % 4 for n in range(22)]


def test_building_never_changes_the_config(photos):
    mixing = [{"OpSampler": {"MixupOperator": {"alpha": 0.8, "prob": 0.5}}}]
    config = list_config(photos, batch_ops=mixing) | {"class_num": 4, "epochs": 2}
    before = copy.deepcopy(config)
    first, second = (list(build_dataloader(config, "Train", "numpy", seed=3)) for _ in range(2))
    assert config == before
    assert_same_batches(first, second)
    assert {labels.shape[1:] for _, labels in first} == {(4,)}


def test_collate_fn_is_set_exactly_when_there_are_batch_ops(photos):
    assert list_loader(photos).collate_fn is None
    assert list_loader(photos, batch_ops=[]).collate_fn is None
    assert callable(list_loader(photos, batch_ops=[{"MixupOperator": {"class_num": 4}}]).collate_fn)


@pytest.mark.parametrize("name", [None, "BatchSampler", "DistributedBatchSampler"])
def test_every_plain_sampler_shards_across_ranks(photos, monkeypatch, name):
    config = list_config(photos)
    config["Train"]["sampler"] = {"batch_size": 4, "shuffle": True, "drop_last": False}
    if name:
        config["Train"]["sampler"]["name"] = name
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "2")
    seen = []
    for rank in "01":
        monkeypatch.setenv("PADDLE_TRAINER_ID", rank)
        loader = build_dataloader(config, "Train", "numpy")
        seen += [index for batch in loader.batch_sampler for index in batch]
    assert sorted(seen) == list(range(22))


def with_op(op):
    return lambda section: section["dataset"].update(transform_ops=[TRAIN_OPS[0], op])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            with_op({"RandCropImg": {"size": 8}}),
            "Train.dataset.transform_ops[1]: unknown op 'RandCropImg'; "
            "did you mean 'RandCropImage'?",
        ),
        (
            with_op({"CropImage": {"sise": 8}}),
            "transform_ops[1].CropImage: unknown parameter 'sise'; did you mean 'size'?",
        ),
        (with_op({"CropImage": None}), "transform_ops[1].CropImage: missing 'size'"),
        (with_op({"CropImage": {"size": -8}}), "CropImage.size: Input should be greater than 0"),
        (with_op({"CropImage": None, "size": 8}), "are the parameters indented"),
        (with_op({"NormalizeImage": {"scale": "exit()"}}), "scale: expected a number"),
        (
            with_op({"ResizeImage": {"size": 8, "interpolation": "box"}}),
            "unknown cv2 interpolation",
        ),
        (with_op({"MixupOperator": None}), "move it to batch_transform_ops"),
        (
            lambda section: section["dataset"].update(batch_transform_ops=["MixupOperator"]),
            "batch_transform_ops[0].MixupOperator: missing 'class_num'",
        ),
        (lambda section: section["dataset"].update(name="os.system"), "unknown data set"),
        (lambda section: section["sampler"].update(batch_size=0), "Train.sampler.batch_size"),
        (lambda section: section["loader"].update(cache="disk"), "Train.loader.cache"),
        (lambda section: section.pop("sampler"), "Train: missing 'sampler'"),
    ],
)
def test_a_bad_config_is_named_at_build(photos, edit, message):
    config = list_config(photos)
    edit(config["Train"])
    with pytest.raises(ConfigError, match=re.escape(message)):
        build_dataloader(config, "Train", "numpy")


def test_a_wrong_mode_or_section_is_named(photos):
    with pytest.raises(ConfigError, match="did you mean 'Train'"):
        build_dataloader(list_config(photos), "train", "numpy")
    with pytest.raises(ConfigError, match="missing 'Eval'; found Train"):
        build_dataloader(list_config(photos), "Eval", "numpy")
    with pytest.raises(ConfigError, match="not the whole file"):
        build_dataloader({"DataLoader": list_config(photos)}, "Train", "numpy")


def test_a_misspelt_loader_key_is_pointed_out(photos, caplog):
    list_loader(photos, cache_sise="1GB")
    assert "did you mean 'cache_size'" in caplog.text


def test_a_label_outside_class_num_is_an_error_at_build(photos):
    with pytest.raises(DataError, match=r"5 of 22 labels are outside 0 to 2.*line 4"):
        build_dataloader(list_config(photos) | {"class_num": 3}, "Train", "numpy")


def test_a_wrong_image_root_is_an_error_at_build(photos, tmp_path):
    config = list_config(photos)
    config["Train"]["dataset"]["image_root"] = str(tmp_path)
    with pytest.raises(DataError, match=r"22 of 22 listed files are missing.*0\.jpg"):
        build_dataloader(config, "Train", "numpy")


def test_users_classes_can_be_named_in_a_config():
    @ppdata.register_dataset
    class Ramp:
        def __init__(self, length, transform_ops):
            self.length, self.ops = length, ppdata.create_operators(transform_ops)

        def __len__(self):
            return self.length

        def __getitem__(self, index):
            return ppdata.transform(np.full((4, 6, 3), index, np.uint8), self.ops), index

    @ppdata.register_op
    @dataclass(frozen=True)
    class Corner(ppdata.Op):
        size: ppdata.Size

        def apply(self, sample, context):
            return sample.crop(ppdata.Box(0, 0, *self.size))

    @ppdata.register_sampler("Backwards")
    class Sampler:
        def __init__(self, dataset):
            self.indices = list(reversed(range(len(dataset))))

        def __iter__(self):
            return iter([self.indices[:2], self.indices[2:]])

    @ppdata.register_batch_op
    class Shift:
        def __init__(self, class_num):
            self.class_num = class_num

        def __call__(self, samples):
            return [(image, label + self.class_num) for image, label in samples]

    dataset = {"name": "Ramp", "length": 3, "transform_ops": [{"Corner": {"size": [2, 1]}}]}
    dataset["batch_transform_ops"] = [{"Shift": None}]
    section = {"dataset": dataset, "sampler": {"name": "Backwards"}, "loader": {"num_workers": 2}}
    batches = list(build_dataloader({"Eval": section, "class_num": 10}, "Eval", "numpy"))
    assert [labels.tolist() for _, labels in batches] == [[12, 11], [10]]
    np.testing.assert_array_equal(batches[0][0], [np.full((1, 2, 3), 2), np.full((1, 2, 3), 1)])


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_numpy_batches_need_no_paddle_and_its_absence_is_explained(photos):
    result = run_python(
        "import sys, pathlib; sys.modules['paddle'] = None\n"
        "from tests.support import list_loader\n"
        f"root = pathlib.Path({str(photos)!r})\n"
        "print(len(list(list_loader(root, num_workers=1))))\n"
        "list_loader(root, device='cpu')"
    )
    assert result.stdout == "6\n"
    assert "pip install paddlepaddle" in result.stderr


def test_a_missing_opencv_is_explained():
    result = run_python("import sys; sys.modules['cv2'] = None; import ppdata")
    assert "pip install opencv-python-headless" in result.stderr
