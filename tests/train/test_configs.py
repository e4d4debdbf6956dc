"""The shipped configs, and PaddleClas' own, from file to trained model."""

import runpy
from pathlib import Path

import paddle

from ppdata import load_config
from ppdata.train import train

ROOT = Path(__file__).parents[2]


def test_the_quickstart_learns_the_demo_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "tools/make_demo_data.py"))["make_demo_data"](Path("data/demo"))
    assert train(load_config(ROOT / "configs/quickstart.yaml"))["top1"] > 0.6


def test_the_photos_config_is_the_one_that_init_fills_in():
    """It is a copy because a link would not survive a checkout on Windows."""
    template = ROOT / "ppdata/scaffold/photos.yaml"
    assert (ROOT / "configs/photos.yaml").read_bytes() == template.read_bytes()


def test_the_photos_config_sizes_its_head_by_the_folders(
    class_folders, small_models, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    overrides = [
        f"DataLoader.Train.dataset.image_root={class_folders}/train",
        f"DataLoader.Eval.dataset.image_root={class_folders}/validation",
        "DataLoader.Train.sampler.batch_size=8",
        "Arch.name=Tiny",
    ]
    assert "top1" in train(load_config(ROOT / "configs/photos.yaml", overrides))
    assert paddle.load("output/photos/best_model.pdparams")["6.bias"].shape == [3]


def test_resnet50_of_paddleclas_runs_with_paths_device_epochs_and_pretrained_overridden(
    paddleclas, class_folders, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("list.txt").write_text("train/red/0.png 0\ntrain/blue/0.png 999\n")
    overrides = ["Global.device=cpu", "Global.epochs=1", "Arch.pretrained=False"]
    for mode in ("Train", "Eval"):
        overrides.append(f"DataLoader.{mode}.dataset.image_root={class_folders}")
        overrides.append(f"DataLoader.{mode}.dataset.cls_label_path=list.txt")
    config = load_config(paddleclas / "ppcls/configs/ImageNet/ResNet/ResNet50.yaml", overrides)
    assert set(train(config)) == {"CELoss", "loss", "top1", "top5"}
