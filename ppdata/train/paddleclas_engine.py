"""Training with PaddleClas' own engine, models and losses, on ppdata's loaders."""

import os
import sys
from collections.abc import Mapping
from typing import Any

from ppdata.build.patch import patch_paddleclas
from ppdata.errors import MissingDependencyError


def train_in_paddleclas(config: Mapping[str, Any]) -> None:
    patch_paddleclas()
    sys.path.append(os.getcwd())  # An installed command does not search the working folder.
    try:
        from ppcls.engine.engine import Engine
        from ppcls.utils.config import AttrDict
    except ModuleNotFoundError as error:
        raise MissingDependencyError(
            f"--engine paddleclas cannot import {error.name!r}; run it in a PaddleClas checkout "
            "or put one on PYTHONPATH, and install that checkout's requirements.txt"
        ) from None

    def with_attributes(value: Any) -> Any:
        if isinstance(value, Mapping):
            return AttrDict({key: with_attributes(item) for key, item in value.items()})
        return value

    Engine(with_attributes({"profiler_options": None, **config}), mode="train").train()
