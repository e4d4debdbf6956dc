"""The options of any command that reads a config."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from ppdata.build.recipes.named import recipe_config
from ppdata.cli.imports import import_user_modules
from ppdata.config import apply_override, load_config, subsection
from ppdata.errors import ConfigError

ConfigFile = Annotated[Path, typer.Option("-c", "--config", help="The YAML config.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "-o", "--override", metavar="KEY=VALUE", help="Change a setting: -o Global.epochs=5."
    ),
]
Imports = Annotated[
    list[str] | None,
    typer.Option(
        "--import",
        metavar="MODULE",
        help="A module name or .py file that registers your models, data sets or ops.",
    ),
]
OptionalConfig = Annotated[Path | None, typer.Option("-c", "--config", help="The YAML config.")]
Recipes = Annotated[
    list[str] | None,
    typer.Option(
        "--recipe",
        metavar="NAME",
        help="A recipe in place of -c, with -o dataset_params.KEY=VALUE for its folders.",
    ),
]
OneSection = Annotated[
    str | None,
    typer.Option("-s", "--section", help="Train, Eval, Gallery and so on; by default the first."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the report as JSON, and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace output files that exist.")]

_GET_ARGUMENTS = ("dataset_params", "dataloader_params")


def read_config(
    path: Path, overrides: list[str] | None, imports: list[str] | None
) -> dict[str, Any]:
    """Import the user's modules, whose names the config may use, and load it."""
    import_user_modules(imports)
    return load_config(path, overrides or ())


def read_config_or_recipes(
    path: Path | None,
    recipes: list[str] | None,
    overrides: list[str] | None,
    imports: list[str] | None,
) -> dict[str, Any]:
    """Overrides that start with one of `ppdata.get`'s arguments go into each recipe."""
    if (path is None) == (not recipes):
        raise typer.BadParameter("give either -c CONFIG or --recipe NAME")
    if path is not None:
        return read_config(path, overrides, imports)
    import_user_modules(imports)
    arguments: dict[str, dict[str, Any]] = {name: {} for name in _GET_ARGUMENTS}
    later = []
    for override in overrides or ():
        if (name := re.split("[.=]", override)[0].strip()) in arguments:
            given: dict[str, Any] = {}
            apply_override(given, override)
            arguments[name] |= subsection(given, name)
        else:
            later.append(override)
    sections: dict[str, Any] = {}
    for recipe in recipes or ():
        own = recipe_config(recipe, **arguments)
        for mode in own.keys() & sections.keys() - {"class_num"}:
            raise ConfigError(f"{recipe} is a second recipe for {mode}", "--recipe")
        sections |= own
    config = {"DataLoader": sections}
    for override in later:
        apply_override(config, override)
    return config
