"""The set-up around a run: its log, its device, its seed and its loaders."""

import logging
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import paddle

from ppdata.errors import ConfigError
from ppdata.ranks import current_ranks
from ppdata.train.data import open_data
from ppdata.train.settings import Settings
from ppdata.train.trainer import Trainer

logger = logging.getLogger(__name__)


def run_training(settings: Settings) -> dict[str, float]:
    device = _select_device(settings.Global.device)
    seed = _choose_seed(settings.Global.seed)
    with (
        _logging_to(settings.Global.output_dir),
        open_data(settings, device, seed) as data,
        # Optimiser state is keyed by generated names, so each run must count them from zero.
        paddle.utils.unique_name.guard(),
    ):
        logger.info(
            f"Training {settings.Arch.name} for {data.class_num} classes with Paddle "
            f"{paddle.__version__} on {paddle.get_device()}, "
            f"{current_ranks().world_size} rank(s), seed {seed}"
        )
        return Trainer(settings, data, seed).run()


def _select_device(name: str) -> Any:
    if name == "auto":
        has_gpu = paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0
        name = "gpu" if has_gpu else "cpu"
    try:
        return paddle.set_device(name)
    except ValueError as error:
        raise ConfigError(
            f"this build of Paddle cannot use {name!r}; try -o Global.device=cpu ({error})",
            "Global.device",
        ) from None


def _choose_seed(seed: int | None) -> int:
    if seed is not None:
        return seed
    return secrets.randbits(31) if current_ranks().world_size == 1 else 0  # Ranks must agree.


@contextmanager
def _logging_to(output_dir: Path) -> Iterator[None]:
    """Rank 0 logs to standard output and `train.log`; the others show only their warnings."""
    handlers: list[logging.Handler] = [logging.StreamHandler(sys.stdout)]
    is_first = current_ranks().rank == 0
    if is_first:
        try:
            output_dir.mkdir(parents=True, exist_ok=True)
            handlers.append(logging.FileHandler(output_dir / "train.log", encoding="utf-8"))
        except OSError as error:
            raise ConfigError(f"cannot write there: {error}", "Global.output_dir") from None

    layout = logging.Formatter(
        "[%(asctime)s] ppdata %(levelname)s: %(message)s", "%Y/%m/%d %H:%M:%S"
    )
    library = logging.getLogger("ppdata")
    level, propagate = library.level, library.propagate
    library.setLevel(logging.INFO if is_first else logging.WARNING)
    library.propagate = False  # Parts of Paddle add a root handler, which would repeat each line.
    for handler in handlers:
        handler.setFormatter(layout)
        library.addHandler(handler)
    try:
        yield
    finally:
        for handler in handlers:
            library.removeHandler(handler)
            with suppress(OSError):  # On a full disk, this would hide the error that says so.
                handler.close()
        library.setLevel(level)
        library.propagate = propagate
