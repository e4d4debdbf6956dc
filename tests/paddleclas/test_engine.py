"""PaddleClas' real engine, models and losses on ppdata's loaders."""

import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.paddleclas.data import write_cifar, write_face_pairs
from tests.support import NORMALIZE, ROOT, list_config, run_on_two_ranks, write_photos

RUNS = Path(__file__).with_name("engine_runs.py")
COUNT = 21  # Odd, so that two ranks need padding.
FACES = 100
DECODE, FLIP = {"DecodeImage": None}, {"RandFlipImage": {"flip_code": 1}}
TRAIN_OPS = [DECODE, {"RandCropImage": {"size": 32}}, FLIP, NORMALIZE]
EVAL_OPS = [DECODE, {"ResizeImage": {"resize_short": 36}}, {"CropImage": {"size": 32}}, NORMALIZE]

COMMON = """
Global: {device: cpu, epochs: 2, print_batch_step: 1, save_interval: 0, eval_during_train: True,
  eval_interval: 2, use_visualdl: False, checkpoints: null, pretrained_model: null}
Arch: {name: PPLCNet_x0_25, class_num: 4, class_expand: 16, dropout_prob: 0}
Loss: {Train: [CELoss: {weight: 1.0}], Eval: [CELoss: {weight: 1.0}]}
Optimizer: {name: Momentum, momentum: 0.9, lr: {name: Cosine, learning_rate: 0.01}}
Metric: {Train: [TopkAcc: {topk: [1]}], Eval: [TopkAcc: {topk: [1]}]}
"""
RETRIEVAL = """
Arch:
  name: RecModel
  Backbone: {name: PPLCNet_x0_25, class_expand: 16}
  BackboneStopLayer: {name: flatten}
  Head: {name: ArcMargin, embedding_size: 16, class_num: 4}
Loss:
  Train: [CELoss: {weight: 1.0}, TripletLossV2: {weight: 1.0}]
  Eval: [CELoss: {weight: 1.0}]
Metric: {Eval: [Recallk: {topk: [1]}]}
"""
MULTILABEL = """
Loss: {Train: [MultiLabelLoss: {weight: 1.0}], Eval: [MultiLabelLoss: {weight: 1.0}]}
Metric: {Eval: [HammingDistance: ]}
"""
FIXMATCH = """
SSL: {threshold: 0.1}
UnLabelLoss: {Train: [CELoss: {weight: 1.0, reduction: none}]}
Arch: {name: PPLCNet_x0_25, class_num: 10, class_expand: 16}
Metric: {Eval: [TopkAcc: {topk: [1]}]}
"""


def section(photos, ops, batch_ops=None, sampler=None, **dataset):
    sampler = {"drop_last": ops is TRAIN_OPS, "shuffle": ops is TRAIN_OPS} | (sampler or {})
    loader = {"num_workers": int(ops is TRAIN_OPS), "use_shared_memory": False}
    result = list_config(photos, ops, batch_ops=batch_ops, sampler=sampler, **loader)["Train"]
    result["dataset"] |= dataset
    return result


def write_configs(folder):
    def write(name, text, settings, **loaders):
        config = yaml.safe_load(COMMON) | (yaml.safe_load(text) or {}) | {"DataLoader": loaders}
        config["Global"] |= {"output_dir": name, **settings}
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(json.loads(json.dumps(config))))

    photos = write_photos(folder / "photos", COUNT)
    evaluation = section(photos, EVAL_OPS)
    mixup = [{"MixupOperator": {"alpha": 0.2}}]
    write(
        "mixup", "", {"save_interval": 2}, Train=section(photos, TRAIN_OPS, mixup), Eval=evaluation
    )

    pk = section(photos, TRAIN_OPS, sampler={"name": "PKSampler", "sample_per_id": 2})
    sets = {"Query": evaluation, "Gallery": evaluation}
    write("retrieval", RETRIEVAL, {"eval_mode": "retrieval"}, Train=pk, Eval=sets)

    faces = {"name": "FiveValidationDataset", **write_face_pairs(folder, FACES, (3, 32, 32))}
    sampler = {"name": "BatchSampler", "batch_size": 32, "drop_last": False, "shuffle": True}
    pairs = evaluation | {"dataset": faces, "sampler": sampler}
    write("adaface", RETRIEVAL, {"eval_mode": "adaface"}, Eval=pairs)

    (folder / "flags.txt").write_text("".join(f"{n}.jpg\t1,0,{n % 2},0\n" for n in range(COUNT)))
    flags = {"name": "MultiLabelDataset", "cls_label_path": "flags.txt"}
    train, test = (section(photos, ops, **flags) for ops in (TRAIN_OPS, EVAL_OPS))
    write("multilabel", MULTILABEL, {"use_multilabel": True}, Train=train, Eval=test)

    def cifar(**dataset):
        return evaluation | {"dataset": {"name": "Cifar10", "data_file": "cifar.tar.gz", **dataset}}

    write_cifar(folder / "cifar.tar.gz", per_class=2)
    weak, strong = [FLIP, NORMALIZE], [{"RandAugment": None}, NORMALIZE]
    write(
        "fixmatch",
        FIXMATCH,
        {"train_mode": "fixmatch", "iter_per_epoch": 3},
        Train=cifar(transform_ops=weak, sample_per_label=1),
        UnLabelTrain=cifar(backend="pil", transform_ops_weak=weak, transform_ops_strong=strong),
        Eval=cifar(mode="test", transform_ops=[NORMALIZE]),
    )

    ops = [*EVAL_OPS[:-1], {"Blank": None}]
    fork = section(photos, ops, [{"Shift": None}], name="ImageFolderDataset")
    write("fork", "", {}, Train=fork | {"sampler": {"name": "Backwards"}}, Eval=evaluation)


