"""An exponential moving average of a model's weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import paddle

from ppdata.train.weights import Weights, set_weights, weights_of


class MovingAverage:
    """Averages every floating-point tensor of `model`, batch-norm statistics included.

    The averages are float32 whatever the model is: float16 would round a step of 1e-4 away.
    """

    def __init__(self, model: paddle.nn.Layer, decay: float) -> None:
        self._model = model
        self._share_of_new = paddle.to_tensor(1 - decay, dtype="float32")
        self.tensors = {
            name: tensor.detach().astype("float32").clone()
            for name, tensor in model.state_dict().items()
            if tensor.is_floating_point()
        }

    @paddle.no_grad()
    def update(self) -> None:
        current = self._model.state_dict()
        for name, average in self.tensors.items():
            average.lerp_(current[name].astype("float32"), self._share_of_new)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Let the model hold the averaged weights for a while."""
        trained = weights_of(self._model)
        set_weights(self._model, self.state_dict())
        try:
            yield
        finally:
            set_weights(self._model, trained)

    def state_dict(self) -> Weights:
        return {name: average.numpy() for name, average in self.tensors.items()}

    def load_state_dict(self, state: Weights) -> None:
        for name, average in self.tensors.items():
            average.set_value(state[name])
