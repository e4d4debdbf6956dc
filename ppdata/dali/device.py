"""Where the graph runs, and how its output gets to Paddle. Every GPU-only line is here."""

from typing import Any

import numpy as np

from ppdata.dali.errors import UnsupportedError
from ppdata.loader.handover import Handover, import_paddle


class Device:
    """DALI's CPU operators, or the GPU that the batches go to."""

    def __init__(self, kind: str, handover: Handover) -> None:
        self.gpu = handover.gpu if kind == "gpu" else None
        """DALI's `device_id`. Both libraries count the GPUs that CUDA makes visible."""
        if kind == "gpu" and self.gpu is None:
            raise UnsupportedError("the device is not a GPU (loader.dali_device: cpu needs none)")
        self.operators = kind
        self.decoder = "mixed" if kind == "gpu" else "cpu"
        self._is_paddles = handover.place is not None and handover.gpu == self.gpu

    def export(self, tensor: Any) -> Any:
        """A finished DALI tensor as Paddle's, or else as an array. Both keep their memory.

        Call it in the training loop's thread, which has Paddle's mode and current device.
        """
        if not self._is_paddles:
            return np.asarray(tensor)
        # A capsule, because Paddle 2.6 takes nothing else. It needs no stream: the pipeline has
        # waited for the result, and DALI waits for the GPU before it reuses what it lent.
        return import_paddle().utils.dlpack.from_dlpack(tensor.__dlpack__())
