"""The policy augmentations: ways to draw from tables over one set of primitives."""

from ppdata.ops.policies import augmix, autoaugment, randaugment, timm

__all__ = ["augmix", "autoaugment", "randaugment", "timm"]
