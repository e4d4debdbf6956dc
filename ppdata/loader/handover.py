"""From NumPy batches to Paddle tensors on the device. The only part of the loader with Paddle."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from ppdata.errors import ConfigError
from ppdata.extras import explain_missing_extra
from ppdata.loader.assembler import Result
from ppdata.loader.packing import map_leaves
from ppdata.ranks import current_ranks

NUMPY = "numpy"

# Paddle has no wide unsigned types, and would read uint16 as bfloat16.
_SIGNED = {np.dtype("u2"): np.int32, np.dtype("u4"): np.int64, np.dtype("u8"): np.int64}


def import_paddle() -> Any:
    with explain_missing_extra():
        import paddle
    return paddle


class Handover:
    """Delivers for `device`: a Paddle place, its name, None for the current one, or `numpy`."""

    def __init__(self, device: Any) -> None:
        self._device, self.place = device, None
        if not (isinstance(device, str) and device.lower() == NUMPY):
            self._paddle = import_paddle()
            self.place = self._find_place(device)

    def __reduce__(self) -> Any:
        """By name, since Paddle's places cannot be pickled."""
        if self.gpu is not None:
            return Handover, (f"gpu:{self.gpu}",)
        return Handover, ("cpu" if self.is_cpu else self._device,)

    def _find_place(self, device: Any) -> Any:
        paddle = self._paddle
        if not isinstance(device, str | None):
            return device
        current = paddle.get_device()
        name = (device or current).lower()
        if name == current.partition(":")[0]:
            name = current
        if name == "cpu":
            return paddle.CPUPlace()
        match = re.fullmatch(r"([a-z_]+)(?::(\d+))?", name)
        kind = match[1] if match else None
        number = int(match[2]) if match and match[2] else current_ranks().gpu
        if kind in ("gpu", "cuda") and paddle.is_compiled_with_cuda():
            return paddle.CUDAPlace(number)
        if kind == "xpu" and paddle.is_compiled_with_xpu():
            return paddle.XPUPlace(number)
        if kind and paddle.is_compiled_with_custom_device(kind):
            return paddle.CustomPlace(kind, number)
        raise ConfigError(f"this build of Paddle has no device {device!r}; use 'cpu' or 'numpy'")

    @property
    def gpu(self) -> int | None:
        """The number of the GPU that batches go to."""
        if self.place is not None and isinstance(self.place, self._paddle.CUDAPlace):
            return int(self.place.get_device_id())
        is_gpu = getattr(self.place, "is_gpu_place", None)
        return int(self.place.gpu_device_id()) if self.place and is_gpu and is_gpu() else None

    @property
    def is_cpu(self) -> bool:
        if self.place is None:
            return False
        is_cpu = getattr(self.place, "is_cpu_place", bool)
        return isinstance(self.place, self._paddle.CPUPlace) or is_cpu()

    def deliver(self, results: Iterator[Result]) -> Iterator[Result]:
        if self.place is None:
            return results
        converted = map(lambda result: result._replace(data=self._convert(result.data)), results)  # noqa: C417
        return converted if self.gpu is None else _one_ahead(converted)

    def _convert(self, data: Any) -> Any:
        return map_leaves(data, self._convert_leaf)

    def _convert_leaf(self, data: Any) -> Any:
        if isinstance(data, np.ndarray) and data.dtype.kind in "biufc":
            native = data.dtype if data.dtype.isnative else data.dtype.newbyteorder()
            return self._tensor(data.astype(_SIGNED.get(native, native), copy=False))
        return data

    def _tensor(self, array: np.ndarray) -> Any:
        paddle = self._paddle
        if not paddle.in_dynamic_mode():
            tensor = paddle.base.core.LoDTensor()
            tensor.set(array, self.place)  # A copy: this kind of tensor keeps no array alive.
            return tensor
        if not self.is_cpu and self.gpu is None:
            return paddle.to_tensor(array, place=self.place)
        tensor = paddle.Tensor(value=array, place=paddle.CPUPlace(), zero_copy=True)
        # Paddle keeps the pinned source alive until a copy that does not block is over.
        return tensor if self.is_cpu else tensor.pin_memory().cuda(self.gpu, blocking=False)


def _one_ahead(results: Iterator[Result]) -> Iterator[Result]:
    """Start the next batch's copy before this one is used. Its error waits for its turn."""
    current = next(results, None)
    while current is not None:
        try:
            following = next(results, None)
        except Exception:
            yield current
            raise
        yield current
        current = following
