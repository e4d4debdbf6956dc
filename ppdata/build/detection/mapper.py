"""`DatasetMapper`, from arguments or from a config."""

from collections.abc import Sequence
from typing import Any

from ppdata.build.detection.settings import Settings, is_config, loaded
from ppdata.datasets.annotated_keypoints import counterparts
from ppdata.datasets.records.mapper import RecordMapper
from ppdata.datasets.records.selection import shared_metadata
from ppdata.errors import DataError, config_path
from ppdata.ops.base import Op
from ppdata.ops.detectron import RandomCrop, RandomFlip, ResizeShortestEdge


class DatasetMapper(RecordMapper):
    """Turns a record into a model's input: `DatasetMapper(cfg, is_train)`, or from arguments.

    It adds `image`, uint8 (C, H, W), and where the record has them `instances`, `sem_seg` and
    `proposals`. Keywords win over the config.

    Args:
        is_train: Whether to make `instances`.
        augmentations: Ops, as objects or as a config's list.
        image_format: BGR, RGB, L, HSV, YCbCr, or YUV-BT.601, which gives floats.
        use_instance_mask: Give `gt_masks`.
        use_keypoint: Give `gt_keypoints`.
        instance_mask_format: `polygon` or `bitmask`. RLE needs the latter.
        keypoint_hflip_indices: For each joint, its counterpart in a mirror.
        precomputed_proposal_topk: How many proposals to keep.
        recompute_boxes: Take the boxes from the masks, which a crop leaves tighter.
    """

    def __init__(self, *positional: Any, **keywords: Any) -> None:
        if "cfg" in keywords:
            positional = (keywords.pop("cfg"), *positional)
        if positional and is_config(positional[0]):
            cfg, is_train, *_ = *positional, keywords.pop("is_train", True)
            positional, keywords = (), self.from_config(cfg, is_train) | keywords
        super().__init__(*positional, **keywords)

    @classmethod
    def from_config(cls, cfg: Any, is_train: bool = True) -> dict[str, Any]:
        """The arguments that a config stands for."""
        given = Settings.of(loaded(cfg))
        topk = given.train_topk if is_train else given.test_topk
        mirrors_joints = is_train and given.keypoints
        return {
            "is_train": is_train,
            "augmentations": _augmentations(given, is_train),
            "image_format": given.image_format,
            "use_instance_mask": given.masks,
            "use_keypoint": given.keypoints,
            "instance_mask_format": given.mask_format,
            "keypoint_hflip_indices": _flip_indices(given.train) if mirrors_joints else None,
            "precomputed_proposal_topk": topk if given.proposals else None,
            "recompute_boxes": is_train and given.crops and given.masks,
        }


def _augmentations(given: Settings, is_train: bool) -> list[Op]:
    if not is_train:
        return [ResizeShortestEdge(given.test_lengths, given.test_max_size or None, "choice")]
    with config_path("INPUT.CROP"):
        ops: list[Op] = [RandomCrop(given.crop_type, given.crop_size)] if given.crops else []
    with config_path("INPUT.MIN_SIZE_TRAIN"):
        ops += [ResizeShortestEdge(given.train_lengths, given.train_max_size, given.train_sampling)]
    if given.flip != "none":
        ops += [RandomFlip(0.5, given.flip == "horizontal", given.flip == "vertical")]
    return ops


def _flip_indices(names: Sequence[str]) -> Sequence[int] | None:
    """From `keypoint_flip_map`, or else from `left` and `right` in the names."""
    if (joints := shared_metadata(names, "keypoint_names")) is None:
        return None
    if (pairs := shared_metadata(names, "keypoint_flip_map")) is None:
        return counterparts(joints)
    others = dict(pairs) | {second: first for first, second in pairs}
    if unknown := others.keys() - set(joints):
        raise DataError(f"keypoint_flip_map has {min(unknown)!r}, which keypoint_names lacks")
    return [joints.index(others.get(joint, joint)) for joint in joints]
