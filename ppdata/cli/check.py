"""`ppdata check`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.text import Text

from ppdata.cli.options import (
    AsJson,
    Force,
    Imports,
    OptionalConfig,
    Overrides,
    Recipes,
    read_config_or_recipes,
)
from ppdata.cli.terminal import console, plain, print_json, working
from ppdata.inspection.check import check as run_check
from ppdata.inspection.problems import ERRORS, WARNINGS
from ppdata.inspection.sections import configured_names, find_sections
from ppdata.loader.cores import usable_cores

_PROBLEMS_SHOWN = 20
_CLASSES_SHOWN = 12
_BAR_LENGTH = 30


def check(
    config: OptionalConfig = None,
    recipes: Recipes = None,
    overrides: Overrides = None,
    imports: Imports = None,
    sections: Annotated[
        list[str] | None,
        typer.Option("-s", "--section", help="Only Train, Eval, Gallery and so on."),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=0, max=1024, help="By default, one for each usable core.")
    ] = None,
    clean: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write lists of the good samples there."),
    ] = None,
    force: Force = False,
    show_all: Annotated[
        bool, typer.Option("--all", help="Show every problem and class, not only the first.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Read every sample, and report all that is wrong. Exits with 1 if there is an error."""
    with working() as progress:
        settings = read_config_or_recipes(config, recipes, overrides, imports)
        chosen, names = find_sections(settings, sections or ()), configured_names(settings)
        workers = usable_cores() if workers is None else workers
        report = run_check(chosen, names, workers, progress, clean, force)
    if as_json:
        print_json(report)
    else:
        screen = console()
        for section in report["sections"]:
            _show_figures(screen, section)
            _show_classes(screen, section, show_all)
            _show_problems(screen, section, show_all)
            if clean:
                _show_cleaned(screen, section)
            screen.print()
        verdict = (
            f"{_counted(report['errors'], 'error')}, {_counted(report['warnings'], 'warning')}"
        )
        screen.print(verdict, style="bold red" if report["errors"] else "bold green")
    raise typer.Exit(1 if report["errors"] else 0)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _show_figures(screen: Console, section: dict[str, Any]) -> None:
    about = f"  {section['dataset']}, {_counted(section['samples'], 'sample')}"
    screen.print(plain(section["name"], "bold") + plain(about if section["dataset"] else ""))
    for side, spread in (section["sizes"] or {}).items():
        screen.print("  {:<8}{min:,} to {max:,}, median {median:,}".format(side, **spread))
    for figure in ("mean", "std") if section["mean"] else ():
        values = ", ".join(f"{value:.4f}" for value in section[figure])
        screen.print(Text.assemble(f"  {figure:<8}[{values}]", ("  RGB", "dim")))
    if section["repeated_images"]:
        screen.print(f"  repeats {_counted(section['repeated_images'], 'image')} seen earlier")


def _show_classes(screen: Console, section: dict[str, Any], show_all: bool) -> None:
    classes = sorted(section["classes"], key=lambda entry: -entry["count"])
    if not classes:
        return
    used = [entry for entry in classes if entry["count"]]
    empty = f", {len(classes) - len(used):,} of them empty" if len(used) < len(classes) else ""
    screen.print(f"  classes {len(classes):,}{empty}; {section['class_unit']} in each:")
    shown = classes if show_all else used
    half, hidden = _CLASSES_SHOWN // 2, 0 if show_all else max(0, len(shown) - _CLASSES_SHOWN)
    shown = shown[:half] + shown[half + hidden :]
    names = [plain(f"{entry['label']} {entry['name'] or ''}") for entry in shown]
    width = min(30, max((name.cell_len for name in names), default=0))
    most = classes[0]["count"]
    bar = "#" if screen.options.ascii_only else "\N{BLACK SQUARE}"
    for number, (entry, name) in enumerate(zip(shown, names, strict=True)):
        if hidden and number == half:
            screen.print(f"    ({hidden:,} more)", style="dim")
        name.truncate(width, pad=True)
        length = -(-_BAR_LENGTH * entry["count"] // max(most, 1))
        count = f" {entry['count']:>{len(f'{most:,}')},} "
        screen.print(Text.assemble("    ", name, count, (bar * length, "cyan")))


def _show_problems(screen: Console, section: dict[str, Any], show_all: bool) -> None:
    for kind, title in (ERRORS | WARNINGS).items():
        if not (count := section["problem_counts"].get(kind)):
            continue
        level, style = ("error", "bold red") if kind in ERRORS else ("warning", "bold yellow")
        screen.print(Text.assemble((f"  {level}", style), f": {title} ({count:,})"))
        problems = [problem for problem in section["problems"] if problem["kind"] == kind]
        problems = problems if show_all else problems[:_PROBLEMS_SHOWN]
        for problem in problems:
            line = problem["line"] and f"{problem['listed_in']}, line {problem['line']}"
            causes = problem["cause"].split("\n") if kind == "section" else [problem["cause"]]
            screen.print(
                plain("    " + ": ".join(filter(None, [line, problem["file"], causes[0]])))
            )
            for cause in causes[1:]:
                screen.print(plain(f"    {cause}"))
        if count > len(problems):
            hint = "" if show_all else "; --all shows them"
            screen.print(f"    and {count - len(problems):,} more{hint}", style="dim")


def _show_cleaned(screen: Console, section: dict[str, Any]) -> None:
    for cleaned in section["cleaned_lists"]:
        screen.print(plain(f"  wrote {cleaned['path']}, {_counted(cleaned['samples'], 'sample')}"))
    if not section["cleaned_lists"]:
        screen.print("  wrote no list: that takes good samples, from a list file or class folders")