def python(*arguments, cwd, path):
    command, environment = [sys.executable, *arguments], os.environ | {"PYTHONPATH": str(path)}
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr[-3000:]


@pytest.fixture(scope="module")
def trained(paddleclas, tmp_path_factory):
    """A folder of configs, in which our command has trained `mixup.yaml`."""
    if not importlib.util.find_spec("visualdl"):
        pytest.skip("PaddleClas' requirements are not installed")
    folder = tmp_path_factory.mktemp("engine")
    write_configs(folder)
    command = ROOT / "tools/train.py", "--engine", "paddleclas", "-c", "mixup.yaml"
    python(*command, "-o", "Global.epochs=4", cwd=folder, path=paddleclas)
    return folder


@pytest.fixture(scope="module")
def runs(trained, paddleclas):
    python(RUNS, "late", paddleclas, cwd=trained, path=ROOT)
    return json.loads((trained / "late_0.json").read_text())


def losses(log):
    return [float(loss) for loss in re.findall(r"\[Train\].*\[Iter.* loss: ([^,]+)", log)]


def test_our_command_trains_a_paddleclas_model_with_mixup(trained):
    log = (trained / "mixup/train.log").read_text()
    assert np.isfinite(losses(log)).sum() == 4 * (COUNT // 4)
    assert "Unable to calculate accuracy" in log  # The engine saw that labels are mixed.


def test_a_resumed_run_repeats_the_unbroken_one(trained, runs):
    unbroken, resumed = (
        losses((trained / f"{n}/train.log").read_text()) for n in ("mixup", "resumed")
    )
    assert runs["resumed"]["train_dataloader"]["batches"] == len(resumed) == 2 * (COUNT // 4)
    assert resumed == pytest.approx(unbroken[-len(resumed) :], abs=1e-4)


def test_a_checkpoint_evaluates_alike_with_either_loader_and_on_windows(runs):
    theirs = runs["unpatched"]
    assert not theirs["is_ours"]
    assert len(theirs["labels"]) == len(np.unique(theirs["logits"], axis=0)) == COUNT
    assert runs["patched"] == runs["windows"] == theirs | {"is_ours": True}


def test_modules_that_were_imported_before_the_patch_use_ppdata(runs):
    assert runs["builders"] == ["ppdata.build.patch"]


def test_retrieval_trains_with_pk_batches_and_the_global_seed(runs):
    loaders = runs["retrieval"]
    assert loaders["train_dataloader"]["samples"] == 2 * (COUNT // 4) * 4
    assert loaders["query_dataloader"]["samples"] == loaders["gallery_dataloader"]["samples"] == 21
    assert {loader["seed"] for loader in loaders.values()} == {7}


def test_multi_label_trains_and_no_seed_means_zero(runs):
    assert runs["multilabel"]["train_dataloader"]["batches"] == 2 * (COUNT // 4)
    assert runs["multilabel"]["train_dataloader"]["seed"] == 0
    assert runs["multilabel"]["eval_dataloader"]["samples"] == COUNT


def test_fixmatch_trains_on_two_independent_streams(runs):
    labelled, unlabelled = (runs["fixmatch"][f"{k}train_dataloader"] for k in ("", "unlabel_"))
    assert labelled["batches"] == unlabelled["batches"] == 6
    assert labelled["seed"] != unlabelled["seed"]


def test_the_global_seed_picks_paddleclas_labelled_cifar_images(runs):
    first, second = runs["their_splits"]
    assert runs["our_splits"] == [first, second] != [first, first]


def test_only_what_a_fork_added_or_replaced_is_adopted(runs):
    assert runs["adopted_from_stock"] == []
    added = ["Backwards", "Blank", "ImageFolderDataset", "Shift"]
    assert runs["adopted"] == sorted([*added, "RandomCropImage", "RandomRotation"])


def test_a_forks_data_set_sampler_and_ops_are_adopted_and_cached(runs):
    assert runs["fork"]["labels"] == [7, 6, 5, 4] * 2
    assert runs["fork"]["brightest"] == 0
    assert runs["fork"]["pixel_hits"] == 8


def test_two_ranks_count_each_sample_once(trained, runs, paddleclas):
    run_on_two_ranks(RUNS, "early", paddleclas, cwd=trained)
    alone = runs["unpatched"]
    for rank in (0, 1):
        results = json.loads((trained / f"early_{rank}.json").read_text())
        assert results.pop("faces") == pytest.approx(runs["faces"] | {"rows": FACES})
        for name, result in results.items():
            assert result["is_ours"], name
            assert sorted(result["labels"]) == sorted(alone["labels"]), name
            assert result["top1"] == pytest.approx(alone["top1"]), name
        np.testing.assert_allclose(results["dali"]["logits"], alone["logits"], atol=1e-4)
