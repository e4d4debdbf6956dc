import inspect
import json
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

from ppdata import build_dataloader
from ppdata.dali.device import Device
from tests.dali.parity import CROP, DECODE, RANDOM_CROP, TO_FLOATS
from tests.support import assert_same_batches, encode, list_config, list_loader, photo


def assert_native_with_one_line(loader, caplog, reason):
    assert loader.backend == "native"
    [line] = caplog.messages
    assert reason in line


def test_without_dali_the_native_path_runs(photos, caplog, monkeypatch):
    monkeypatch.setattr("ppdata.dali.choice.find_spec", lambda name: None)
    loader = build_dataloader(list_config(photos), "Train", "numpy", use_dali=True, seed=1)
    assert_native_with_one_line(loader, caplog, "DALI is not installed")
    assert_same_batches(list(loader), list(list_loader(photos)))


@pytest.mark.parametrize("device", ["cpu", "numpy"])
def test_without_a_gpu_the_native_path_runs(photos, caplog, device):
    loader = build_dataloader(list_config(photos), "Train", device, use_dali=True)
    has_dali = find_spec("nvidia") and find_spec("nvidia.dali")
    assert_native_with_one_line(loader, caplog, "not a GPU" if has_dali else "not installed")


@pytest.mark.parametrize(
    ("ops", "reason"),
    [
        ([DECODE, CROP, {"AutoAugment": None}], "the graph has no"),
        ([DECODE, CROP, lambda image: image], "a user's own"),
        ([DECODE, {"ResizeImage": {"size": 9, "interpolation": "area"}}], "no area resize"),
        ([{"DecodeImage": {"reduce": True}}, RANDOM_CROP], "reduced size"),
        ([DECODE, CROP, {"RandomApply": {"p": 0.5, "transforms": [TO_FLOATS]}}], "become floats"),
    ],
)
def test_what_the_graph_cannot_express_runs_natively(twins, photos, caplog, ops, reason):
    assert_native_with_one_line(twins.dali(list_config(photos, ops)), caplog, reason)


@pytest.mark.parametrize("method", ["build", "run"])
def test_when_dali_does_not_work_here_the_native_path_runs(
    twins, photos, caplog, monkeypatch, method
):
    def fail(_):
        raise RuntimeError("no driver")

    monkeypatch.setattr(f"nvidia.dali.Pipeline.{method}", fail)
    assert_native_with_one_line(twins.dali(list_config(photos)), caplog, "no driver")


def test_samples_with_masks_run_natively(twins, tmp_path, caplog):
    (tmp_path / "0.jpg").write_bytes(encode(photo()))
    (tmp_path / "0.png").write_bytes(encode(photo()[..., :1] % 2, ".png"))
    (tmp_path / "list.txt").write_text("0.jpg,0.png\n")
    dataset = {"name": "SegmentationDataSet", "root": str(tmp_path), "list_file": "list.txt"}
    config = list_config(tmp_path)
    config["Train"]["dataset"] = dataset
    assert_native_with_one_line(twins.dali(config), caplog, "not one image")


def test_images_for_another_kind_of_device_go_through_the_handover():
    device = Device("cpu", SimpleNamespace(gpu=None, is_cpu=False, place="xpu:0"))
    assert type(device.export(memoryview(b"pixels"))) is np.ndarray


def test_the_gpu_graph_keeps_pixels_on_the_gpu_and_arguments_on_the_host(photos):
    """A GPU graph can be defined without a GPU, and held against DALI's operator schemas."""
    pytest.importorskip("nvidia.dali")
    from ppdata.dali import stages
    from ppdata.dali.graph import define_pipeline
    from ppdata.dali.reader import Reader
    from ppdata.loader.assembler import Job, Recipe

    rotation = {"RandomRotation": {"degrees": 9}}
    ops = [
        *(DECODE, rotation, {"DecodeImage": {"backend": "pil", "to_rgb": False}}),
        {"ResizeImage": {"size": 40, "backend": "pil", "return_numpy": False}},
        *(rotation, {"RandomRot90": None}, {"Pad": {"padding": 2}}, CROP),
        {"ColorJitter": dict.fromkeys(("brightness", "contrast", "saturation", "hue"), 0.4)},
        *({"PCALighting": None}, {"NormalizeImage": {"output_fp16": True}}),
        *({"RandomErasing": {"mode": "pixel"}}, {"HideAndSeek": None}),
    ]
    config = list_config(photos, ops, batch_ops=[{"MixupOperator": {"class_num": 4}}])
    loader = build_dataloader(config, "Train", "numpy")
    reader = Reader(Recipe(loader.dataset, loader.collate_fn, None))
    reader.probe()
    batch = next(iter(loader.batch_sampler.index_batches(0)))
    layout = reader.prepare(Job(0, 0, 0, 0, batch, False)).plan.layout

    pipeline = define_pipeline(layout, Device("gpu", SimpleNamespace(gpu=3, place="gpu:3")), 1)
    assert pipeline.device_id == 3
    [output] = pipeline._graph_out
    assert output.device == "gpu"
    pending, seen = [output], {}
    while pending:
        operator = pending.pop().source
        if operator.id in seen:
            continue
        seen[operator.id] = operator
        pending += operator.inputs
        schema, device, spec = operator._op.schema, operator._op.device, operator.spec
        assert device in schema.GetSupportedBackends(), schema.Name()
        for number, node in enumerate(operator.inputs):
            is_pixels = device == "gpu" and number < spec.NumRegularInput()
            assert node.device == ("gpu" if is_pixels else "cpu"), schema.Name()
            assert is_pixels or node.source._op.device == "cpu", schema.Name()
    assert [operator._op.device for operator in seen.values()].count("mixed") == 1
    used = {station.stage[0].__name__ for station in layout.stations + layout.mixes}
    known = {name for name, _ in inspect.getmembers(stages, inspect.isfunction) if name[0] != "_"}
    assert used == known - {"decode", "to_planes"}


def test_every_paddleclas_section_without_a_policy_compiles(twins, real_data, tmp_path):
    (tmp_path / "0.jpg").write_bytes(encode(photo(500, 375)))
    (tmp_path / "list.txt").write_text("0.jpg 0\n")
    backends, counts = {}, {"dali": 0, "native": 0}
    for config in json.loads((real_data / "paddleclas_configs.json").read_text()).values():
        for section in [*config.values(), *config.get("Eval", {}).values()]:
            dataset = section.get("dataset", {}) if isinstance(section, dict) else {}
            if dataset.get("name") != "ImageNetDataset":
                continue
            ops, batch_ops = dataset["transform_ops"], dataset.get("batch_transform_ops")
            key = json.dumps([ops, batch_ops])
            if key not in backends:
                small = list_config(tmp_path, ops, batch_ops=batch_ops) | {"class_num": 1000}
                backends[key] = twins.dali(small).backend
            assert backends[key] == "dali" or "Augment" in key or "AugMix" in key, key
            counts[backends[key]] += 1
    assert counts == {"dali": 704, "native": 154}
