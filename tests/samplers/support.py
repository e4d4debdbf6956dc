"""Data sets without images, and samplers as each rank would build them."""

import os
from unittest import mock

import numpy as np

from ppdata.registry import SAMPLERS


class Labelled:
    """An item is the index that was asked for, with its size if it came with one."""

    def __init__(self, labels, cameras=None):
        self.labels, self.cameras = labels, cameras
        self.images = [f"{number}.jpg" for number in range(len(labels))]

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return [np.array([index])]


class Mixed(Labelled):
    def __init__(self, first, second):
        super().__init__(range(len(first) + len(second)))
        self._parts = [[len(first), 0, first], [len(self), len(first), second]]

    def get_dataset_list(self):
        return self._parts


def on_ranks(world_size, dataset, section, seed=0):
    samplers = []
    for rank in range(world_size):
        with mock.patch.dict(
            os.environ, PADDLE_TRAINERS_NUM=str(world_size), PADDLE_TRAINER_ID=str(rank)
        ):
            samplers.append(SAMPLERS.build(section, dataset))
        samplers[-1].seed = seed
    return samplers
