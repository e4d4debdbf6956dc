"""`ppdata recipes`."""

import json
from typing import Annotated, Any

import typer
import yaml

from ppdata.build.recipes.named import list_recipes
from ppdata.cli.imports import import_user_modules
from ppdata.cli.options import (
    AsJson,
    Imports,
    Overrides,
    read_config_or_recipes,
)
from ppdata.cli.terminal import console, plain, print_json, working


def recipes(
    names: Annotated[
        list[str] | None, typer.Argument(help="A recipe, or a training and a validation one.")
    ] = None,
    overrides: Overrides = None,
    imports: Imports = None,
    as_json: AsJson = False,
) -> None:
    """List the named recipes, or print one resolved, as a config for -c."""
    if overrides and not names:
        raise typer.BadParameter("-o needs the name of a recipe")
    report: Any
    with working():
        if names:
            report = read_config_or_recipes(None, names, overrides, imports)
        else:
            import_user_modules(imports)
            report = list_recipes()
    if as_json:
        print_json(report)
    elif names:
        as_data = json.loads(json.dumps(report, default=str))  # No tuples, and no aliases.
        print(yaml.safe_dump(as_data, sort_keys=False, default_flow_style=None, width=100), end="")
    else:
        screen = console()
        for name in report:
            screen.print(plain(name))
