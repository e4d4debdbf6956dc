"""The op names of super-gradients, by task. Sizes are (height, width) unless an op differs."""

from ppdata.ops.tasks import classification, detection, keypoints, mosaic, segmentation

__all__ = ["classification", "detection", "keypoints", "mosaic", "segmentation"]
