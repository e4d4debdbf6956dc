"""`patch_paddleclas`: making PaddleClas' own engine load its data with ppdata."""

import functools
import platform
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from wrapt import register_post_import_hook

from ppdata.build import paddleclas
from ppdata.build.fork import adopt_additions
from ppdata.loader.loader import Loader
from ppdata.ops import base, chain


@functools.cache  # A second call has nothing left to do.
def patch_paddleclas() -> None:
    """Make PaddleClas load its data with ppdata. Call it before an Engine is built.

    `ppcls` may be imported before or after, and need not be on the path yet. Loaders then follow
    `Global.seed`, configs can name what a fork added to `ppcls.data`, and evaluation counts each
    sample once, also under `use_dali` and on Windows.
    """
    register_post_import_hook(_patch_data, "ppcls.data")
    register_post_import_hook(_patch_engine, "ppcls.engine.engine")
    register_post_import_hook(_keep_last_batch, "ppcls.engine.evaluation.classification")


@dataclass
class _Run:
    """What the newest Engine knows and does not pass to `build_dataloader`."""

    seed: int | None = None
    loaders: Any = None

    def seed_for(self, config: Any, mode: str, stage: int | None) -> int | None:
        """Training loaders beside the first must not repeat its random choices."""
        if self.seed is None:
            return stage
        is_extra = mode == "UnLabelTrain" or (mode == "Train" and config is not self.loaders)
        if stage is None and not is_extra:
            return self.seed
        key = np.random.SeedSequence(self.seed, spawn_key=(is_extra, stage or 0))
        return int(key.generate_state(1)[0])


_run = _Run()


def build_dataloader(
    config: Mapping[str, Any],
    mode: str,
    device: Any,
    use_dali: bool = False,
    seed: int | None = None,
) -> Loader:
    adopt_additions()
    seed = _run.seed_for(config, mode, seed)
    return paddleclas.build_dataloader(config, mode, device, use_dali, seed)


def create_operators(params: Any, class_num: int | None = None) -> list[Callable[[Any], Any]]:
    adopt_additions()
    return chain.create_operators(params, class_num)


def _patch_data(data: Any) -> None:
    _rebind("build_dataloader", data.build_dataloader, build_dataloader)
    _rebind("transform", data.transform, base.transform)
    for module in (data, data.dataloader.common_dataset):
        _rebind("create_operators", module.create_operators, create_operators)


def _rebind(name: str, theirs: Any, ours: Any) -> None:
    """Modules that ran `from ppcls.data import name` hold the function itself."""
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get(name) is theirs:
            setattr(module, name, ours)


def _patch_engine(module: Any) -> None:
    engine_class = module.Engine
    start, evaluate = engine_class.__init__, engine_class.eval

    @functools.wraps(start)
    def start_with_seed(engine: Any, config: Any, *args: Any, **kwargs: Any) -> None:
        seed = config["Global"].get("seed", 0)
        _run.seed, _run.loaders = None if seed is None else int(seed), config.get("DataLoader")
        start(engine, config, *args, **kwargs)

    @functools.wraps(evaluate)
    def evaluate_without_padding(engine: Any, *args: Any, **kwargs: Any) -> Any:
        # The loaders are built by now, so the flag would only switch the trimming off.
        use_dali, engine.use_dali = engine.use_dali, False
        try:
            return evaluate(engine, *args, **kwargs)
        finally:
            engine.use_dali = use_dali

    engine_class.__init__, engine_class.eval = start_with_seed, evaluate_without_padding
    _keep_last_batch(module)


class _NotWindows:
    """Stands in for `platform` in the modules that leave out the last batch on Windows."""

    def system(self) -> str:
        return platform.system().replace("Windows", "")

    def __getattr__(self, name: str) -> Any:
        return getattr(platform, name)


def _keep_last_batch(module: Any) -> None:
    module.platform = _NotWindows()
