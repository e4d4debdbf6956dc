"""The classification trainer behind `ppdata train`.

`ppdata` exports `register_model` from here, so importing this package must not import Paddle.
"""

from collections.abc import Mapping
from typing import Any

from ppdata.extras import explain_missing_extra
from ppdata.train.hooks import Hook, build_hook, register_hook
from ppdata.train.models import register_model

__all__ = ["Hook", "build_hook", "register_hook", "register_model", "train"]


def train(config: Mapping[str, Any]) -> dict[str, float]:
    """Train as `config` (a whole PaddleClas-style file) says, and return the last evaluation."""
    from ppdata.train.settings import read_settings

    settings = read_settings(config)  # First, so that a mistake shows before Paddle's slow import.
    with explain_missing_extra():
        from ppdata.train.launch import run_training
    return run_training(settings)
