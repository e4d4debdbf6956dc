"""`ppdata train`."""

import warnings

from ppdata.cli.options import ConfigFile, Imports, Overrides, read_config
from ppdata.train import train as run_trainer

# Paddle prints these in every run, and a user can do nothing useful about them.
_PADDLE_NOISE = "No ccache found|When training, we now always track global mean"


def train(config: ConfigFile, overrides: Overrides = None, imports: Imports = None) -> None:
    """Train an image classifier from a PaddleClas-style config."""
    warnings.filterwarnings("ignore", message=_PADDLE_NOISE)
    run_trainer(read_config(config, overrides, imports))
