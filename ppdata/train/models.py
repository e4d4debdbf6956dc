"""What `Arch.name` can name: users' models, and those of `paddle.vision` by PaddleClas' names."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ppdata.errors import ConfigError, unknown_name
from ppdata.registry import Registry

if TYPE_CHECKING:
    from paddle.nn import Layer

ModelFactory = Callable[..., "Layer"]

_USER_MODELS = Registry("model")

register_model = _USER_MODELS.register
"""Decorate a Layer class, or a function that returns a Layer, so that `Arch.name` can name it.

It is called with `class_num` and the other keys of `Arch`.
"""


@dataclass(frozen=True)
class _VisionModel:
    """A constructor in `paddle.vision.models`, called the way that a user's model is."""

    constructor: str
    scale: float | None = None

    def __call__(self, class_num: int, pretrained: bool = False) -> "Layer":
        from paddle.vision import models

        from ppdata.train.weights import load_pretrained, weights_of

        build = getattr(models, self.constructor)
        options = {} if self.scale is None else {"scale": self.scale}
        model = build(num_classes=class_num, **options)
        if pretrained:
            try:
                published = build(pretrained=True, **options)
            except (AssertionError, OSError, RuntimeError) as error:
                raise ConfigError(
                    f"paddle.vision cannot supply these weights ({error}); "
                    "set this key to False or to a .pdparams file",
                    "Arch.pretrained",
                ) from error
            load_pretrained(model, weights_of(published), class_num, "paddle.vision's weights")
        return model


def _widths(name: str, constructor: str, *scales: float) -> dict[str, _VisionModel]:
    return {f"{name}_x{s}".replace(".", "_"): _VisionModel(constructor, s) for s in scales}


_VISION_MODELS = {
    **{
        name: _VisionModel(name.lower())
        for name in (
            "AlexNet",
            "GoogLeNet",
            "SqueezeNet1_0",
            "SqueezeNet1_1",
            "Wide_ResNet50_2",
            "Wide_ResNet101_2",
            *(f"DenseNet{depth}" for depth in (121, 161, 169, 201, 264)),
            *(f"ResNet{depth}" for depth in (18, 34, 50, 101, 152)),
            *(f"ResNeXt{depth}_{groups}x4d" for depth in (50, 101, 152) for groups in (32, 64)),
            *(f"VGG{depth}" for depth in (11, 13, 16, 19)),
        )
    },
    **{
        f"ShuffleNetV2_{variant}": _VisionModel(f"shufflenet_v2_{variant}")
        for variant in ("x0_25", "x0_33", "x0_5", "x1_0", "x1_5", "x2_0", "swish")
    },
    "InceptionV3": _VisionModel("inception_v3"),
    "MobileNetV1": _VisionModel("mobilenet_v1"),
    "MobileNetV2": _VisionModel("mobilenet_v2"),
    **_widths("MobileNetV1", "mobilenet_v1", 0.25, 0.5, 0.75),
    **_widths("MobileNetV2", "mobilenet_v2", 0.25, 0.5, 0.75, 1.5, 2.0),
    **_widths("MobileNetV3_small", "mobilenet_v3_small", 0.35, 0.5, 0.75, 1.0, 1.25),
    **_widths("MobileNetV3_large", "mobilenet_v3_large", 0.35, 0.5, 0.75, 1.0, 1.25),
}


def model_names() -> list[str]:
    return sorted({*_VISION_MODELS, *_USER_MODELS.names()})


def find_model(name: str) -> ModelFactory:
    """The factory called `name`. A user's model wins over a built-in one."""
    if name in _USER_MODELS:
        return _USER_MODELS.get(name)
    if name in _VISION_MODELS:
        return _VISION_MODELS[name]
    raise ConfigError(
        f"{unknown_name('model', name, model_names())} "
        "(add your own with @ppdata.register_model and --import, "
        "or train any PaddleClas model with --engine paddleclas)"
    )
