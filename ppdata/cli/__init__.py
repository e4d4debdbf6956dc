"""The `ppdata` command: options in, reports out. None imports Paddle unless it needs tensors."""

import sys
from collections.abc import Sequence

import typer

from ppdata.cli.bench import bench
from ppdata.cli.check import check
from ppdata.cli.folders import init, split
from ppdata.cli.preview import preview
from ppdata.cli.recipes import recipes
from ppdata.cli.terminal import printable
from ppdata.cli.train import train
from ppdata.errors import PpdataError

# Paddle and users' own code raise too; plain tracebacks keep those short and easy to paste.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (init, split, check, preview, bench, train, recipes):
    app.command()(command)


@app.callback()
def _ppdata() -> None:
    """A fast, reproducible data pipeline for PaddlePaddle that runs PaddleClas configs."""


def main(args: Sequence[str] | None = None) -> None:
    try:
        app(args, prog_name="ppdata")
    except (PpdataError, OSError) as error:
        sys.exit(printable("\n".join([f"error: {error}", *getattr(error, "__notes__", ())])))
