"""Runs of PaddleClas' engine, in a process of their own because the patch cannot be undone.

Arguments: the scenario, and the checkout. Configs and results are files in the working folder.
"""

import json
import os
import sys
from pathlib import Path
from unittest import mock

import ppdata
from ppdata.registry import BATCH_OPS, DATASETS, OPS, SAMPLERS

RESUME = "Global.checkpoints=mixup/epoch_2", "Global.epochs=4", "Global.output_dir=resumed"


def engine_for(name, mode, *overrides):
    from ppcls.engine.engine import Engine
    from ppcls.utils.config import get_config

    config = get_config(f"{name}.yaml", overrides=list(overrides))
    config.profiler_options = None
    return Engine(config, mode=mode)


def evaluate(*overrides):
    """Top-1 of the trained classifier, and the logits and labels that it was computed from."""
    engine = engine_for("mixup", "eval", "Global.pretrained_model=mixup/latest", *overrides)
    logits, labels, metric = [], [], engine.eval_metric_func

    def record(layer, inputs):
        logits.extend(inputs[0].numpy().tolist())
        labels.extend(inputs[1].numpy().ravel().tolist())

    metric.register_forward_pre_hook(record)
    top1 = float(engine.eval())
    is_ours = type(engine.eval_dataloader) is ppdata.Loader
    return {"top1": top1, "logits": logits, "labels": labels, "is_ours": is_ours}


def verify_faces():
    engine = engine_for("adaface", "eval")
    rows = []
    engine.model.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    return {"accuracy": float(engine.eval()), "rows": sum(rows) // 2}  # Each is also flipped.


def labelled_splits():
    """The first pixels of the CIFAR images that keep their labels, for two values of the seed."""
    engines = (engine_for("fixmatch", "train", f"Global.seed={seed}") for seed in (0, 5))
    return [[row[:4].tolist() for row, _ in e.train_dataloader.dataset.data] for e in engines]


def adopted():
    return sorted(
        {
            name
            for registry in (OPS, BATCH_OPS, DATASETS, SAMPLERS)
            for name in registry.names()
            if not registry.get(name).__module__.startswith("ppdata")
        }
    )


def train(name, *overrides):
    from paddle.utils import unique_name

    with unique_name.guard():  # An optimizer's checkpoint has the names of a process' first model.
        engine = engine_for(name, "train", *overrides)
        engine.train()
    loaders = {k: v for k, v in vars(engine).items() if type(v) is ppdata.Loader}
    return {key: {"seed": v.seed, **vars(v.stats)} for key, v in loaders.items()}


def add_fork():
    """What a user would add to the checkout's `__init__.py` files."""
    import paddle
    from ppcls import data
    from ppcls.data.dataloader.common_dataset import CommonDataset

    class ImageFolderDataset(CommonDataset):  # ppdata has this name too.
        def _load_anno(self):
            self.images = [os.path.join(self._img_root, f"{number}.jpg") for number in range(8)]
            self.labels = [number % 4 for number in range(8)]

    class Backwards(paddle.io.BatchSampler):
        def __init__(self, dataset):
            super().__init__(dataset, batch_size=4)

        def __iter__(self):
            return (batch[::-1] for batch in super().__iter__())

    class Blank:
        def __call__(self, image):
            return image * 0

    class Shift:
        def __init__(self, class_num):
            self.class_num = class_num

        def __call__(self, batch):
            return [(image, label + self.class_num) for image, label in batch]

    data.ImageFolderDataset, data.Backwards = ImageFolderDataset, Backwards
    data.preprocess.Blank, data.preprocess.Shift = Blank, Shift
    # Stock names with another meaning.
    data.preprocess.RandomRotation = paddle.vision.transforms.RandomRotation
    data.preprocess.RandomCropImage = data.preprocess.RandCropImageV2


def load_fork():
    loader = engine_for("fork", "train").train_dataloader
    for _ in range(2):
        batches = list(loader)
    labels = [label for _, labels in batches for label in labels.tolist()]
    return {"labels": labels, "brightest": int(batches[0][0].numpy().max()), **vars(loader.stats)}


def patched_late(checkout):
    sys.path.append(checkout)
    results = {"unpatched": evaluate(), "their_splits": labelled_splits()}
    ppdata.patch_paddleclas()
    ppdata.patch_paddleclas()
    results["patched"], results["faces"] = evaluate(), verify_faces()
    with mock.patch("platform.system", return_value="Windows"):
        results["windows"] = evaluate()
    results["retrieval"] = train("retrieval", "Global.seed=7")
    results["multilabel"], results["fixmatch"] = train("multilabel"), train("fixmatch")
    results["resumed"] = train("mixup", *RESUME)
    results["our_splits"], results["adopted_from_stock"] = labelled_splits(), adopted()
    add_fork()
    results["fork"], results["adopted"] = load_fork(), adopted()
    results["builders"] = sorted(
        {
            vars(module)["build_dataloader"].__module__
            for name, module in sys.modules.items()
            if name.startswith("ppcls") and "build_dataloader" in vars(module)
        }
    )
    return results


def patched_early(checkout):
    ppdata.patch_paddleclas()
    sys.path.append(checkout)
    return {
        "plain": evaluate(),
        "dali": evaluate("Global.use_dali=True"),
        "shuffled": evaluate("DataLoader.Eval.sampler.shuffle=True"),
        "faces": verify_faces(),
    }


if __name__ == "__main__":
    scenario, checkout = sys.argv[1:]
    results = {"late": patched_late, "early": patched_early}[scenario](checkout)
    rank = os.environ.get("PADDLE_TRAINER_ID", "0")
    Path(f"{scenario}_{rank}.json").write_text(json.dumps(results))
