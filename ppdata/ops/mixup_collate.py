"""Mixup and CutMix as super-gradients' collate function."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import PositiveInt

from ppdata.image.mixing import Mix
from ppdata.ops.batch import Fields
from ppdata.ops.collates import Collate
from ppdata.ops.context import Context
from ppdata.ops.mixing import MixupCutmixHybrid, soft_labels
from ppdata.ops.switches import Switchable
from ppdata.params import IgnoringCase
from ppdata.registry import register_batch_op


@dataclass(frozen=True)
class _MixupParameters(MixupCutmixHybrid):
    mode: Annotated[Literal["batch", "pair", "elem", "half"], IgnoringCase] = "batch"  # type: ignore[assignment]
    num_classes: PositiveInt | None = 1000


@register_batch_op
class CollateMixup(_MixupParameters, Switchable, Collate):
    """MixupCutmixHybrid, with the mode `half` too: like `elem`, but giving only the first half.

    While the switch `batch_mixup` is off, or `mixup_enabled` is false, labels are only smoothed.
    """

    switch = "batch_mixup"

    @property
    def mixup_enabled(self) -> bool:
        return not self.closed

    @mixup_enabled.setter
    def mixup_enabled(self, enabled: bool) -> None:
        self.closed = not enabled

    def apply(self, fields: Fields, context: Context) -> Fields:
        count = len(fields[0])
        if context.is_on(self.switch):
            fields = super().apply(fields, context)
        else:
            unmixed = Mix(np.arange(count), np.ones(count), smoothing=self.label_smoothing)
            fields = [fields[0], soft_labels(fields[1], self.class_num or 0, unmixed)]
        return [field[: (count + 1) // 2] for field in fields] if self.mode == "half" else fields
