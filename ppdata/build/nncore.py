"""`from_config`: a Loader from one mapping that names a data set and holds the loader's section."""

from collections.abc import Mapping
from typing import Any

from ppdata.build.torch_style import DataLoader
from ppdata.config import plain_copy, subsection
from ppdata.datasets.base import as_dataset
from ppdata.datasets.iterables import is_iterable_style
from ppdata.datasets.views import build_dataset
from ppdata.errors import ConfigError, config_path
from ppdata.loader.loader import Loader
from ppdata.loader.stacking import Collate
from ppdata.loader.whole import foreign_parts
from ppdata.ranks import current_ranks
from ppdata.samplers.batching import is_ordering
from ppdata.samplers.named import build_ordering


def from_config(
    cfg: Any, seed: int | None = None, dist: bool | None = None, group: Any = None, **kwargs: Any
) -> Any:
    """Build `{"type": data set, its arguments..., "loader": {DataLoader's arguments}}`.

    A ready loader is returned unchanged, and the config is never changed. A `sampler` may be an
    object, a name, or `{"type": name, its arguments...}`.

    Args:
        cfg: That mapping, a data set's name, or a ready data set or loader.
        dist: False gives each rank all of the data. Otherwise the ranks share it out, unless a
            sampler that is not ppdata's decides.
        group: The ranks to share among, as from `paddle.distributed.new_group`; by default all.
        kwargs: The data set's arguments, which win over the config's.
    """
    if isinstance(cfg, Loader) or any(k.__name__ == "DataLoader" for k in type(cfg).__mro__):
        return cfg
    options: dict[str, Any] = {"num_workers": 0, "seed": seed}
    if isinstance(cfg, Mapping):
        cfg = plain_copy(cfg)
        options |= subsection(cfg, "loader", required=False)
        cfg.pop("loader", None)
        if not {"type", "name"} & {*cfg, *kwargs}:
            raise ConfigError("missing 'type', the data set to use")
    dataset = build_dataset(cfg, **kwargs)
    job = current_ranks()
    ranks = (job.rank, job.world_size) if group is None else (group.rank, group.nranks)
    ranks = (0, 1) if dist is False else ranks
    with config_path("loader"):
        sampler, batch_size = options.get("sampler"), options.get("batch_size", 1)
        if isinstance(sampler, str | Mapping):
            with config_path("sampler"):
                sampler = options["sampler"] = _named(sampler, dataset, batch_size, ranks)
        if options.get("batch_sampler") is None and (sampler is None or is_ordering(sampler)):
            options.setdefault("distributed", ranks)
        is_foreign = is_iterable_style(dataset) or any(foreign_parts(as_dataset(dataset)))
        if is_foreign and batch_size is not None and options.get("collate_fn") is None:
            options["collate_fn"] = Collate(join_lists=True)
        return DataLoader(dataset, **options)


def _named(given: Any, dataset: Any, batch_size: Any, ranks: tuple[int, int]) -> Any:
    params = {"type": given} if isinstance(given, str) else dict(given)
    name = params.pop("type", None) or params.pop("name", None)
    rows = batch_size if isinstance(batch_size, int) else 1
    ordering = build_ordering(name, params, dataset, rows * ranks[1])
    if not params.keys() & {"rank", "num_replicas", "world_size"}:
        ordering.rank, ordering.num_replicas = ranks
    return ordering
