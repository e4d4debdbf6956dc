"""The host's share of the work: reading files and drawing parameters. It decodes no JPEG."""

from typing import Any, NamedTuple

import numpy as np

from ppdata.dali.errors import UnsupportedError
from ppdata.dali.mixing import FutureImages, deferred
from ppdata.dali.plan import Plan, Planner
from ppdata.dali.translate import Route
from ppdata.image.lazy import Image
from ppdata.loader.assembler import Assembler, Job, Recipe, Tally
from ppdata.loader.collate import RowWriter
from ppdata.loader.slots import PrivateSlot
from ppdata.ops.context import Context

_PROBED_FILES = 8
_DRAWS_PER_FILE = 16
_LATE_EPOCH = 10**6  # Some ops start out doing nothing.
_LABEL_TYPES = frozenset({int, float, str, np.ndarray, *np.sctypeDict.values()})


class Prepared(NamedTuple):
    plan: Plan
    other_fields: list[Any]
    tally: Tally


class Reader:
    """Turns jobs into plans, under the loader's rules for bad samples. For one thread."""

    def __init__(self, recipe: Recipe) -> None:
        self._dataset = recipe.dataset
        self._batch_ops = recipe.batch_ops and deferred(recipe.batch_ops)
        self._assembler = Assembler(recipe, {}, seeds_globals=False)
        self._planner = Planner()

    def probe(self) -> list[Plan]:
        """Learn the layout from trial draws, and give plans that visit all of it on blank files.

        Raises UnsupportedError if a draw has no route.
        """
        context = Context(0)
        trials: list[Route] = []
        indices = np.linspace(0, len(self._dataset) - 1, _PROBED_FILES, dtype=int).tolist()
        for draw, index in enumerate(indices * _DRAWS_PER_FILE):
            try:
                route = self._route(self._dataset.item(index, context.move_to(_LATE_EPOCH, draw)))
            except UnsupportedError:
                raise
            except Exception:  # A sample's errors are for the epoch that meets it.
                continue
            known = self._planner.layout
            self._planner.learn([route])
            if not trials or self._planner.layout != known:
                route.use_blank_file()
                trials.append(route)
            if draw >= _PROBED_FILES and not context.used:
                break
        return [self._planner.plan([route], route.output) for route in trials]

    def prepare(self, job: Job) -> Prepared:
        count = len(job.batch.indices)
        slot, tally = PrivateSlot(), Tally(samples=count)
        others = RowWriter(slot, count)
        routes: list[Route] = []

        def write(row: int, item: Any) -> None:
            route = self._route(item)
            others.write(row, item[1:])
            routes.append(route)

        with self._assembler.counting(tally):
            self._assembler.load_rows(job, range(count), write, tally)
        output = routes[0].output
        if any(route.output != output for route in routes):
            raise UnsupportedError("the images differ in size or type")
        images = FutureImages(count, output.size)
        fields = [images, *others.collated().nest(lambda stored: slot.view(stored).copy())]
        if self._batch_ops:
            fields = self._batch_ops.apply(fields, self._assembler.batch_context(job))
        return Prepared(self._planner.plan(routes, output, images.mixes), fields[1:], tally)

    def _route(self, item: Any) -> Route:
        is_led_by_image = type(item) is tuple and type(item[0]) is Image
        if not (is_led_by_image and _LABEL_TYPES.issuperset(map(type, item[1:]))):
            raise UnsupportedError("a sample is not one image followed by its labels")
        if self._batch_ops and item[0].is_8_bit:
            raise UnsupportedError("the graph mixes only images that are floats")
        return Route(item[0])
