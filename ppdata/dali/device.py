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
        self._is_paddles = kind == "gpu" or handover.is_cpu

    def export(self, tensor: Any) -> Any:
        """A finished DALI tensor as Paddle's, or else as an array. Both keep their memory.

        Call it in the training loop's thread, which knows Paddle's mode.
        """
        if not self._is_paddles:
            return np.asarray(tensor)
        paddle = import_paddle()
        # No stream is needed: the pipeline has waited for the result, and DALI waits for the GPU
        # before it reuses what it lent. Paddle 2.6's public from_dlpack would move the tensor to
        # the current device, which need not be the loader's.
        dense = paddle.base.core.from_dlpack(tensor.__dlpack__())
        return paddle.Tensor(dense, place=dense._place()) if paddle.in_dynamic_mode() else dense
