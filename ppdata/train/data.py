"""The loaders of a run, and the classes that they must agree on."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ppdata.build.paddleclas import build_dataloader
from ppdata.errors import ConfigError, DataError, config_path
from ppdata.samplers.batching import OrderedBatches
from ppdata.train.settings import Settings

if TYPE_CHECKING:
    from ppdata.loader.loader import Loader


@dataclass(frozen=True)
class Data:
    train: "Loader"
    train_steps: int
    """The batches in an epoch, after which an endless sampler is stopped."""
    eval: "Loader | None"
    class_num: int
    class_names: list[str]
    """In label order; empty unless the data set names its classes."""


@contextmanager
def open_data(settings: Settings, device: Any, seed: int) -> Iterator[Data]:
    run = settings.Global
    class_num = settings.Arch.class_num or run.class_num
    config = {**dict(settings.DataLoader), "class_num": class_num, "epochs": run.epochs}

    with ExitStack() as loaders:

        def open_loader(mode: str) -> "Loader":
            with config_path("DataLoader"):
                loader = build_dataloader(config, mode, device, run.use_dali, seed)
            return loaders.enter_context(closing(loader))

        train = open_loader("Train")
        steps = _steps_in_epoch(train, run.iter_per_epoch)
        evaluation = open_loader("Eval") if run.eval_during_train else None
        names = _class_names(train)
        if evaluation is not None:
            _check_same_classes(names, _class_names(evaluation))
            if getattr(evaluation.batch_sampler, "is_endless", False):
                raise ConfigError("never ends, so it cannot evaluate", "DataLoader.Eval.sampler")
            if len(evaluation) == 0:
                raise ConfigError("gives no batch; set drop_last: False", "DataLoader.Eval.sampler")
        if not (class_num or names):
            raise ConfigError("required, as the data set names no classes", "Arch.class_num")
        yield Data(train, steps, evaluation, class_num or len(names), names)


def _steps_in_epoch(loader: "Loader", wanted: int | None) -> int:
    sampler, key = loader.batch_sampler, "Global.iter_per_epoch"
    is_endless = getattr(sampler, "is_endless", False)
    if wanted and is_endless and isinstance(sampler, OrderedBatches):
        sampler.iter_per_epoch = wanted  # Each epoch then goes on where the last one ended.
    try:
        length = len(loader)
    except TypeError:
        if not wanted:
            raise ConfigError("required, as the Train sampler has no length", key) from None
        return wanted
    if wanted not in (None, length) and not is_endless:
        problem = f"the Train sampler ends after {length:,} batches"
        raise ConfigError(f"{problem}; remove this, or use one like TrainingSampler", key)
    return wanted or length


def _class_names(loader: "Loader") -> list[str]:
    return list(getattr(loader.dataset, "classes", ()))


def _check_same_classes(train: list[str], evaluation: list[str]) -> None:
    """A label is its folder's position, so one missing folder would shift all later labels."""
    if train and evaluation and train != evaluation:
        raise DataError(
            "Train and Eval must have the same class folders; "
            f"only in Train: {sorted(set(train) - set(evaluation))}, "
            f"only in Eval: {sorted(set(evaluation) - set(train))}"
        )
