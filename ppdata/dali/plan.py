"""The layout of a graph, which is learnt from the routes of samples, and a batch's inputs to it."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import numpy as np

from ppdata.dali import stages
from ppdata.dali.errors import UnsupportedError
from ppdata.dali.mixing import mix_inputs
from ppdata.dali.translate import Inputs, Output, Route, Stage
from ppdata.image.mixing import Mix

CONVERSIONS = (stages.normalize, stages.add_color)
"""They change the type, which a batch's samples share. So no sample can skip them."""

Column = np.ndarray | list[np.ndarray]
"""One input, for all samples."""


class Source(NamedTuple):
    """The kind of one input."""

    dtype: np.dtype
    ndim: int
    is_argument: bool

    @classmethod
    def of(cls, value: Any) -> Source:
        array = np.asarray(value)
        if isinstance(value, np.ndarray):
            return cls(array.dtype, array.ndim, False)
        return cls(np.dtype("f4" if array.dtype.kind == "f" else "i4"), array.ndim, True)


class Station(NamedTuple):
    """A stage at its place in the graph."""

    stage: Stage
    sources: tuple[Source, ...]

    @classmethod
    def of(cls, stage: Stage, inputs: Inputs) -> Station:
        return cls(stage, tuple(map(Source.of, inputs)))

    def columns(self, inputs: dict[int, Inputs], count: int) -> list[Column]:
        """Which samples take this stage, if it is optional, then its inputs, with fillers."""
        rows = list(inputs)
        chosen = np.zeros(count, bool)
        chosen[rows] = True
        columns: list[Column] = [] if self.stage[0] in CONVERSIONS else [chosen]
        for number, (dtype, ndim, is_argument) in enumerate(self.sources):
            values = [own[number] for own in inputs.values()]
            if is_argument and values:
                given = np.array(values, dtype)
                column = np.zeros((count, *given.shape[1:]), dtype)
                column[rows] = given
                columns.append(column)
            else:
                filler, own = np.zeros((1,) * ndim, dtype), dict(zip(rows, values, strict=True))
                columns.append([own.get(row, filler) for row in range(count)])
        return columns


class Layout(NamedTuple):
    """All that a graph is built from."""

    stations: tuple[Station, ...] = ()
    mixes: tuple[Station, ...] = ()
    dtype: np.dtype = np.dtype(np.uint8)
    capacity: int = 1


class Plan(NamedTuple):
    """A batch, ready for the graph. The columns are in the order of its sources."""

    layout: Layout
    columns: list[Column]


class Planner:
    """Keeps a layout that holds every route so far. A sample skips the stations it does not need.

    So pixels never depend on the layout, and it may grow at any time.
    """

    def __init__(self) -> None:
        self.layout = Layout()
        self._stops: dict[tuple[Stage, ...], list[int]] = {}

    def learn(self, routes: Sequence[Route]) -> list[list[int]]:
        """Make room for the routes, and give the number of each one's stations."""
        keys = [tuple(route.stages) for route in routes]
        for key, route in zip(keys, routes, strict=True):
            if key not in self._stops and self._find(key) is None:
                self._grow(route)
        return [self._stops.get(key) or self._find(key) or [] for key in keys]

    def plan(self, routes: Sequence[Route], output: Output, mixes: Sequence[Mix] = ()) -> Plan:
        count = len(routes)
        all_stops = self.learn(routes)
        visits: list[dict[int, Inputs]] = [{} for _ in self.layout.stations]
        for row, (route, stops) in enumerate(zip(routes, all_stops, strict=True)):
            for stop, inputs in zip(stops, route.inputs, strict=True):
                visits[stop][row] = inputs
        mixing = [dict(enumerate(mix_inputs(mix, output.size))) for mix in mixes]
        layout = self.layout._replace(dtype=output.dtype, capacity=max(count, self.layout.capacity))
        if len(mixes) > len(layout.mixes):
            layout = layout._replace(mixes=(Station.of((stages.mix,), mixing[0][0]),) * len(mixes))
        visits += mixing + [{}] * (len(layout.mixes) - len(mixes))
        self.layout = layout

        boxes = np.array([route.box for route in routes], np.int32)
        files = [np.frombuffer(route.data, np.uint8) for route in routes]
        columns: list[Column] = [files, boxes[:, :2].copy(), boxes[:, 2:].copy()]
        for station, visitors in zip(layout.stations + layout.mixes, visits, strict=True):
            columns += station.columns(visitors, count)
        return Plan(layout, columns)

    def _find(self, route: tuple[Stage, ...]) -> list[int] | None:
        ahead = iter(enumerate(self.layout.stations))
        stops = [next((n for n, known in ahead if known.stage == stage), -1) for stage in route]
        if -1 in stops or not self._converts_alike(route):
            return None
        self._stops[route] = stops
        return stops

    def _converts_alike(self, route: Sequence[Stage]) -> bool:
        return _conversions(route) == _conversions([known.stage for known in self.layout.stations])

    def _grow(self, route: Route) -> None:
        if self.layout.stations and not self._converts_alike(route.stages):
            raise UnsupportedError("the samples become floats in different ways")
        known = self.layout.stations
        wanted = list(map(Station.of, route.stages, route.inputs))
        stations: list[Station] = []
        # Between conversions, so that each of those is shared.
        for old, new in zip(_stretches(known or wanted), _stretches(wanted), strict=True):
            for change, a, b, c, d in SequenceMatcher(None, old, new, False).get_opcodes():
                stations += old[a:b] if change == "equal" else old[a:b] + new[c:d]
        self.layout = self.layout._replace(stations=tuple(stations))
        self._stops = {}


def _conversions(route: Sequence[Stage]) -> list[Stage]:
    return [stage for stage in route if stage[0] in CONVERSIONS]


def _stretches(stations: Sequence[Station]) -> list[list[Station]]:
    stretches: list[list[Station]] = [[]]
    for station in stations:
        if station.stage[0] in CONVERSIONS:
            stretches += [[station], []]
        else:
            stretches[-1].append(station)
    return stretches
