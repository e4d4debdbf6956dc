"""Making one sample again, op by op, to learn how its numbers stand for colours."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ppdata.datasets.base import Dataset
from ppdata.image.lazy import Form, Image
from ppdata.image.normalize import Normalize
from ppdata.image.sources import File, Pixels
from ppdata.image.steps import ReverseChannels
from ppdata.ops.base import Op
from ppdata.ops.context import Context
from ppdata.sample import Sample


@dataclass(frozen=True)
class Coding:
    """A value times `gain`, plus `offset`, is a level from 0 to 255."""

    bgr: bool = False
    gain: Any = 1.0
    offset: Any = 0.0
    is_known: bool = True
    """False once users' code has made floats. Those are shown stretched to their range."""

    def after(self, step: object) -> Coding:
        if isinstance(step, ReverseChannels):
            gain, offset = (np.flip(np.atleast_1d(term)) for term in (self.gain, self.offset))
            return replace(self, bgr=not self.bgr, gain=gain, offset=offset)
        if isinstance(step, Normalize):
            gain = self.gain / (step.scale or 1)
            return replace(
                self, gain=gain * step.std[:3], offset=self.offset + gain * step.mean[:3]
            )
        return self

    def rgb(self, pixels: np.ndarray) -> np.ndarray:
        """HWC values as 8-bit RGB. A fourth channel is left out."""
        values = np.nan_to_num(pixels[..., : 3 if pixels.shape[2] >= 3 else 1].astype(np.float32))
        if self.is_known:
            values = values * self.gain + self.offset
        elif pixels.dtype != np.uint8:
            values = (values - values.min()) * (255 / (np.ptp(values) or 1))
        levels = np.broadcast_to(values.round().clip(0, 255), (*pixels.shape[:2], 3))
        return np.ascontiguousarray(levels[..., :: -1 if self.bgr else 1], np.uint8)


class Trace:
    """The sample after each op, and the item that the data set made of the last."""

    def __init__(self, dataset: Dataset, index: Any, context: Context) -> None:
        self.stages: list[tuple[str, Sample]] = []
        self._starts: dict[int, Coding] = {}
        """The coding of each source's pixels, by the source's id."""
        with _watching(dataset, self):
            item = dataset.item(index, context)
        self.fields = list(item) if isinstance(item, tuple | list) else [item]

    def note_start(self, sample: Sample) -> None:
        if not self.stages and sample.image.form is not Form.BYTES:
            self.stages.append(("as loaded", sample))

    def note(self, name: str, before: Sample, after: Sample) -> None:
        self.note_start(before)
        source = after.image.source
        if id(source) not in self._starts and not isinstance(source, File):
            # The op has worked the pixels out, in the coding that they had.
            coding = self.coding_of(before.image)
            if not isinstance(source, Pixels) or source.array.dtype == np.uint8:
                coding = Coding(coding.bgr)
            elif before.image.is_8_bit:
                coding = Coding(coding.bgr, is_known=False)
            self._starts[id(source)] = coding
        self.stages.append((name, after))

    def coding_of(self, image: Any) -> Coding:
        """Of a lazy image, or of an array that the data set made of the last stage."""
        if not isinstance(image, Image):
            if not self.stages:
                return Coding(is_known=False)
            last = self.stages[-1][1].image
            return (
                replace(self.coding_of(last), is_known=False)
                if last.is_8_bit
                else self.coding_of(last)
            )
        source = image.source
        coding = self._starts.get(id(source)) or Coding(isinstance(source, File) and source.bgr)
        for step in image.steps:
            coding = coding.after(step)
        return coding


class _Watched(Op):
    def __init__(self, op: Op, trace: Trace) -> None:
        self._op, self._trace = op, trace

    def __repr__(self) -> str:
        return repr(self._op)

    def apply(self, sample: Sample, context: Context) -> Sample:
        result = self._op.apply(sample, context)
        own = getattr(self._op, "wrapped", self._op)
        self._trace.note(getattr(own, "__name__", type(own).__name__), sample, result)
        return result


class _End(Op):
    """Sees the sample even if no op does."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def apply(self, sample: Sample, context: Context) -> Sample:
        self._trace.note_start(sample)
        return sample


@contextmanager
def _watching(dataset: Dataset, trace: Trace) -> Iterator[None]:
    # Not what loads an annotated image, since that runs for its partners too.
    chains = {chain: chain.ops for chain in dataset.chains() if chain.key != "loading"}
    for chain, ops in chains.items():
        chain.ops = (*(_Watched(op, trace) for op in ops), _End(trace))
    try:
        yield
    finally:
        for chain, ops in chains.items():
            chain.ops = ops
