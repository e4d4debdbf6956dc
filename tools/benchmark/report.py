"""Outcomes as a Markdown table, and as a chart."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tools.benchmark.race import Outcome


def _rows(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, float, Outcome]]:
    """A loader that remembers has a row for its cold epoch and one for its warm ones."""
    for outcome in outcomes:
        if outcome.remembers:
            yield f"{outcome.name}, first epoch", outcome.figures.first, outcome
            yield f"{outcome.name}, later epochs", outcome.figures.later, outcome
        else:
            yield outcome.name, outcome.figures.later, outcome


def table(outcomes: Sequence[Outcome]) -> str:
    peers = [outcome for outcome in outcomes if outcome.is_peer]
    titles = ["Loader", "Workers", "img/s", *(f"x {peer.name}" for peer in peers)]
    rows = [[*titles, "Main ms/batch", "MB"], ["---", *["--:"] * (len(titles) + 1)]]
    for name, speed, outcome in _rows(outcomes):
        figures = outcome.figures
        ratios = (f"{speed / peer.figures.later:.2f}" for peer in peers)
        costs = [f"{figures.consumer_ms:.2f}", f"{figures.memory_mb:,.0f}"]
        costs = ["", ""] if name.endswith("first epoch") else costs
        rows.append([name, str(outcome.workers), f"{speed:,.0f}", *ratios, *costs])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def chart(races: Mapping[str, Sequence[Outcome]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    colours = {"peer": "#9aa0a6", "ppdata, cold": "#1a73e8", "ppdata, warm cache": "#f29900"}
    figure = Figure(figsize=(8, 2.3 * len(races)), layout="constrained")
    panels = figure.subplots(len(races), squeeze=False)[:, 0]
    for axes, (title, outcomes) in zip(panels, races.items(), strict=True):
        names, speeds, rows = zip(*_rows(outcomes), strict=True)
        kinds = [
            0 if row.is_peer else 1 + ("later" in name)
            for name, row in zip(names, rows, strict=True)
        ]
        bars = axes.barh(names, speeds, color=[list(colours.values())[kind] for kind in kinds])
        axes.bar_label(bars, [f"{speed:,.0f}" for speed in speeds], padding=3)
        axes.set_title(f"{title} (images a second)", loc="left", fontsize=11)
        axes.set(xticks=[], xlim=(0, 1.12 * max(speeds)))
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    handles = [Patch(color=colour, label=label) for label, colour in colours.items()]
    panels[0].legend(handles=handles, loc="upper right", frameon=False)
    figure.savefig(path, dpi=110)
