import re
import shutil
from types import SimpleNamespace

import numpy as np
import paddle
import pytest
from PIL import Image

from ppdata.errors import ConfigError, DataError, PpdataError, StateError
from ppdata.train import precision, trainer
from ppdata.train.files import read_checkpoint, read_weights

PLAIN = ("Arch.dropout=0", "Arch.batch_norm=False", "Optimizer.lr={learning_rate: 0.1}")
MIXUP = (
    "Arch.class_num=3",
    "DataLoader.Train.dataset.batch_transform_ops=[MixupOperator: {alpha: 0.2}]",
)
AMP = "AMP={scale_loss: 128, use_dynamic_loss_scaling: True}"


@pytest.fixture
def loss_scaling_on_cpu(monkeypatch):
    """Paddle's scaler turns itself off on the CPU, though its kernels run there."""
    on_gpu = SimpleNamespace(_expected_place=SimpleNamespace(is_gpu_place=lambda: True))
    monkeypatch.setattr(paddle.amp.grad_scaler, "_dygraph_tracer", lambda: on_gpu)
    monkeypatch.setattr(precision, "_has_accelerator", lambda: True)


def test_evaluation_is_that_of_the_saved_weights(run, class_folders, small_models, tmp_path):
    results = run()

    model = small_models.Tiny(3)
    model.set_state_dict(paddle.load(str(tmp_path / "out/latest.pdparams")))
    model.eval()
    pixels = np.stack([Image.open(path) for path in sorted(class_folders.glob("validation/*/*"))])
    images = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    logits = model(paddle.to_tensor(images.transpose(0, 3, 1, 2), "float32"))
    labels = paddle.to_tensor(np.repeat([0, 1, 2], 3)[:, None])
    loss = float(paddle.nn.functional.cross_entropy(logits, labels))
    accuracy = {f"top{k}": float(paddle.metric.accuracy(logits, labels, k)) for k in (1, 2)}
    assert results == pytest.approx({"CELoss": loss, "loss": loss, **accuracy}, abs=1e-5)
    assert (tmp_path / "out/labels.txt").read_text() == "0 blue\n1 green\n2 red\n"


def test_a_new_run_keeps_the_files_of_earlier_ones(run, tmp_path):
    out = tmp_path / "out"
    run("Global.epochs=2", "Global.save_interval=2")
    first = {path.name: path.read_bytes() for path in out.iterdir() if path.suffix != ".log"}
    run("Global.epochs=1")
    run("Global.epochs=2", f"Global.checkpoints={out / 'latest'}")

    assert {path.name: path.read_bytes() for path in (out / "earlier_run_1").iterdir()} == first
    assert {path.name for path in out.glob("e*")} == {"earlier_run_1"}


def test_the_log_has_paddleclas_lines_with_speed_and_data_wait(run, tmp_path, capsys):
    run("Global.epochs=4", "Global.eval_interval=3")
    log = (tmp_path / "out/train.log").read_text()
    assert log == capsys.readouterr().out
    assert re.search(r"\[Train\]\[Epoch 1/4\]\[Iter: 0/6\]lr: 0.0+, .* img/s, data wait: .*%", log)
    assert re.findall(r"\[Eval\]\[Epoch (\d)\]\[Avg\].* top1: \d\.\d{5}", log) == ["3", "4"]


@pytest.mark.usefixtures("loss_scaling_on_cpu")
@pytest.mark.parametrize(
    "recipe",
    [
        ("EMA.decay=0.9", "Global.update_freq=4", "DataLoader.Train.loader.num_workers=2"),
        ("Optimizer.name=AdamW", "Optimizer.weight_decay=0.05", *MIXUP),
        ("Optimizer.name=Adam", AMP),
        ("Optimizer.name=SGD", "Global.eval_during_train=False"),
    ],
    ids=["ema-accumulation-workers", "adamw-mixup", "adam-amp", "sgd"],
)
def test_a_resumed_run_ends_exactly_as_an_unbroken_one(run, recipe, tmp_path):
    unbroken = run(*recipe, "Global.save_interval=1")
    resumed = run(*recipe, f"Global.checkpoints={tmp_path}/out/epoch_1", out="resumed")

    assert resumed == unbroken
    final = read_checkpoint(tmp_path / "resumed/latest.ckpt")
    np.testing.assert_equal(final, read_checkpoint(tmp_path / "out/latest.ckpt"))
    assert final["scaler"].get("incr_count") == (18 if AMP in recipe else None)


