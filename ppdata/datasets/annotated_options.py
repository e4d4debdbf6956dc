"""The parameters that all detection, segmentation or keypoint data sets share."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, PositiveInt

from ppdata.errors import ConfigError
from ppdata.ops.chain import Chain
from ppdata.ops.tasks.keypoints import FlipIndex
from ppdata.ops.tasks.shared import Dims
from ppdata.params import Checked, NonNegative

OutputField = Literal["image", "target", "crowd_target", "id", "img_path", "initial_img_shape"]


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names or len(set(names)) < len(names):
        raise ValueError("expected one or more names, each once")
    return names


# YAML reads a class called 0 as a number.
_Name = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
_Names = Annotated[tuple[_Name, ...], AfterValidator(_distinct)]


@dataclass(frozen=True)
class Options(Checked):
    transform_ops: Any = None
    transforms: Any = None
    """Another name for `transform_ops`."""
    max_num_samples: PositiveInt | None = None
    """Keep the first images that the filters leave."""

    def chain(self) -> Chain:
        if self.transforms and self.transform_ops:
            raise ConfigError("give 'transform_ops' or 'transforms', not both")
        if self.transforms:
            return Chain(self.transforms, "transforms")
        return Chain(self.transform_ops)


@dataclass(frozen=True)
class DetectionOptions(Options):
    """`cache`, `cache_dir`, `verbose` and `show_all_warnings` have no effect."""

    input_dim: Dims | None = None
    """Fit each image within this (height, width) as it is loaded."""
    all_classes_list: _Names | None = None
    """Other names for the classes, by position."""
    class_inclusion_list: _Names | None = None
    """Keep only these classes, numbered by their position here."""
    ignore_empty_annotations: bool = False
    """Leave out the images that have no box."""
    with_crowd: bool = False
    """Give the crowd and difficult boxes as a third field. Otherwise they are left out."""
    keep_difficult: bool = False
    """Treat difficult objects like all others."""
    tight_box_rotation: bool = False
    """Carry the polygons, so that a box stays tight when its object is turned or cut."""
    output_fields: tuple[OutputField, ...] | None = None
    cache: Any = None
    cache_dir: Any = None
    verbose: Any = None
    show_all_warnings: Any = None

    def check(self) -> None:
        if self.output_fields is not None and self.output_fields[:2] != ("image", "target"):
            raise ConfigError("expected 'image' and 'target' first", "output_fields")

    @property
    def fields(self) -> tuple[str, ...]:
        return self.output_fields or ("image", "target", "crowd_target")[: 2 + self.with_crowd]


@dataclass(frozen=True)
class KeypointsOptions(Options):
    include_empty_samples: bool = True
    """Keep the images that have no annotation at all."""
    min_instance_area: NonNegative = 0
    """After the ops, leave out people whose area in pixels is not above this. 0 keeps all."""
    with_crowd: bool = False
    """Also list the crowds and people that have no joint: evaluation ignores what matches them."""
    target_generator: Any = None
    """`{DEKRTargetsGenerator: {...}}`, or a function of the CHW image, the joints and the mask."""
    flip_index: FlipIndex | None = None
    """Each joint's counterpart in a mirror. By default, the sides in the names tell."""


@dataclass(frozen=True)
class SegmentationOptions(Options):
    """`cache_images` and `cache_labels` have no effect."""

    cache_images: Any = None
    cache_labels: Any = None
