"""The `ppdata` command: one module per subcommand, none of which imports Paddle until it runs."""

import sys
from collections.abc import Sequence

import typer

from ppdata.cli.train import train
from ppdata.errors import PpdataError

# Paddle and users' own code raise too; plain tracebacks keep those short and easy to paste.
app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(train)


@app.callback()
def _ppdata() -> None:
    """A fast, reproducible data pipeline for PaddlePaddle that runs PaddleClas configs."""


def main(args: Sequence[str] | None = None) -> None:
    try:
        app(args, prog_name="ppdata")
    except PpdataError as error:
        sys.exit(f"error: {error}")
