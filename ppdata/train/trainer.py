"""The training loop: train an epoch, save it, evaluate it."""

import logging
import random
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import paddle

from ppdata.errors import ConfigError, PpdataError, StateError
from ppdata.ranks import current_ranks
from ppdata.train import distributed, files
from ppdata.train.data import Data
from ppdata.train.ema import MovingAverage
from ppdata.train.hooks import Hooks, Run
from ppdata.train.models import find_model
from ppdata.train.optimizers import build_optimizer, load_optimizer_state, optimizer_state
from ppdata.train.precision import Precision
from ppdata.train.progress import Progress
from ppdata.train.scoring import Scorer
from ppdata.train.settings import Settings
from ppdata.train.weights import load_exactly, load_pretrained, weights_of

if TYPE_CHECKING:
    from ppdata.loader.loader import Loader

logger = logging.getLogger(__name__)


class Trainer:
    """One run on one rank. Epochs count from 1, as in PaddleClas' logs."""

    def __init__(self, settings: Settings, data: Data, seed: int) -> None:
        self._settings = settings
        self._run = settings.Global
        self._data = data
        self._seed = seed
        self._rank = current_ranks().rank
        self._updates_per_epoch = data.train_steps // self._run.update_freq
        if self._updates_per_epoch == 0:
            raise ConfigError(
                f"gives {data.train_steps} batches an epoch and an update takes "
                f"{self._run.update_freq}; lower batch_size or Global.update_freq",
                "DataLoader.Train",
            )

        self._seed_generators(epoch=0)
        self._model = _build_model(settings, data.class_num)
        self._optimizer = build_optimizer(settings.Optimizer, self._model)
        self._precision = Precision(settings.AMP, self._model, self._optimizer)
        self._replica = distributed.replicate(self._model)
        self._ema = MovingAverage(self._model, settings.EMA.decay) if settings.EMA else None
        self._best: dict[str, float] = {}
        self._last_evaluation: dict[str, float] = {}
        place = self._run.output_dir, self._rank, self._run.epochs
        self._hooks = Hooks(settings.Hooks, Run(self._model, self._optimizer, data.train, *place))

    def run(self) -> dict[str, float]:
        """Train to the last epoch and return the last evaluation, if there was any."""
        epochs_done = self._resume(self._run.checkpoints) if self._run.checkpoints else 0
        self._hooks.call("before_launch", epoch=epochs_done)
        if epochs_done:
            self._write_class_names()
            # A checkpoint is older than its epoch's evaluation, so that may never have finished.
            self._finish_epoch(epochs_done)
        for epoch in range(epochs_done + 1, self._run.epochs + 1):
            if self._is_stopped():
                break
            self._train_epoch(epoch)
            self._save_checkpoint(epoch)
            self._finish_epoch(epoch)
        self._hooks.call("after_launch")
        logger.info(f"Finished; the weights are in {self._run.output_dir}")
        return self._last_evaluation

    def _is_stopped(self) -> bool:
        """Whether a hook asked for it on any rank."""
        asked = np.array([float(self._hooks.run.should_stop)])
        return bool(self._hooks and distributed.sum_over_ranks(asked)[0])

    def _seed_generators(self, epoch: int) -> None:
        """Make dropout a function of (seed, epoch, rank): resuming needs no generator state."""
        seed = int(np.random.SeedSequence([self._seed, epoch, self._rank]).generate_state(1)[0])
        paddle.seed(seed)
        np.random.seed(seed)
        random.seed(seed)

    def _train_epoch(self, epoch: int) -> None:
        run, loader, schedule = self._run, self._data.train, self._settings.Optimizer.lr
        # Mixed samples have no single true class to rank.
        metrics = self._settings.Metric.Train if loader.collate_fn is None else None
        topk = metrics.TopkAcc.topk if metrics else ()
        score = Scorer(self._data.class_num, self._settings.Loss.Train.CELoss, topk)

        self._seed_generators(epoch)
        self._replica.train()
        loader.set_epoch(epoch - 1)
        self._hooks.call("before_train_epoch", epoch=epoch, is_ema=False)
        steps = self._updates_per_epoch * run.update_freq
        spare = self._data.train_steps - steps
        title = f"[Train][Epoch {epoch}/{run.epochs}]"
        progress = Progress(title, loader, steps, run.print_batch_step, spare)
        for step, batch in progress:
            self._hooks.call("before_train_iter", step=step, batch=batch)
            images, labels, *_ = batch
            update = (epoch - 1) * self._updates_per_epoch + step // run.update_freq
            rate = schedule.rate(update, self._updates_per_epoch, run.epochs)
            completes_update = (step + 1) % run.update_freq == 0
            with distributed.gradient_exchange(self._replica, enabled=completes_update):
                with self._precision.autocast(training=True):
                    output = self._replica(images)
                scores = score(output, labels)
                self._precision.backward(scores["loss"].mean() / run.update_freq)
            if completes_update:
                self._optimizer.set_lr(float(rate))
                self._precision.step()
                if self._ema:
                    self._ema.update()
            progress.record(step, scores, f"lr: {rate:.8f}, ", passes_left=run.epochs - epoch)
            self._hooks.call("after_train_iter", scores=scores)
        averages = progress.finish()
        # Each rank kept its own batch-norm statistics. All must evaluate what rank 0 saves.
        distributed.copy_from_first_rank(self._statistics())
        self._hooks.call("after_train_epoch", metrics=averages, batch=None)

    def _statistics(self) -> Iterator[paddle.Tensor]:
        for name, tensor in self._model.state_dict().items():
            if tensor.stop_gradient and tensor.is_floating_point():
                yield tensor
                if self._ema:
                    yield self._ema.tensors[name]

    def _finish_epoch(self, epoch: int) -> None:
        self._publish(epoch, ema=False)
        if self._ema:
            with self._ema.applied():
                self._publish(epoch, ema=True)

    def _publish(self, epoch: int, *, ema: bool) -> None:
        """Write the weights that the model holds and, if it is time, evaluate them."""
        run, loader = self._run, self._data.eval
        self._write_weights("latest_ema" if ema else "latest")
        is_due = epoch % run.eval_interval == 0 and epoch >= run.start_eval_epoch
        if loader is None or not (is_due or epoch == run.epochs):
            return

        title = f"[Eval][Epoch {epoch}]"
        self._hooks.call("before_val_epoch", is_ema=ema)
        results = self._evaluate(loader, f"{title}[EMA]" if ema else title)
        self._last_evaluation |= {f"ema_{k}" if ema else k: v for k, v in results.items()}
        accuracy = results[f"top{self._settings.Metric.Eval.TopkAcc.topk[0]}"]
        if accuracy >= max(self._best.values(), default=0):
            self._write_weights("best_model")
        label = "best metric ema" if ema else "best metric"
        self._best[label] = max(accuracy, self._best.get(label, 0))
        logger.info(f"{title}[{label}: {self._best[label]:.5f}]")
        self._hooks.call("after_val_epoch", metrics=results, batch=None)

    @paddle.no_grad()
    def _evaluate(self, loader: "Loader", title: str) -> dict[str, float]:
        loss, topk = self._settings.Loss.Eval.CELoss, self._settings.Metric.Eval.TopkAcc.topk
        score = Scorer(self._data.class_num, loss, topk)
        self._model.eval()
        progress = Progress(title, loader, len(loader), self._run.print_batch_step)
        for step, batch in progress:
            self._hooks.call("before_val_iter", step=step, batch=batch)
            images, labels, *_ = batch
            with self._precision.autocast(training=False):
                output = self._model(images)
            scores = score(output, labels)
            progress.record(step, scores)
            self._hooks.call("after_val_iter", scores=scores)
        return progress.finish()

    def _write_weights(self, name: str) -> None:
        if self._rank == 0:
            files.write_weights(self._run.output_dir / f"{name}.pdparams", weights_of(self._model))

    def _write_class_names(self) -> None:
        if self._rank == 0 and self._data.class_names:
            lines = (f"{label} {name}\n" for label, name in enumerate(self._data.class_names))
            with files.replace_atomically(self._run.output_dir / "labels.txt") as file:
                file.write("".join(lines).encode(errors="surrogateescape"))

    def _save_checkpoint(self, epoch: int) -> None:
        if self._rank != 0:
            return
        weights = weights_of(self._model)
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise PpdataError(
                f"training diverged in epoch {epoch}: the weights are no longer finite and were "
                "not saved; try a lower learning rate, a warm-up or Optimizer.clip_norm"
            )
        state = {
            "epoch": epoch,
            "recipe": self._recipe(),
            "best": self._best,
            "model": weights,
            "optimizer": optimizer_state(self._optimizer),
            "scaler": self._precision.state_dict(),
            "ema": self._ema.state_dict() if self._ema else None,
            "loader": self._data.train.state_dict(),
            "hooks": self._hooks.state_dict(),
        }
        if epoch == 1:  # Only now, so that a run which is started by mistake can still be stopped.
            if aside := files.set_earlier_run_aside(self._run.output_dir):
                logger.info(f"Moved the files of an earlier run to {aside}")
            self._write_class_names()
        files.write_checkpoint(self._run.output_dir / "latest.ckpt", state)
        if self._run.save_interval and epoch % self._run.save_interval == 0:
            files.write_checkpoint(self._run.output_dir / f"epoch_{epoch}.ckpt", state)

    def _resume(self, path: Path) -> int:
        state = files.read_checkpoint(path)
        changes = [
            f"{key} was {state['recipe'][key]} and is {value}"
            for key, value in self._recipe().items()
            if state["recipe"][key] != value
        ]
        if changes:
            raise StateError(
                f"cannot resume from {path}: {'; '.join(changes)}. Restore that with -o, or start "
                "a new run from these weights with Global.pretrained_model"
            )
        self._data.train.load_state_dict(state["loader"])
        load_exactly(self._model, state["model"], str(path))
        load_optimizer_state(self._optimizer, state["optimizer"])
        self._precision.load_state_dict(state["scaler"])
        if self._ema:
            self._ema.load_state_dict(state["ema"])
        self._best = state["best"]
        self._hooks.load_state_dict(state.get("hooks", {}))
        logger.info(f"Resumed from {path}, after epoch {state['epoch']}")
        return state["epoch"]

    def _recipe(self) -> dict[str, Any]:
        """The settings that saved state depends on. All others may change on resuming."""
        return {
            "Arch.name": self._settings.Arch.name,
            "Optimizer.name": self._settings.Optimizer.name,
            "Global.seed": self._seed,
            "EMA": "on" if self._ema else "off",
            "AMP.level O2": "on" if self._precision.halves_weights else "off",
        }


def _build_model(settings: Settings, class_num: int) -> paddle.nn.Layer:
    arch, run = settings.Arch, settings.Global
    initial = None if run.checkpoints else run.pretrained_model or arch.pretrained
    download = {"pretrained": True} if initial is True else {}
    model = find_model(arch.name)(class_num=class_num, **arch.options, **download)
    if initial and isinstance(initial, str):
        if "://" in initial:
            raise ConfigError(f"weights must be a local file; download {initial} first")
        load_pretrained(model, files.read_weights(Path(initial)), class_num, initial)
    return model