def test_a_run_that_dies_evaluating_loses_neither_the_epoch_nor_its_best_model(
    run, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(trainer.Trainer, "_evaluate", interrupt)
        with pytest.raises(KeyboardInterrupt):
            run("Global.epochs=1")
    resumed = run("Global.epochs=1", f"Global.checkpoints={tmp_path}/out/latest")

    assert resumed == run("Global.epochs=1", out="unbroken")
    assert (tmp_path / "out/best_model.pdparams").exists()


def test_the_best_model_is_that_of_the_best_epoch(run, tmp_path, monkeypatch):
    accuracies = iter([0.5, 0.9, 0.7])
    monkeypatch.setattr(trainer.Trainer, "_evaluate", lambda *_: {"top1": next(accuracies)})
    run("Global.save_interval=2")
    np.testing.assert_equal(
        read_weights(tmp_path / "out/best_model"), read_weights(tmp_path / "out/epoch_2.ckpt")
    )


def test_resuming_with_another_recipe_names_each_change(run, tmp_path):
    run("Global.epochs=1")
    with pytest.raises(StateError, match="was Momentum and is Adam; EMA was off and is on"):
        run("Optimizer.name=Adam", "EMA.decay=0.9", f"Global.checkpoints={tmp_path}/out/latest")


def test_the_seed_decides_the_run_and_defaults_to_zero(run):
    assert run() == run("Global.seed=0") != run("Global.seed=2")


def test_accumulating_two_half_batches_is_one_whole_batch(run, tmp_path):
    run(*PLAIN, "DataLoader.Train.sampler.batch_size=8", out="whole")
    run(*PLAIN, "Global.update_freq=2", out="halves")
    halves = read_weights(tmp_path / "halves/latest")
    for name, array in read_weights(tmp_path / "whole/latest").items():
        np.testing.assert_allclose(halves[name], array, atol=1e-5)


def test_the_moving_average_follows_its_recurrence_and_leaves_training_alone(run, tmp_path):
    one_update_an_epoch = ("DataLoader.Train.sampler.batch_size=24", "Global.save_interval=1")
    plain = run(*one_update_an_epoch, out="plain")
    averaged = run(*one_update_an_epoch, "EMA.decay=0.75")

    assert plain.items() < averaged.items()
    assert averaged["ema_loss"] != averaged["loss"]
    before = read_checkpoint(tmp_path / "out/epoch_2")["ema"]
    trained = read_weights(tmp_path / "out/latest")
    for name, average in read_weights(tmp_path / "out/latest_ema").items():
        np.testing.assert_allclose(average, 0.75 * before[name] + 0.25 * trained[name], atol=1e-6)


@pytest.mark.usefixtures("loss_scaling_on_cpu")
def test_loss_scaling_does_not_change_the_updates(run):
    assert run(AMP) == pytest.approx(run(), abs=1e-5)


def test_amp_on_the_cpu_says_that_it_is_off(run, capsys):
    run(AMP, "Global.epochs=1")
    assert "training in float32" in capsys.readouterr().out


def test_mixed_batches_log_no_training_accuracy(run, capsys):
    run(*MIXUP, "Global.epochs=1")
    assert not re.search(r"\[Train\].*top1", capsys.readouterr().out)


def test_fine_tuning_starts_from_the_file(run, tmp_path):
    trained = run(*PLAIN)
    frozen = ("Optimizer.lr.learning_rate=0", f"Global.pretrained_model={tmp_path}/out/latest")
    assert run(*PLAIN, *frozen, "Global.seed=9", out="tuned") == trained


def test_diverged_weights_are_not_saved(run, tmp_path):
    with pytest.raises(PpdataError, match="diverged in epoch 1"):
        run("Optimizer.lr={learning_rate: 1.0e+30}")
    assert not (tmp_path / "out/latest.ckpt").exists()


def test_train_and_validation_folders_must_agree(run, class_folders, tmp_path):
    shutil.copytree(class_folders / "validation", tmp_path / "fewer", ignore=lambda *_: ["green"])
    with pytest.raises(DataError, match=r"only in Train: \['green'\]"):
        run(f"DataLoader.Eval.dataset.image_root={tmp_path}/fewer")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("Global.device=abacus", "Global.device: .*-o Global.device=cpu"),
        ("Global.update_freq=7", "gives 6 batches an epoch and an update takes 7"),
        ("Global.pretrained_model=https://example.invalid/w", "download .* first"),
        ("DataLoader.Train.dataset.name=Nope", "DataLoader.Train.dataset"),
    ],
)
def test_what_only_shows_at_set_up_is_explained(run, override, message):
    with pytest.raises(ConfigError, match=message):
        run(override)
