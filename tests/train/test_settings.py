import pytest

from ppdata import load_config
from ppdata.errors import ConfigError
from ppdata.train.settings import read_settings

pytestmark = pytest.mark.usefixtures("small_models")


def problems(config_file, *overrides):
    with pytest.raises(ConfigError) as raised:
        read_settings(load_config(config_file, overrides))
    return dict(line.strip().split(": ", 1) for line in str(raised.value).splitlines()[1:])


def test_all_unsupported_settings_are_listed_at_once(config_file):
    found = problems(
        config_file,
        "Global.use_visualdl=True",
        "Global.eval_mode=retrieval",
        "Global.epoch=3",
        "Arch.name=ResNet19",
        "Loss.Train=[CELoss: {epsilon: 2}, TripletLoss: {margin: 1}]",
        "Optimizer.name=RMSProp",
        "Optimizer.lr.warmup_epoch=-1",
        "Metric.Eval=[Recallk: ]",
        "AMP.level=O3",
        "DataLoader.UnLabelTrain.x=1",
        "Slim.quant=pact",
    )
    assert set(found) == {
        "Global.use_visualdl",
        "Global.eval_mode",
        "Global.epoch",
        "Arch",
        "Loss.Train.CELoss.epsilon",
        "Loss.Train.TripletLoss",
        "Optimizer.name",
        "Optimizer.lr.warmup_epoch",
        "Metric.Eval.Recallk",
        "AMP.level",
        "DataLoader.UnLabelTrain",
        "Slim",
    }
    assert "did you mean 'epochs'" in found["Global.epoch"]
    assert "did you mean 'ResNet18'" in found["Arch"]


@pytest.mark.parametrize(
    ("overrides", "path", "words"),
    [
        (["Arch.depth=3", "Arch.use_sync_bn=True"], "Arch", "not take 'depth', 'use_sync_bn'"),
        (["Arch.pretrained=True"], "Arch", "Tiny does not take 'pretrained'"),
        (["Arch.name=Recording"], "Arch", "missing a required argument: 'folder'"),
        (["Optimizer.beta1=0.5"], "Optimizer.beta1", "Momentum does not take"),
        (["Optimizer.lr.name=Step"], "Optimizer.lr", "unknown schedule 'Step'"),
        (["Optimizer.lr=0.1"], "Optimizer.lr", "{learning_rate: 0.1}"),
        (["Optimizer=[1]"], "Optimizer", "expected a mapping"),
        (["Loss.Train=[CELoss: , CELoss: ]"], "Loss.Train", "only once"),
        (["DataLoader.Eval=None"], "DataLoader", "eval_during_train=False"),
        (
            ["Optimizer.lr={name: Piecewise, decay_epochs: [1], values: [1]}"],
            "Optimizer.lr",
            "one entry more",
        ),
        (
            ["Optimizer.weight_decay=0.1", "Optimizer.regularizer={name: L2, coeff: 0.1}"],
            "Optimizer.regularizer",
            "either",
        ),
    ],
)
def test_a_wrong_setting_is_named_with_its_reason(config_file, overrides, path, words):
    assert words in problems(config_file, *overrides)[path]


def test_export_keys_and_features_that_are_off_change_nothing(config_file):
    accepted = [
        "Global.image_shape=[3, 8, 8]",
        "Global.save_inference_dir=inference",
        "Global.to_static=False",
        "Global.checkpoints=None",
        "Arch.infer_add_softmax=False",
        "Arch.use_sync_bn=False",
        "Infer.batch_size=10",
    ]
    plain = read_settings(load_config(config_file))
    assert read_settings(load_config(config_file, accepted)).model_dump() == plain.model_dump()
