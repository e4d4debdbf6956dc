"""`ppdata bench`."""

from typing import Annotated, Any

import typer
from rich import box
from rich.filesize import decimal
from rich.table import Column, Table

from ppdata.cli.options import (
    AsJson,
    Imports,
    OneSection,
    OptionalConfig,
    Overrides,
    Recipes,
    read_config_or_recipes,
)
from ppdata.cli.terminal import console, plain, print_json, working
from ppdata.inspection.bench import Bench
from ppdata.inspection.sections import find_sections, look_up
from ppdata.loader.stats import STAGES


def bench(
    config: OptionalConfig = None,
    recipes: Recipes = None,
    overrides: Overrides = None,
    imports: Imports = None,
    section: OneSection = None,
    workers: Annotated[
        list[int] | None,
        typer.Option(min=0, max=1024, help="A worker count to try. By default a few are."),
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, help="The time for each measurement.")] = 3,
    device: Annotated[
        str, typer.Option(help="A Paddle device, to time the hand-over and Global.use_dali too.")
    ] = "numpy",
    as_json: AsJson = False,
) -> None:
    """Measure the loader's speed here, cold and warm, and choose a worker count."""
    with working() as progress:
        settings = read_config_or_recipes(config, recipes, overrides, imports)
        chosen = find_sections(settings, [section] if section else ())[0]
        use_dali = device != "numpy" and bool(look_up(settings, "Global.use_dali"))
        report = Bench(chosen, seconds, device, use_dali).run(workers or (), progress)
    if as_json:
        print_json(report)
    else:
        _show(report)


def _table(first: str, *figures: str) -> Table:
    columns = (Column(title, justify="right") for title in figures)
    return Table(first, *columns, box=box.SIMPLE_HEAD)


def _show(report: dict[str, Any]) -> None:
    screen, trials, cache = console(), report["trials"], report["cache"]
    about = "  {samples:,} samples in batches of {batch_size}, {backend} to {device}"
    screen.print(plain(report["section"], "bold") + plain(about.format(**report)))
    speeds = _table("workers", "cold img/s", "warm img/s")
    for trial in trials:
        cold, warm = (f"{trial[state]['images_per_second']:,.0f}" for state in ("cold", "warm"))
        speeds.add_row(str(trial["workers"]), cold, "~" * trial["warm"]["estimated"] + warm)
    best = next(trial for trial in trials if trial["workers"] == report["recommended_workers"])
    stages = _table("worker ms/img", *STAGES)
    for state in "cold", "warm":
        stages.add_row(state, *(f"{ms:.3f}" for ms in best[state]["stage_ms_per_image"].values()))
    screen.print(speeds, stages, soft_wrap=False)
    screen.print("Cold: nothing is cached by ppdata. The system's page cache is not dropped.")
    screen.print("Warm: later epochs, with ppdata's cache filled.")
    if any(trial["warm"]["estimated"] for trial in trials):
        screen.print("~ No epoch was finished, so this is estimated from the files that were read.")
    if cache["mode"] == "none":
        screen.print("Cache: not used.")
    else:
        screen.print(
            f"Cache: {decimal(best['cache_bytes'])} filled of {decimal(cache['budget_bytes'])}. "
            f"All pixels take about {decimal(cache['all_pixels_bytes'])}, so it keeps "
            f"{cache['pixel_share']:.0%} of the files as pixels and {cache['index_share']:.0%} as "
            "seek indexes."
        )
    advice = (
        " is the fewest within 5% of the best warm speed. "
        "The config has {configured_workers}, and auto gives {usable_cores}."
    )
    screen.print(plain(f"num_workers: {best['workers']}", "bold green") + advice.format(**report))
