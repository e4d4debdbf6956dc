"""A layout as a DALI pipeline, which makes one batch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import numpy as np
from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.pipeline import do_not_convert

from ppdata.dali import stages
from ppdata.dali.device import Device
from ppdata.dali.errors import UnsupportedError
from ppdata.dali.plan import CONVERSIONS, Layout, Plan, Source, Station
from ppdata.dali.stages import Node

_FILE = Source(np.dtype(np.uint8), 1, True)
_PAIR = Source(np.dtype(np.int32), 1, True)
_CHOICE = Source(np.dtype(bool), 0, True)


class _Sources:
    """Makes the graph's inputs, named by their place among a plan's columns."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._numbers = count()

    @do_not_convert
    def take(self, *sources: Source) -> list[Node]:
        return [
            fn.external_source(
                name=str(next(self._numbers)),
                device="cpu" if source.is_argument else self._device.operators,
                dtype=types.to_dali_type(source.dtype),
                ndim=source.ndim,
                no_copy=source is _FILE,  # The plan outlives the run.
            )
            for source in sources
        ]


@do_not_convert
def _apply(station: Station, images: Node, inputs: list[Node], **keywords: Any) -> Node:
    function, *options = station.stage
    return function(images, *options, *inputs, **keywords)


def _visit(station: Station, images: Node, sources: _Sources, **keywords: Any) -> Node:
    if station.stage[0] in CONVERSIONS:
        return _apply(station, images, sources.take(*station.sources), **keywords)
    chosen, *inputs = sources.take(_CHOICE, *station.sources)
    if chosen:  # DALI turns this into a split of the batch, and a merge.
        images = _apply(station, images, inputs)
    return images


def _define(layout: Layout, device: Device) -> Node:
    sources = _Sources(device)
    files, start, size = sources.take(_FILE, _PAIR, _PAIR)
    images = stages.decode(files, device.decoder, start, size)
    ends_normalized = len(layout.stations) > 0 and layout.stations[-1].stage[0] is stages.normalize
    for station in layout.stations[: len(layout.stations) - ends_normalized]:
        images = _visit(station, images, sources)
    if ends_normalized:
        planes = _visit(layout.stations[-1], images, sources, layout="CHW")
    else:
        planes = stages.to_planes(images)
    for station in layout.mixes:
        planes = _visit(station, planes, sources)
    if layout.dtype == np.float16:
        planes = fn.cast(planes, dtype=types.FLOAT16)
    return planes


def define_pipeline(layout: Layout, device: Device, threads: int) -> Any:
    """The pipeline, not yet built. Under the dynamic executor, outputs belong to their holder."""
    return pipeline_def(
        _define,
        enable_conditionals=True,
        batch_size=layout.capacity,
        num_threads=threads,
        device_id=device.gpu,
        prefetch_queue_depth=1,
        exec_dynamic=True,
    )(layout, device)


class Graph:
    """Builds its pipeline anew when the layout has grown, and after a failure."""

    def __init__(self, device: Device, threads: int) -> None:
        self._device, self._threads = device, threads
        self._layout: Layout | None = None
        self._pipeline: Any = None

    def _build(self, layout: Layout) -> None:
        if layout != self._layout:
            self._pipeline = None  # Its memory first.
            with self._declining_on_failure():
                self._pipeline = define_pipeline(layout, self._device, self._threads)
                self._pipeline.build()
            self._layout = layout

    def run(self, plan: Plan) -> Any:
        """The finished NCHW tensor."""
        self._build(plan.layout)
        with self._declining_on_failure():
            for number, column in enumerate(plan.columns):
                self._pipeline.feed_input(str(number), column)
            return self._pipeline.run()[0].as_tensor()

    @contextmanager
    def _declining_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Its C++ errors arrive as many types.
            self._layout = self._pipeline = None
            cause = str(error).rpartition("encountered:")[2]  # After a traceback of the graph.
            raise UnsupportedError(f"DALI failed: {' '.join(cause.split()):.300}") from error
