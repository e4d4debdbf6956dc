"""Deciding, when a loader is built, whether DALI runs it."""

import logging
from importlib.util import find_spec

from ppdata.dali.device import Device
from ppdata.dali.errors import UnsupportedError
from ppdata.loader.assembler import Recipe
from ppdata.loader.executor import Executor
from ppdata.loader.handover import Handover
from ppdata.loader.settings import LoaderSettings

logger = logging.getLogger("ppdata")


def choose_executor(
    recipe: Recipe, settings: LoaderSettings, handover: Handover
) -> Executor | None:
    """The DALI executor, or None after one log line that says why not."""
    try:
        if not (find_spec("nvidia") and find_spec("nvidia.dali")):
            raise UnsupportedError("DALI is not installed (pip install nvidia-dali-cuda120)")
        device = Device(settings.dali_device, handover)
        if recipe.runs_user_code:
            raise UnsupportedError("the data set or one of its ops is a user's own")
        if recipe.collate:
            raise UnsupportedError("a collate function makes the batches")
        from ppdata.dali.executor import DaliExecutor

        return DaliExecutor(recipe, settings, device)
    except (UnsupportedError, ImportError) as reason:
        logger.warning("use_dali: running the native path, since %s", reason)
        return None
