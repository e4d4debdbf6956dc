"""The same batches, with the pixel work done by NVIDIA DALI. Importing this needs no DALI."""

from ppdata.dali.choice import choose_executor

__all__ = ["choose_executor"]
