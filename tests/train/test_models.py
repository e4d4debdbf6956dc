import numpy as np
import paddle
import pytest

from ppdata.errors import ConfigError, StateError
from ppdata.train import models
from ppdata.train.weights import load_pretrained, weights_of


def test_the_names_cover_exactly_the_constructors_of_paddle_vision():
    constructors = {name for name in paddle.vision.models.__all__ if name.islower()}
    assert {model.constructor for model in models._VISION_MODELS.values()} == constructors


def test_a_width_in_the_name_reaches_the_model():
    built = weights_of(models.find_model("MobileNetV3_small_x0_35")(class_num=7))
    expected = paddle.vision.models.mobilenet_v3_small(scale=0.35, num_classes=7).state_dict()
    assert {n: list(a.shape) for n, a in built.items()} == {n: t.shape for n, t in expected.items()}


def test_published_weights_are_loaded_under_a_fresh_head(tmp_path, monkeypatch):
    published = paddle.vision.models.squeezenet1_1().state_dict()
    paddle.save(published, str(tmp_path / "download"))
    download = "paddle.vision.models.squeezenet.get_weights_path_from_url"
    monkeypatch.setattr(download, lambda *_: str(tmp_path / "download"))

    loaded = weights_of(models.find_model("SqueezeNet1_1")(class_num=3, pretrained=True))
    fresh = [name for name in loaded if not np.array_equal(loaded[name], published[name].numpy())]
    assert fresh == ["_conv9.weight", "_conv9.bias"]


def test_a_model_without_published_weights_says_what_to_do():
    with pytest.raises(ConfigError, match=r"Arch\.pretrained: .*set this key to False"):
        models.find_model("MobileNetV1_x0_25")(class_num=3, pretrained=True)


@pytest.mark.parametrize(("saved_classes", "fresh"), [(3, []), (10, ["6.weight", "6.bias"])])
def test_only_a_head_of_another_size_is_reinitialised(small_models, saved_classes, fresh):
    saved = {name: a + 1 for name, a in weights_of(small_models.Tiny(saved_classes)).items()}
    model = small_models.Tiny(3)
    initial = weights_of(model)
    load_pretrained(model, saved, 3, "file")
    np.testing.assert_equal(weights_of(model), saved | {name: initial[name] for name in fresh})


def test_a_backbone_of_another_width_is_an_error_even_if_that_is_the_class_count(small_models):
    saved = weights_of(small_models.Tiny(3, width=5))
    with pytest.raises(StateError, match="of another shape"):
        load_pretrained(small_models.Tiny(3, width=3), saved, 3, "file")


def test_weights_under_other_names_are_an_error(small_models):
    model = small_models.Tiny(3)
    saved = {f"stem.{name}": array for name, array in weights_of(model).items()}
    with pytest.raises(StateError, match=r"8 missing .* 8 unexpected .* PaddleClas"):
        load_pretrained(model, saved, 3, "file")
