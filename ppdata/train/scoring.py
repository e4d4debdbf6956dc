"""The loss and the accuracies, sample by sample, so that padding can be left out exactly."""

from dataclasses import dataclass
from typing import Any

import paddle
from paddle.nn import functional

from ppdata.errors import ConfigError
from ppdata.train.settings import CELossSettings

_AUXILIARY_WEIGHT = 0.3  # As in the GoogLeNet paper.


@dataclass(frozen=True)
class Scorer:
    class_num: int
    loss: CELossSettings
    topk: tuple[int, ...]

    def __call__(self, output: Any, labels: paddle.Tensor) -> dict[str, paddle.Tensor]:
        """One [B] tensor per logged name. `labels` are class ids [B] or probabilities [B, C]."""
        logits, *auxiliary = self._heads(output)
        cross_entropy = loss = self._cross_entropy(logits, labels)
        for head in auxiliary:
            loss = loss + _AUXILIARY_WEIGHT * self._cross_entropy(head, labels)
        scores = {"CELoss": cross_entropy, "loss": self.loss.weight * loss}
        if self.topk:
            _, best = paddle.topk(logits.detach(), min(max(self.topk), self.class_num))
            hits = (best == labels.unsqueeze(1)).astype("float32")
            scores |= {f"top{k}": hits[:, :k].sum(axis=1) for k in self.topk}
        return scores

    def _heads(self, output: Any) -> list[paddle.Tensor]:
        if isinstance(output, dict):
            output = output.get("logits")
        heads = output if isinstance(output, tuple | list) else [output]
        for head in heads:
            shape = getattr(head, "shape", None)
            if shape is None or list(shape[1:]) != [self.class_num]:
                raise ConfigError(
                    f"the model must return logits of shape [batch, {self.class_num}], "
                    f"not {type(head).__name__ if shape is None else list(shape)}",
                    "Arch",
                )
        return [head.astype("float32") for head in heads]

    def _cross_entropy(self, logits: paddle.Tensor, labels: paddle.Tensor) -> paddle.Tensor:
        targets = functional.one_hot(labels, self.class_num) if labels.ndim == 1 else labels
        if self.loss.epsilon:
            targets = functional.label_smooth(targets, epsilon=self.loss.epsilon)
        return -(targets * functional.log_softmax(logits, axis=1)).sum(axis=1)
