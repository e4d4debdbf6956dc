"""The options of any command that reads a config."""

import importlib
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ppdata.config import load_config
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


def read_config(
    path: Path, overrides: list[str] | None, imports: list[str] | None
) -> dict[str, Any]:
    """Import the user's modules, whose names the config may use, and load it."""
    for module in imports or ():
        _import_user_module(module)
    return load_config(path, overrides or ())


def _import_user_module(module: str) -> None:
    folder, name = Path.cwd(), module  # An installed command does not search the working folder.
    if module.endswith(".py"):
        folder, name = Path(module).resolve().parent, Path(module).stem
    sys.path.insert(0, str(folder))
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # One of the module's own imports failed, and the traceback shows which.
        raise ConfigError(f"no module {name!r} in {folder} or installed", "--import") from None
