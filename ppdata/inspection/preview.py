"""`ppdata preview`: the tiles of a section's first batches, or of one sample op by op."""

import os
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from ppdata.datasets.base import as_dataset
from ppdata.errors import BadSampleError, ConfigError, DataError
from ppdata.image.lazy import Form, Image
from ppdata.inspection.sections import Section
from ppdata.inspection.tiles import Tile, row_tile, sample_tile
from ppdata.inspection.tracing import Trace
from ppdata.ops.collates import DetectionCollateFN
from ppdata.ops.context import Context
from ppdata.ops.switches import nested_ops
from ppdata.sample import Sample
from ppdata.samplers.base import IndexBatch


class Preview:
    """The batches are those that a job with the same seed gets first."""

    def __init__(self, section: Section) -> None:
        self._section = section
        self._loader = section.build(num_workers=0, cache="none")
        self.dataset = self._loader.dataset
        self._dataset = as_dataset(self.dataset)
        self._context = Context(section.seed, seeds_globals=True)

    def batches(self, count: int, per_batch: int | None = None) -> tuple[list[Tile], str]:
        """Up to `count` rows, and a line about them."""
        tiles: list[Tile] = []
        about = ""
        ops = nested_ops([self._loader.collate_fn])
        is_collated = any(isinstance(op, DetectionCollateFN) for op in ops)
        with closing(self._loader) as loader:
            for step, batch in zip(self._steps(), loader, strict=False):
                images = _first_array(batch)
                rows = min(len(images), per_batch or count, count - len(tiles))
                for row in range(rows):
                    trace, name = self._trace_row(step, row)
                    tiles.append(row_tile(batch, row, trace, is_collated))
                    tiles[-1].note = name
                    about = about or _about(images, trace)
                if len(tiles) == count:
                    break
        return tiles, about

    def ops(self, index: int | None) -> tuple[list[Tile], str]:
        """One sample after each op: the one at `index`, or else the first of the first batch."""
        step = next(self._steps())
        if index is not None and not 0 <= index < len(self.dataset):
            raise ConfigError(f"expected 0 to {len(self.dataset) - 1:,}, got {index}", "--index")
        index = step.indices[0] if index is None else index
        name, tiles = self._dataset.describe(index), []
        try:
            trace = self._trace(index, step, 0)
            stages = [(op, s) for op, s in trace.stages if s.image.form is not Form.BYTES]
            first = trace.fields[0]
            if isinstance(first, Image) and not (stages and first is stages[-1][1].image):
                stages.append(
                    (
                        "as delivered",
                        Sample(first, targets=stages[-1][1].targets if stages else None),
                    )
                )
            for op, sample in stages:
                coding = trace.coding_of(sample.image)
                tiles.append(sample_tile(sample, coding))
                kind = "8-bit" if sample.image.is_8_bit else "float"
                tiles[-1].caption = op
                tiles[-1].note = f"{sample.size}, {kind} {'BGR' if coding.bgr else 'RGB'}"
        except BadSampleError as error:
            raise BadSampleError(f"{name}: {error}") from None
        if not tiles:
            raise DataError(f"the {type(self.dataset).__name__} runs no ops that ppdata can see")
        return tiles, f"{os.path.basename(name)} after each op"

    def _steps(self) -> Iterator[IndexBatch]:
        sampler = self._loader.batch_sampler
        if not list(islice(sampler.index_batches(0), 1)):
            raise self._section.no_batch()
        return sampler.index_batches(0)

    def _trace(self, index: Any, step: IndexBatch, row: int) -> Trace:
        return Trace(self._dataset, index, self._context.move_to(0, step.position + row, step.size))

    def _trace_row(self, step: IndexBatch, row: int) -> tuple[Trace, str]:
        """Where a bad file was replaced, another row shows as well how to read this one."""
        bad_files = self._loader.stats.bad_files
        for index in (*step.indices[row:], *step.indices[:row], *range(min(len(self.dataset), 99))):
            if (name := self._dataset.describe(index)) not in bad_files:
                try:
                    trace = self._trace(index, step, row)
                except BadSampleError:
                    continue
                is_own = index == step.indices[row]
                return trace, os.path.basename(name) if is_own else "in place of a bad file"
        raise DataError("too many files are bad; run ppdata check")


def _first_array(batch: Any) -> Any:
    while isinstance(batch, list | tuple | dict):
        batch = next(iter(batch.values() if isinstance(batch, dict) else batch), None)
    if not hasattr(batch, "shape"):
        raise DataError("the batches do not start with images")
    return batch


def _about(images: Any, trace: Trace) -> str:
    coding = trace.coding_of(trace.fields[0])
    shown = "de-normalised" if coding.is_known else "stretched to each image's range"
    shown = "as it is" if images.dtype.name == "uint8" else shown
    return f"{images.dtype} {list(images.shape)}, {'BGR' if coding.bgr else 'RGB'}, shown {shown}"
