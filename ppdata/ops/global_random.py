"""The generators that users' code draws from: Python's, NumPy's, Paddle's and PyTorch's."""

import ctypes
import random
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

_TWISTER_BYTES = 625 * 4
"""MT19937's state: 624 words and the position among them."""


def _tensor_generators() -> list[Any]:
    """Only the CPU's: `paddle.seed` would touch CUDA, which a forked worker must not."""
    generators = []
    if paddle := sys.modules.get("paddle"):
        generators.append(paddle.framework.core.default_cpu_generator())
    if torch := sys.modules.get("torch"):  # A ported data set may still use torchvision.
        generators.append(torch.default_generator)
    return generators


def seed_globals(python_seed: int, numpy_seed: Sequence[int], tensor_seed: int) -> None:
    """Each number has 64 bits."""
    random.seed(python_seed)
    np.random.seed([half for word in numpy_seed for half in divmod(word, 2**32)])
    for generator in _tensor_generators():
        generator.manual_seed(tensor_seed >> 1)


class _NumpyState:
    """`get_state` and `set_state` go word by word, which takes longer than a small batch."""

    def __init__(self) -> None:
        self._bits = bits = get_bit_generator()
        if type(bits) is not np.random.MT19937:
            self._state = np.random.get_state(legacy=False)
            return
        self._address = bits.ctypes.state_address
        self._words = ctypes.string_at(self._address, _TWISTER_BYTES)
        # Normals are made in pairs. If one is waiting, drawing it leaves the words as they are.
        normal = np.random.standard_normal()
        was_waiting = ctypes.string_at(self._address, _TWISTER_BYTES) == self._words
        self._normal = normal if was_waiting else None

    def restore(self) -> None:
        set_bit_generator(self._bits)  # This also forgets a waiting normal.
        if type(self._bits) is not np.random.MT19937:
            np.random.set_state(self._state)
        elif self._normal is None:
            ctypes.memmove(self._address, self._words, _TWISTER_BYTES)
        else:
            *key, position = memoryview(self._words).cast("I").tolist()
            np.random.set_state(("MT19937", key, position, 1, self._normal))  # type: ignore[arg-type]


class keeping_global_random_state:
    """Undo whatever happens inside to the global generators."""

    def __enter__(self) -> None:
        self._python, self._numpy = random.getstate(), _NumpyState()
        self._others = [(generator, generator.get_state()) for generator in _tensor_generators()]

    def __exit__(self, *_: object) -> None:
        random.setstate(self._python)
        self._numpy.restore()
        for generator, state in self._others:
            generator.set_state(state)
