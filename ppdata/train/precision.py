"""Mixed precision, behind one interface that does nothing when it is off."""

import logging
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import paddle

from ppdata.train.settings import AmpSettings

logger = logging.getLogger(__name__)


def _has_accelerator() -> bool:
    return paddle.get_device() != "cpu"


class Precision:
    """Casts the forward pass and scales the loss. At level O2 it also converts `model`."""

    def __init__(
        self,
        settings: AmpSettings | None,
        model: paddle.nn.Layer,
        optimizer: paddle.optimizer.Optimizer,
    ) -> None:
        self._settings = settings or AmpSettings(use_amp=False)
        self._optimizer = optimizer
        self._enabled = self._settings.use_amp and _has_accelerator()
        if self._settings.use_amp and not self._enabled:
            logger.warning("AMP: Paddle has no mixed precision on the CPU; training in float32")
        self._scaler = paddle.amp.GradScaler(
            enable=self._enabled,
            init_loss_scaling=self._settings.scale_loss,
            use_dynamic_loss_scaling=self._settings.use_dynamic_loss_scaling,
        )
        self.halves_weights = self._enabled and self._settings.level == "O2"
        if self.halves_weights:
            paddle.amp.decorate(model, optimizer, level="O2")

    def autocast(self, *, training: bool) -> AbstractContextManager[Any]:
        amp = self._settings
        # Float16 weights cannot evaluate float32 input without casting.
        if self._enabled and (training or amp.use_fp16_test or self.halves_weights):
            return paddle.amp.auto_cast(level=amp.level, use_promote=amp.use_promote)
        return nullcontext()

    def backward(self, loss: paddle.Tensor) -> None:
        self._scaler.scale(loss).backward()

    def step(self) -> None:
        """Apply the gradients, unless they overflowed, and clear them."""
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.clear_grad()

    def state_dict(self) -> dict[str, Any]:
        return dict(self._scaler.state_dict())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state:  # Empty if the run began without AMP.
            self._scaler.load_state_dict(state)
