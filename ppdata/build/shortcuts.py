"""From a data set to loaders or tensors in one call."""

from typing import Any

from ppdata.build.splitting import split
from ppdata.build.torch_style import DataLoader
from ppdata.errors import DataError


def get_train_val_dls(
    dataset: Any,
    batch_size: int,
    val: float = 0.2,
    seed: int = 0,
    stratify: Any = False,
    *,
    val_ops: Any = None,
    **options: Any,
) -> tuple[DataLoader, DataLoader]:
    """A shuffled training loader and an ordered validation loader. `options` are DataLoader's."""
    train, held_out = split(dataset, val, 0, seed, stratify, val_ops=val_ops)
    drop_last = options.pop("drop_last", False)
    return (
        DataLoader(train, batch_size, shuffle=True, drop_last=drop_last, seed=seed, **options),
        DataLoader(held_out, batch_size, seed=seed, **options),
    )


def dataset_to_dataloader(dataset: Any, batch_size: int, **options: Any) -> DataLoader:
    """A shuffled loader over everything. `options` are DataLoader's."""
    return DataLoader(dataset, batch_size, options.pop("shuffle", True), **options)


def get_data_labels(dataset: Any, device: Any = None) -> tuple[Any, Any]:
    """Every (x, y) of a data set, in order, as two tensors."""
    if not len(dataset):
        raise DataError(f"the {type(dataset).__name__} has no samples")
    [batch] = DataLoader(dataset, len(dataset), num_workers=0, device=device, distributed=False)
    if not isinstance(batch, list | tuple) or len(batch) != 2:
        raise DataError("expected items that are pairs, (x, y)")
    return batch[0], batch[1]
