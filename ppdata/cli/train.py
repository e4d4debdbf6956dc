"""`ppdata train`."""

import warnings
from enum import Enum
from typing import Annotated

import typer

from ppdata.cli.options import ConfigFile, Imports, Overrides, read_config
from ppdata.train import train as run_trainer
from ppdata.train.paddleclas_engine import train_in_paddleclas

# Paddle prints these in every run, and a user can do nothing useful about them.
_PADDLE_NOISE = "No ccache found|When training, we now always track global mean"


class Engine(str, Enum):
    PPDATA = "ppdata"
    PADDLECLAS = "paddleclas"


def train(
    config: ConfigFile,
    overrides: Overrides = None,
    imports: Imports = None,
    engine: Annotated[
        Engine, typer.Option(help="paddleclas trains its models and losses, if ppcls imports.")
    ] = Engine.PPDATA,
) -> None:
    """Train an image classifier from a PaddleClas-style config."""
    warnings.filterwarnings("ignore", message=_PADDLE_NOISE)
    run = train_in_paddleclas if engine is Engine.PADDLECLAS else run_trainer
    run(read_config(config, overrides, imports))
