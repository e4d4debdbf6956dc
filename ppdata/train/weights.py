"""Moving weights in and out of a model. Where Paddle warns of a mismatch, this raises."""

import logging
from typing import Any

import numpy as np
import paddle

from ppdata.errors import StateError

logger = logging.getLogger(__name__)

Weights = dict[str, np.ndarray]


def weights_of(model: paddle.nn.Layer) -> Weights:
    """A copy of the model's tensors, with those that AMP halved as float32 again."""
    arrays = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    return {n: a.astype(np.float32) if a.dtype == np.float16 else a for n, a in arrays.items()}


def set_weights(model: paddle.nn.Layer, weights: Weights) -> None:
    tensors = model.state_dict()
    for name, array in weights.items():
        tensors[name].set_value(paddle.to_tensor(array).astype(tensors[name].dtype))


def load_exactly(model: paddle.nn.Layer, weights: Weights, source: str) -> None:
    """Load `weights`, which must have the model's names and shapes. `source` is for the error."""
    tensors = model.state_dict()
    differences = {
        "missing": [name for name in tensors if name not in weights],
        "unexpected": [name for name in weights if name not in tensors],
        "of another shape": _reshaped(tensors, weights),
    }
    found = [
        f"{len(names)} {kind} ({', '.join(names[:3])}{', ...' if names[3:] else ''})"
        for kind, names in differences.items()
        if names
    ]
    if found:
        hint = ". PaddleClas names its layers differently from paddle.vision"
        raise StateError(
            f"{source}: the tensors do not match the model's: {'; '.join(found)}"
            + (hint if differences["missing"] and differences["unexpected"] else "")
        )
    set_weights(model, weights)


def load_pretrained(model: paddle.nn.Layer, weights: Weights, class_num: int, source: str) -> None:
    """Load `weights`, except that a head for another number of classes keeps its fresh values."""
    tensors = model.state_dict()
    fresh_head = {
        name: tensors[name].numpy()
        for name in _reshaped(tensors, weights)
        if _with_outputs(weights[name].shape, class_num) == tensors[name].shape
    }
    load_exactly(model, weights | fresh_head, source)
    logger.info("Loaded %s", source)
    if fresh_head:
        logger.info("Re-initialised for %d classes: %s", class_num, ", ".join(fresh_head))


def _reshaped(tensors: dict[str, Any], weights: Weights) -> list[str]:
    return [n for n in tensors if n in weights and list(weights[n].shape) != tensors[n].shape]


def _with_outputs(shape: tuple[int, ...], outputs: int) -> list[int]:
    """Paddle's linear weights are [in, out]; convolutions and biases have `out` first."""
    return [shape[0], outputs] if len(shape) == 2 else [outputs, *shape[1:]]
