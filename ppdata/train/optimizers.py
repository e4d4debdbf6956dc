"""Paddle's optimisers, built from `Optimizer` settings, and their state as plain arrays."""

from typing import Any

import paddle
from paddle.optimizer import SGD, Adam, AdamW, Momentum, Optimizer
from paddle.regularizer import L1Decay, L2Decay

from ppdata.train.settings import OptimizerSettings


def build_optimizer(settings: OptimizerSettings, model: paddle.nn.Layer) -> Optimizer:
    """The optimiser, at rate 0: the trainer sets the rate before each update."""
    common = {
        "learning_rate": 0.0,
        "parameters": model.parameters(),
        "grad_clip": paddle.nn.ClipGradByNorm(settings.clip_norm) if settings.clip_norm else None,
        "multi_precision": settings.multi_precision,
    }
    moments = {"beta1": settings.beta1, "beta2": settings.beta2, "epsilon": settings.epsilon}
    decayed = _decayed_parameters(settings, model)

    if settings.name == "AdamW":
        names = {parameter.name for parameter in decayed}
        return AdamW(
            weight_decay=settings.weight_decay or 0.0,
            apply_decay_param_fun=names.__contains__,
            **moments,
            **common,
        )

    penalty = _penalty(settings)
    for parameter in decayed:
        parameter.regularizer = parameter.regularizer or penalty  # The model's own choice wins.
    if settings.name == "Momentum":
        return Momentum(momentum=settings.momentum, use_nesterov=settings.use_nesterov, **common)
    return Adam(**moments, **common) if settings.name == "Adam" else SGD(**common)


def _decayed_parameters(settings: OptimizerSettings, model: paddle.nn.Layer) -> list[Any]:
    exempt_words = (settings.no_weight_decay_name or "").split()
    return [
        parameter
        for name, parameter in model.named_parameters()
        if not any(word in name for word in exempt_words)
        and not (settings.one_dim_param_no_weight_decay and parameter.ndim == 1)
    ]


def _penalty(settings: OptimizerSettings) -> L1Decay | L2Decay | None:
    if settings.regularizer:
        kind = L1Decay if settings.regularizer.name == "L1" else L2Decay
        return kind(settings.regularizer.coeff)
    return L2Decay(settings.weight_decay) if settings.weight_decay else None


def optimizer_state(optimizer: Optimizer) -> dict[str, Any]:
    accumulators = dict(optimizer.state_dict())
    masters = accumulators.pop("master_weights", {})
    return {
        "accumulators": {name: tensor.numpy() for name, tensor in accumulators.items()},
        # Under AMP O2, accumulators are named after the float32 master copy, so its name matters.
        "masters": {key: {"name": t.name, "value": t.numpy()} for key, t in masters.items()},
    }


def load_optimizer_state(optimizer: Optimizer, state: dict[str, Any]) -> None:
    masters = {}
    for key, saved in state["masters"].items():
        masters[key] = paddle.to_tensor(saved["value"])
        masters[key].name = saved["name"]
    optimizer.set_state_dict({**state["accumulators"], "master_weights": masters})
