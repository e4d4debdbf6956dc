import numpy as np
import paddle
import pytest

from ppdata import ConfigError, Loader
from ppdata.loader.handover import _one_ahead
from tests.support import EVAL_OPS, assert_same_batches, list_loader


@pytest.mark.parametrize("device", ["cpu", None, paddle.CPUPlace(), paddle.set_device("cpu")])
def test_tensors_hold_what_the_arrays_hold(photos, device):
    batches = list(list_loader(photos, device=device, num_workers=2))
    images, labels = batches[0]
    assert (images.dtype, labels.dtype) == (paddle.float32, paddle.int64)
    assert images.stop_gradient
    assert_same_batches(batches, list(list_loader(photos)))


def test_wide_unsigned_numbers_keep_their_values():
    [batch] = Loader([np.array([1, 60000], np.uint16)], [[0]], device="cpu")
    assert batch.tolist() == [[1, 60000]]


def test_an_absent_device_is_an_error_at_build(photos):
    with pytest.raises(ConfigError, match="no device 'tpu:0'"):
        list_loader(photos, device="tpu:0")


def test_users_ops_that_draw_from_paddle_repeat(photos):
    ops = [*EVAL_OPS, lambda image: image + paddle.rand([1]).numpy()]
    paddle.seed(4)
    expected = paddle.rand([2]).tolist()
    paddle.seed(4)
    assert_same_batches(
        list(list_loader(photos, ops, num_workers=2)), list(list_loader(photos, ops))
    )
    assert paddle.rand([2]).tolist() == expected


def test_a_static_graph_is_fed_low_level_tensors(photos):
    paddle.enable_static()
    try:
        with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
            total = paddle.static.data("images", [None, 3, 16, 16]).sum()
            images, _ = next(list_loader(photos, device="cpu")())
            [result] = paddle.static.Executor().run(feed={"images": images}, fetch_list=[total])
    finally:
        paddle.disable_static()
    assert images.shape() == [4, 3, 16, 16]
    assert result == pytest.approx(next(iter(list_loader(photos)))[0].sum(), rel=1e-4)


def test_paddle_model_fits_and_evaluates(photos):
    paddle.seed(0)
    network = paddle.nn.Sequential(paddle.nn.Flatten(), paddle.nn.Linear(3 * 16 * 16, 4))
    model = paddle.Model(network)
    optimizer = paddle.optimizer.Adam(0.003, parameters=network.parameters())
    model.prepare(optimizer, paddle.nn.CrossEntropyLoss(), paddle.metric.Accuracy())
    train = list_loader(photos, EVAL_OPS, device="cpu", num_workers=2)
    evaluation = list_loader(photos, EVAL_OPS, mode="Eval", device="cpu")
    model.fit(train, evaluation, epochs=8, verbose=0)
    right = sum(int((network(images).argmax(1) == labels).sum()) for images, labels in evaluation)
    assert model.evaluate(evaluation, verbose=0)["acc"] == pytest.approx(right / 22)
    assert right >= 18
    assert isinstance(evaluation, paddle.io.DataLoader)
    assert isinstance(evaluation, Loader)


def test_copying_ahead_keeps_the_order_of_batches_and_errors():
    taken = []

    def results():
        for number in (1, 2):
            taken.append(number)
            yield number
        raise OSError

    ahead = _one_ahead(results())
    assert (next(ahead), taken) == (1, [1, 2])
    assert next(ahead) == 2
    with pytest.raises(OSError):  # noqa: PT011
        next(ahead)
