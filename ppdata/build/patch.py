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
from ppdata.config import plain_copy, subsection
from ppdata.datasets.cifar import Cifar10, Cifar100
from ppdata.loader.loader import Loader
from ppdata.ops import base, chain
from ppdata.ranks import current_ranks
from ppdata.registry import DATASETS

_SEED_OF_UNSEEDED_RANKS = 42  # As in the engine.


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
    eval_mode: str | None = None

    def begin(self, config: Mapping[str, Any]) -> None:
        seed = config["Global"].get("seed", 0)
        if seed is None and current_ranks().world_size > 1:
            seed = _SEED_OF_UNSEEDED_RANKS
        self.seed = None if seed is None else int(seed)
        self.loaders, self.eval_mode = config.get("DataLoader"), config["Global"].get("eval_mode")

    def with_split_seed(self, config: Mapping[str, Any], mode: str) -> Mapping[str, Any]:
        """In PaddleClas, `Global.seed` also decides which CIFAR images keep their labels."""
        section = subsection(config, mode, required=False)
        name = subsection(section, "dataset", required=False).get("name")
        is_our_cifar = name in DATASETS and DATASETS.get(name) in (Cifar10, Cifar100)
        if self.seed is None or not is_our_cifar:
            return config
        config = plain_copy(config)
        config[mode]["dataset"].setdefault("split_seed", self.seed)
        return config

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
    config = _run.with_split_seed(config, mode)
    loader = paddleclas.build_dataloader(config, mode, device, use_dali, seed)
    if mode == "Eval" and _run.eval_mode == "adaface":
        # That loop pairs neighbouring rows and gathers nothing, so each rank needs all of them.
        loader.batch_sampler.nranks, loader.batch_sampler.local_rank = 1, 0
    return loader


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
        _run.begin(config)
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
    # Evaluation on several ranks reads this, and a CPU build of Paddle never sets it.
    module.dist.ParallelEnv._device_id = 0


class _NotWindows:
    """Stands in for `platform` in the modules that leave out the last batch on Windows."""

    def system(self) -> str:
        return platform.system().replace("Windows", "")

    def __getattr__(self, name: str) -> Any:
        return getattr(platform, name)


def _keep_last_batch(module: Any) -> None:
    module.platform = _NotWindows()
