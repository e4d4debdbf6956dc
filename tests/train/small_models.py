"""A user's module, as given to `--import`."""

import os
from pathlib import Path

from paddle import nn

from ppdata.train import register_model


@register_model
class Tiny(nn.Sequential):
    """It has batch norm and dropout, the two layers that make resuming hard."""

    def __init__(self, class_num, width=6, dropout=0.2, batch_norm=True):
        super().__init__(
            nn.Conv2D(3, width, 3),
            nn.BatchNorm2D(width) if batch_norm else nn.Identity(),
            nn.ReLU(),
            nn.AdaptiveAvgPool2D(1),
            nn.Flatten(),
            nn.Dropout(dropout),
            nn.Linear(width, class_num),
        )


@register_model
class Recording(Tiny):
    """Appends a signature of each training image to a file of this rank's in `folder`."""

    def __init__(self, class_num, folder):
        super().__init__(class_num)
        self.record = Path(folder, f"seen_{os.environ.get('PADDLE_TRAINER_ID', 0)}.txt")

    def forward(self, images):
        if self.training:
            with self.record.open("a") as file:
                file.writelines(f"{hash(tuple(row.ravel().tolist()))}\n" for row in images.numpy())
        return super().forward(images)
