from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ppdata import register_dataset, register_op
from ppdata.inspection.drawing import colour_of
from ppdata.inspection.preview import Preview
from ppdata.inspection.sections import find_sections
from ppdata.targets import BOX_FORMATS
from tests.support import list_config, list_loader, photo, write_photos
from tests.targets.support import painted_box, scene_mask, write_scenes

CROP = {"CropImage": {"size": 32}}
LETTERBOX = {"DetectionPaddedRescale": {"input_dim": [96, 128], "pad_value": 0}}


def preview_of(config, seed=0):
    return Preview(find_sections({"DataLoader": config, "Global": {"seed": seed}})[0])


def scenes_config(name, root, ops, batch_ops=None):
    dataset = {"name": name, "root": str(root), "transform_ops": ops}
    return {
        "Eval": {
            "dataset": dataset | {"batch_transform_ops": batch_ops},
            "sampler": {"batch_size": 3},
        }
    }


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"))


@register_op
class Copied:
    def __call__(self, image):
        return image.copy()


@pytest.mark.parametrize(
    "ops",
    [
        [{"DecodeImage": None}, CROP],
        [{"DecodeImage": {"to_rgb": False}}, CROP, {"NormalizeImage": None}],
        [{"DecodeImage": None}, CROP, {"NormalizeImage": {"output_fp16": True, "channel_num": 4}}],
        [
            {"DecodeImage": None},
            CROP,
            "ToTensor",
            {"Normalize": {"mean": [0.1, 0.5, 0.9], "std": 2}},
        ],
        [
            {"DecodeImage": {"to_rgb": False}},
            CROP,
            {"Normalize": {"mean": [1, 50, 99], "std": [2, 3, 4], "to_rgb": True}},
            {"DetectionRGB2BGR": {"prob": 0.5}},
        ],
        [
            {"DecodeImage": {"to_rgb": False}},
            "Copied",
            CROP,
            "NormalizeImage",
            "ToCHWImage",
            "Copied",
        ],
    ],
)
def test_tiles_have_the_files_own_colours(photos, ops):
    config = list_config(photos, ops, mode="Eval")
    for number, tile in enumerate(preview_of(config).batches(6)[0]):
        pixels = np.asarray(Image.open(photos / f"{number}.jpg"))
        y, x = ((side - 32) // 2 for side in pixels.shape[:2])
        np.testing.assert_array_equal(tile.rgb, pixels[y : y + 32, x : x + 32])
        assert (tile.note, tile.weights) == (f"{number}.jpg", {number % 4: 1})
    stages = preview_of(config).ops(5)[0]
    assert [stage.caption for stage in stages] == [
        op if isinstance(op, str) else min(op) for op in ops
    ]
    np.testing.assert_array_equal(stages[0].rgb, pixels)
    np.testing.assert_array_equal(stages[-1].rgb, tile.rgb)


def test_mixing_weights_are_those_of_the_real_batch_without_the_smoothing(photos):
    mix = [{"MixupCutmixHybrid": {"num_classes": 4, "mixup_alpha": 9}}]
    labels = next(iter(list_loader(photos, batch_ops=mix, seed=5)))[1]
    tiles = preview_of(list_config(photos, batch_ops=mix), seed=5).batches(4)[0]
    for tile, row in zip(tiles, labels, strict=True):
        assert tile.weights == {c: pytest.approx(w) for c, w in enumerate(row) if w > 0.03}
    assert any(len(tile.weights) == 2 for tile in tiles)


@pytest.mark.parametrize("box_format", BOX_FORMATS)
@pytest.mark.parametrize("batch_ops", [None, ["CrowdDetectionCollateFN"]])
def test_boxes_lie_on_their_objects_in_any_format(scenes, box_format, batch_ops):
    ops = [LETTERBOX, {"DetectionTargetsFormatTransform": {"output_format": box_format}}]
    for tile in preview_of(scenes_config("SceneBoxes", scenes, ops, batch_ops)).batches(3)[0]:
        assert len(tile.boxes) == 3
        for *box, label in tile.boxes:  # The classes are blue, green and red.
            np.testing.assert_allclose(
                box, painted_box(tile.rgb[..., 2 - int(label)] > 127), atol=1
            )


def test_masks_and_keypoints_are_drawn(run, scenes):
    config = scenes_config("SceneMasks", scenes, [{"CropImage": {"size": 64}}])
    tile = preview_of(config).batches(1)[0][0]
    np.testing.assert_array_equal(tile.mask == 3, tile.rgb[..., 0] == 255)
    assert run("preview", config).code == 0
    colours = {colour for _, colour in Image.open("preview.png").getcolors(1 << 20)}
    assert {colour_of(label) for label in np.unique(tile.mask).tolist()} <= colours
    config = scenes_config("ScenePeople", scenes, [LETTERBOX])
    tile = preview_of(config).batches(1)[0][0]
    for channel, person in enumerate(tile.joints.round().astype(int)):
        assert (tile.rgb[person[:, 1], person[:, 0], 2 - channel] == 255).all()
    assert run("preview", config).code == run("preview", config, "--ops").code == 0


def test_a_sample_keeps_its_targets_without_any_op(scenes):
    stages = preview_of(scenes_config("SceneMasks", scenes, [])).ops(0)[0]
    assert [stage.caption for stage in stages] == ["as loaded", "as delivered"]
    np.testing.assert_array_equal(stages[1].rgb, stages[0].rgb)
    np.testing.assert_array_equal(stages[1].mask, scene_mask(0))


def test_a_users_data_set_is_shown_over_its_range():
    @register_dataset
    class Centred:
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return {"image": photo() / 127.5 - 1, "label": index}

    tiles, about = preview_of(
        {"Eval": {"dataset": {"name": "Centred"}, "sampler": {"batch_size": 2}}}
    ).batches(9)
    assert "stretched" in about
    assert [tile.weights for tile in tiles] == [{0: 1}, {1: 1}]
    assert np.corrcoef(tiles[0].rgb.ravel(), photo().ravel())[0, 1] > 0.999


def test_a_replaced_file_is_not_named_as_shown(tmp_path):
    root = write_photos(tmp_path, 4)
    (root / "1.jpg").write_text("no image")
    tiles = preview_of(list_config(root, sampler={"shuffle": False})).batches(4)[0]
    assert [tile.note for tile in tiles] == ["0.jpg", "in place of a bad file", "2.jpg", "3.jpg"]


def test_only_an_earlier_sheet_is_replaced_without_force(run, photos):
    config = list_config(photos)
    assert run("preview", config).code == run("preview", config, "-n", 2).code == 0
    Image.fromarray(photo()).save("mine.png")
    before = Path("mine.png").read_bytes()
    assert "--force" in run("preview", config, "--out", "mine.png").err
    assert Path("mine.png").read_bytes() == before
