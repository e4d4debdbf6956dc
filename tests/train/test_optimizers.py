import numpy as np
import paddle
import pytest

from ppdata.train.optimizers import build_optimizer, load_optimizer_state, optimizer_state
from ppdata.train.settings import OptimizerSettings

RATE, GRADIENT = 0.1, 0.5
L2 = {"regularizer": {"name": "L2", "coeff": 0.2}}


def make(**section):
    """A layer whose weight and bias are both 2, and its optimiser."""
    two = paddle.nn.initializer.Constant(2)
    layer = paddle.nn.Linear(1, 1, weight_attr=two, bias_attr=two)
    optimizer = build_optimizer(OptimizerSettings(lr={"learning_rate": RATE}, **section), layer)
    optimizer.set_lr(RATE)
    return layer, optimizer


def step(layer, optimizer):
    (GRADIENT * layer(paddle.ones([1, 1]))).sum().backward()
    optimizer.step()
    optimizer.clear_grad()


@pytest.mark.parametrize(
    ("section", "weight_change", "bias_change"),
    [
        ({"name": "SGD"}, 0.5, 0.5),
        ({"name": "SGD", "clip_norm": 0.1}, 0.1, 0.1),
        ({"name": "SGD", "regularizer": {"name": "L1", "coeff": 0.2}}, 0.7, 0.7),
        ({"name": "SGD", "weight_decay": 0.2, "no_weight_decay_name": "norm weight"}, 0.5, 0.9),
        ({"name": "Momentum", **L2}, 0.9, 0.9),
        ({"name": "Momentum", **L2, "one_dim_param_no_weight_decay": True}, 0.9, 0.5),
        ({"name": "Momentum", "momentum": 0.5, "use_nesterov": True}, 0.75, 0.75),
        ({"name": "Adam", **L2, "epsilon": 0.1}, 0.9, 0.9),  # g / (|g| + epsilon)
        ({"name": "AdamW"}, 1, 1),
        ({"name": "AdamW", "weight_decay": 0.2, "one_dim_param_no_weight_decay": True}, 1.4, 1),
    ],
)
def test_the_first_update_is_as_worked_out_by_hand(section, weight_change, bias_change):
    layer, optimizer = make(**section)
    step(layer, optimizer)
    changes = [(2 - tensor.item()) / RATE for tensor in (layer.weight, layer.bias)]
    assert changes == pytest.approx([weight_change, bias_change], abs=1e-4)


def test_the_master_weights_of_amp_o2_come_back_under_their_names():
    layer, optimizer = make(name="Momentum")
    master = optimizer._create_master_weight(layer.weight)
    _, restored = make(name="Momentum")
    load_optimizer_state(restored, optimizer_state(optimizer))
    copy = restored._create_master_weight(layer.weight)
    assert copy is not master
    assert copy.name == master.name
    np.testing.assert_equal(copy.numpy(), master.numpy())
