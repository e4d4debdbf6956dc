"""`ppdata split` and `ppdata init`."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from ppdata.cli.options import AsJson, Force
from ppdata.cli.terminal import console, plain, print_json, working
from ppdata.scaffold.configs import CONFIG_NAME, plan_project
from ppdata.scaffold.lists import split_folders
from ppdata.scaffold.outputs import write_all

Folder = Annotated[Path, typer.Argument(help="It holds a folder of images for each class.")]
Out = Annotated[Path, typer.Option(metavar="FOLDER", help="Where to write.")]
Val = Annotated[float, typer.Option(help="The share of each class to validate on.")]
Seed = Annotated[int, typer.Option(min=0, help="Decides which images those are.")]


def split(
    folder: Folder,
    out: Out = Path(),
    val: Val = 0.2,
    test: Annotated[float, typer.Option(help="The share of each class to test on.")] = 0,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Divide class folders into seeded, stratified list files, with a label map."""
    with working():
        lists = split_folders(folder, val, test, seed)
        lists.check_earlier_test_list(out)
        paths = write_all(out, lists.files(), force)
    _report(
        lists.classes, {part: len(lines) for part, lines in lists.lines.items()}, paths, as_json
    )


def init(
    folder: Annotated[
        Path, typer.Argument(help="It holds class folders, or train and val folders of those.")
    ],
    out: Out = Path(),
    val: Val = 0.2,
    seed: Seed = 0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a config that trains on class folders. Without a val folder, some are held out."""
    with working():
        project = plan_project(folder, out, val, seed)
        paths = write_all(out, project.files, force)
    _report(project.classes, project.counts, paths, as_json)
    if not as_json:
        console().print(plain(f"next: ppdata train -c {shlex.quote(str(out / CONFIG_NAME))}"))


def _report(
    classes: Sequence[str], counts: Mapping[str, int], paths: Sequence[Path], as_json: bool
) -> None:
    if as_json:
        print_json({"classes": classes, "images": counts, "files": list(map(str, paths))})
        return
    screen = console()
    parts = ", ".join(f"{count:,} {part}" for part, count in counts.items())
    screen.print(f"{len(classes):,} classes; images: {parts}")
    for path in paths:
        screen.print(plain(f"wrote {path}"))
