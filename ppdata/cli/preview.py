"""`ppdata preview`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ppdata.cli.options import (
    Force,
    Imports,
    OneSection,
    OptionalConfig,
    Overrides,
    Recipes,
    read_config_or_recipes,
)
from ppdata.cli.terminal import console, plain, working
from ppdata.errors import PpdataError
from ppdata.inspection.drawing import Sheet, is_sheet, save_sheet
from ppdata.inspection.preview import Preview
from ppdata.inspection.sections import class_names, configured_names, find_sections
from ppdata.scaffold.outputs import prepare_outputs
from ppdata.scaffold.writing import read_label_map


def preview(
    config: OptionalConfig = None,
    recipes: Recipes = None,
    overrides: Overrides = None,
    imports: Imports = None,
    section: OneSection = None,
    out: Annotated[Path, typer.Option(help="The PNG file to write.")] = Path("preview.png"),
    count: Annotated[int, typer.Option("-n", "--count", min=1, max=256, help="Images.")] = 16,
    per_batch: Annotated[
        int | None, typer.Option(min=1, help="Take only so many images of each batch.")
    ] = None,
    ops: Annotated[bool, typer.Option("--ops", help="Show one sample after each op.")] = False,
    index: Annotated[int | None, typer.Option(help="That sample's number; implies --ops.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="By default Global.seed, or 0.")] = None,
    columns: Annotated[int | None, typer.Option(min=1, help="Images in a row.")] = None,
    size: Annotated[int, typer.Option(min=64, max=1024, help="An image's side in pixels.")] = 256,
    labels: Annotated[Path | None, typer.Option(help="Class names: lines of 'label name'.")] = None,
    font: Annotated[Path | None, typer.Option(help="A font file, for other scripts.")] = None,
    force: Force = False,
) -> None:
    """Draw real batches as a PNG sheet, de-normalised, with their labels and targets."""
    if out.suffix.lower() != ".png":
        raise PpdataError(f"--out must end in .png, got {out}")
    with working():
        settings = read_config_or_recipes(config, recipes, overrides, imports)
        prepare_outputs([out], force or is_sheet(out))
        chosen = find_sections(settings, [section] if section else ())[0]
        source = Preview(chosen if seed is None else replace(chosen, seed=seed))
        names = class_names(source.dataset, configured_names(settings))
        joints = getattr(source.dataset, "joints", ())
        sheet = Sheet(read_label_map(labels) if labels else names, joints, size, font)
        is_one = ops or index is not None
        tiles, about = source.ops(index) if is_one else source.batches(count, per_batch)
        title = f"{chosen.name}: {type(source.dataset).__name__}"
        save_sheet(sheet.draw(tiles, columns, title, about), out)
    console().print(plain(f"wrote {out}"))
