"""AugMix (Hendrycks et al., 2020)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from ppdata.geometry import Size, random_int, random_real
from ppdata.image.blend import Blend
from ppdata.image.steps import Step
from ppdata.ops.context import Context
from ppdata.ops.policies.base import MAX_STEPS, Canvas, Policy, Table
from ppdata.ops.policies.tables import AUGMIX
from ppdata.params import Positive, Probability, Real
from ppdata.registry import register_op


def draw_mixture(
    table: Table, strength: Callable[[], float], alpha: float, width: int, depth: int, on: Canvas
) -> Step:
    """The image blended with `width` changed versions. A `depth` below 1 means 1 to 3 steps."""
    primitives = list(table.values())

    def branch() -> tuple[Step, ...]:
        length = depth if depth > 0 else random_int(on.rng, 1, 3)
        return tuple(on.pick(primitives)(strength(), on) for _ in range(length))

    changed = on.rng.beta(alpha, alpha)
    weights = changed * on.rng.dirichlet([alpha] * width)
    return Blend(((), *(branch() for _ in range(width))), (1 - changed, *weights.tolist()))


@register_op
@dataclass(frozen=True)
class AugMix(Policy):
    """With probability `prob`, blend the image with `mixture_width` changed versions of it.

    Each has `mixture_depth` changes (1 to 3 if that is not positive), at a random level up to
    `aug_severity`, of 10. `aug_prob_coeff` is the concentration of the Dirichlet and Beta weights.
    """

    returns_array: ClassVar[bool] = True

    prob: Probability = 0.5
    aug_prob_coeff: Positive = 0.1
    mixture_width: Annotated[int, Field(ge=1, le=MAX_STEPS)] = 3
    mixture_depth: Annotated[int, Field(le=MAX_STEPS)] = 1
    aug_severity: Annotated[Real, Field(ge=0, le=10)] = 1

    def draw(self, size: Size, context: Context) -> list[Step]:
        rng = context.rng
        if rng.random() >= self.prob:
            return []

        def strength() -> float:
            return random_real(rng, 0.1, self.aug_severity) / 10

        shape = self.aug_prob_coeff, self.mixture_width, self.mixture_depth
        return [draw_mixture(AUGMIX, strength, *shape, Canvas(size, context, "bilinear", (0,)))]
