"""`get`, `get_data_loader`, and the recipes by name."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ppdata.build.recipes.building import RecipeLoader, as_section, make_dataset, make_loader
from ppdata.build.recipes.files import SHIPPED, find_file, read_file
from ppdata.build.recipes.merging import Params, given, merge, without_unset
from ppdata.errors import ConfigError
from ppdata.registry import Registry

RECIPES = Registry("recipe")

ConfigName = str | os.PathLike[str]


def get(
    name: str | None = None,
    dataset_params: Params = None,
    dataloader_params: Params = None,
    dataset: Any = None,
    *,
    device: Any = None,
    seed: int | None = None,
) -> RecipeLoader:
    """A ready loader, from the recipe `name` or else for your own `dataset`.

    Each key of the two dicts replaces the recipe's default whole. None keeps the default, and
    `ppdata.UNSET` removes it. The dicts are never changed.

    Args:
        dataset_params: The data set's arguments, and the recipe's variables.
        dataloader_params: DataLoader's arguments, and `min_samples`. `sampler` and `collate_fn`
            may be `Name` or `{Name: {arguments}}`.
        dataset: A data set, or the name of a registered one to build from `dataset_params`. It
            may also be given as `dataloader_params["dataset"]`.
        device: A Paddle place or its name, by default the current one; or `numpy` for arrays.
        seed: Decides every batch.
    """
    params = _with_keywords(dataloader_params, device, seed)
    sources = [value for value in (name, dataset, params.pop("dataset", None)) if value is not None]
    if len(sources) != 1:
        raise ConfigError("give exactly one of name, dataset and dataloader_params['dataset']")
    arguments = given(dataset_params, "dataset_params")
    if name is not None:
        return RECIPES.get(name)(dataset_params=arguments, dataloader_params=params)
    [dataset] = sources
    if isinstance(dataset, str | type):
        dataset = make_dataset(dataset, without_unset(arguments))
    elif arguments:
        raise ConfigError("a ready data set takes no arguments", "dataset_params")
    return make_loader(dataset, without_unset(params))


def get_data_loader(
    config_name: ConfigName,
    dataset_cls: Any,
    train: bool,
    dataset_params: Params = None,
    dataloader_params: Params = None,
    *,
    device: Any = None,
    seed: int | None = None,
) -> RecipeLoader:
    """Like `get`, from the `Train` or the `Eval` section of a recipe file.

    Args:
        config_name: A shipped file, such as `coco2017`, or the path of a YAML file.
        dataset_cls: A class or a registered name to use in place of the file's, or None.
    """
    params = _with_keywords(dataloader_params, device, seed)
    merged = merge(read_file(find_file(config_name)), _mode(train), dataset_params, params)
    dataset = make_dataset(dataset_cls or merged.dataset, merged.dataset_params)
    return make_loader(dataset, merged.dataloader_params, train, merged.class_num)


def recipe_config(
    name: str, dataset_params: Params = None, dataloader_params: Params = None
) -> dict[str, Any]:
    """A recipe with `get`'s overrides, as the config for `build_dataloader`.

    Its one section is `Train` or `Eval`.
    """
    source = getattr(RECIPES.get(name), "source", None)
    if source is None:
        raise ConfigError(f"the recipe {name!r} is a function, and has no config")
    path, train = source
    merged = merge(read_file(path), _mode(train), dataset_params, dataloader_params)
    shared = {} if merged.class_num is None else {"class_num": merged.class_num}
    return shared | {_mode(train): as_section(merged, train)}


def list_recipes() -> list[str]:
    """The names that `get` knows, sorted."""
    return RECIPES.names()


def register_recipe(name: Any = None, config: ConfigName | None = None) -> Any:
    """Add a recipe, or replace the one of that name.

    `register_recipe("signs", "signs.yaml")` makes `signs_train` and `signs_val` of a recipe file.
    Without `config` it decorates a function of `dataset_params` and `dataloader_params`, as
    `@register_recipe` or `@register_recipe("name")`.
    """
    if config is None:
        return RECIPES.register(name)
    path = find_file(config)
    read_file(path)  # So that a wrong path or base fails here.
    return _register_pair(name, path)


def _mode(train: bool) -> str:
    return "Train" if train else "Eval"


def _with_keywords(params: Params, device: Any, seed: int | None) -> dict[str, Any]:
    return given(params, "dataloader_params") | given({"device": device, "seed": seed}, "")


def _function(name: str, path: Path, train: bool) -> Callable[..., RecipeLoader]:
    def recipe(
        dataset_params: Params = None,
        dataloader_params: Params = None,
        config_name: ConfigName = path,
        *,
        device: Any = None,
        seed: int | None = None,
    ) -> RecipeLoader:
        return get_data_loader(
            config_name, None, train, dataset_params, dataloader_params, device=device, seed=seed
        )

    recipe.__name__ = recipe.__qualname__ = name
    recipe.__module__ = "ppdata.recipes"
    recipe.__doc__ = f"`ppdata.get({name!r}, ...)`: the {_mode(train)} section of {path.name}."
    recipe.source = path, train  # type: ignore[attr-defined]
    return recipe


def _register_pair(stem: str, path: Path) -> None:
    """`a` gives `a_train` and `a_val`; `a.b` gives `a_train_b` and `a_val_b`."""
    head, *tail = stem.split(".")
    for split in ("train", "val"):
        RECIPES.register(_function("_".join([head, split, *tail]), path, split == "train"))


for _stem, _path in SHIPPED.items():
    if not _stem.startswith("_"):
        _register_pair(_stem, _path)
