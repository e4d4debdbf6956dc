import pickle
from collections import Counter
from itertools import islice

import numpy as np
import paddle
import pytest

import ppdata
from ppdata import BadSampleError, ConfigError, DatasetCatalog
from ppdata import build_detection_test_loader as evaluation_loader
from ppdata import build_detection_train_loader as train_loader

NUMPY = {"device": "numpy"}


def config(**loader):
    return {
        "DATASETS": {"TRAIN": ("toy",), "TEST": ("toy",)},
        "SOLVER": {"IMS_PER_BATCH": 4},
        "INPUT": {"MIN_SIZE_TRAIN": (24, 36), "MIN_SIZE_TEST": 24},
        "DATALOADER": {"NUM_WORKERS": 0} | loader,
        "SEED": 3,
    }


def ids(loader, steps=None):
    return [[item["image_id"] for item in batch] for batch in islice(loader, steps)]


def flat(loader, steps=None):
    return [id_ for batch in ids(loader, steps) for id_ in batch]


def only_id(record):
    return {"image_id": record["image_id"]}


@pytest.fixture
def on_ranks(monkeypatch):
    def run(world, function):
        monkeypatch.setenv("PADDLE_TRAINERS_NUM", str(world))
        return [monkeypatch.setenv("PADDLE_TRAINER_ID", str(r)) or function() for r in range(world)]

    return run


@pytest.mark.usefixtures("records")
def test_training_is_endless_grouped_and_the_same_for_any_worker_count():
    cfg = config() | {"MODEL": {"MASK_ON": True, "KEYPOINT_ON": True}}
    cfg["INPUT"]["CROP"] = {"ENABLED": True}
    loaders = [train_loader(cfg, num_workers=workers, **NUMPY) for workers in (0, 2)]
    alone, forked = (list(islice(loader, 9)) for loader in loaders)
    for batch, other in zip(alone, forked, strict=True):
        assert [len(batch), len({item["width"] for item in batch})] == [4, 1]
        for item, same in zip(batch, other, strict=True):
            np.testing.assert_equal(vars(item.pop("instances")), vars(same.pop("instances")))
            np.testing.assert_equal(item, same)
    assert {item["image_id"] for batch in alone for item in batch} == set(range(3, 12))
    with pytest.raises(TypeError, match="never ends"):
        len(loaders[0])


@pytest.mark.parametrize("workers", [0, 1])
def test_images_and_instances_arrive_as_tensors(records, workers):
    cfg = config(NUM_WORKERS=workers, FILTER_EMPTY_ANNOTATIONS=False) | {"MODEL": {"MASK_ON": True}}
    [[empty, full]] = train_loader(cfg, sampler=[0, 4], total_batch_size=2, device="cpu")
    assert (full["image"].dtype, full["instances"].gt_classes.dtype) == (paddle.uint8, paddle.int64)
    assert (empty["instances"].gt_boxes.shape, len(empty["instances"])) == ([0, 4], 0)
    assert isinstance(full["instances"].gt_masks[0][0], np.ndarray)


@pytest.mark.usefixtures("records")
def test_training_resumes_in_mid_stream():
    loader, resumed = (train_loader(config() | {"SEED": -1}, **NUMPY) for _ in range(2))
    batches = iter(loader)
    ids(batches, 5)
    resumed.load_state_dict(loader.state_dict())
    for item, same in zip(next(batches), next(iter(resumed)), strict=True):
        np.testing.assert_array_equal(item["image"], same["image"])


@pytest.mark.usefixtures("records")
@pytest.mark.parametrize("size", [{}, {"single_gpu_batch_size": 2}])
def test_ranks_share_exact_epochs_while_grouping(on_ranks, size):
    cfg = config(SAMPLER_TRAIN="EpochTrainingSampler", FILTER_EMPTY_ANNOTATIONS=False)
    first, second = on_ranks(2, lambda: flat(train_loader(cfg, only_id, **size, **NUMPY), 9))
    for start in (0, 6, 12):
        assert sorted(first[start : start + 6] + second[start : start + 6]) == list(range(12))


def test_evaluation_gives_each_rank_its_block(records, on_ranks):
    def run():
        loader = evaluation_loader(records[:10], mapper=None, batch_size=2, **NUMPY)
        return len(loader), flat(loader)

    assert on_ranks(4, run) == [(2, [0, 1, 2]), (2, [3, 4, 5]), (1, [6, 7]), (1, [8, 9])]


@pytest.mark.usefixtures("records")
def test_evaluation_never_filters_and_keeps_its_subset_and_its_pixels():
    loader = evaluation_loader(config(NUM_WORKERS=2), "toy", **NUMPY)
    assert flat(loader) == flat(loader) == list(range(12))
    assert loader.stats.pixel_hits == 12
    cfg = config(TEST_RANDOM_SUBSET_SIZE=5) | {"SEED": -1}
    first, second = (flat(evaluation_loader(cfg, "toy", **NUMPY)) for _ in range(2))
    assert (len(set(first)), first) == (5, second)


@pytest.mark.usefixtures("records")
@pytest.mark.parametrize(
    "keys",
    [
        {"SAMPLER_TRAIN": "RandomSubsetTrainingSampler", "RANDOM_SUBSET_RATIO": 0.5},
        {"SAMPLER_TRAIN": "RandomSubsetEpochTrainingSampler", "TRAIN_RANDOM_SUBSET_SIZE": 5},
    ],
)
def test_the_seed_decides_a_training_subset(keys):
    loaders = (train_loader(config(**keys) | {"SEED": s}, only_id, **NUMPY) for s in (1, 1, 2))
    first, same, other = (set(flat(loader, 12)) for loader in loaders)
    assert first == same != other
    assert len(first) == 5


@pytest.mark.parametrize(
    ("name", "usual", "rare", "extra"),
    [
        ("RepeatFactorTrainingSampler", 1, 3, 1),
        ("WeightedTrainingSampler", 1, 1, 2),
        ("WeightedCategoryTrainingSampler", 1, 2.5, 2),
    ],
)
def test_images_come_as_often_as_their_factors_say(records, name, usual, rare, extra):
    DatasetCatalog.register("extra", lambda: [records[4] | {"image_id": n} for n in (20, 21)])
    cfg = config(SAMPLER_TRAIN=name, REPEAT_THRESHOLD=0.25, REPEAT_SQRT=False)
    cfg["DATASETS"] = {"TRAIN": ["toy", "extra"], "TRAIN_REPEAT_FACTOR": [["extra", 2]]}
    seen = Counter(flat(train_loader(cfg, only_id, **NUMPY), 400))
    assert [seen[id_] / seen[5] for id_ in (6, 11, 20)] == pytest.approx([usual, rare, extra], 0.06)


def test_a_config_attaches_proposals(records, tmp_path):
    content = {"ids": [*range(12)], "boxes": [[[0, 0, 8, 8]]] * 12, "scores": [[1]] * 12}
    (tmp_path / "p.pkl").write_bytes(pickle.dumps(content))
    cfg = config() | {"MODEL": {"LOAD_PROPOSALS": True}}
    cfg["DATASETS"]["PROPOSAL_FILES_TEST"] = [tmp_path / "p.pkl"]
    [item] = next(iter(evaluation_loader(cfg, "toy", **NUMPY)))
    assert item["proposals"].proposal_boxes.tolist() == [[0, 0, 4, 4]]


@pytest.mark.parametrize("workers", [0, 2])
def test_none_is_replaced_in_training_and_left_out_in_evaluation(records, workers, caplog):
    options = {
        "mapper": lambda r: r if r["image_id"] > 2 else None,
        "num_workers": workers,
        **NUMPY,
    }
    batches = ids(train_loader(records, total_batch_size=3, **options), 12)
    assert all(len(b) == 3 and min(b) > 2 and len({n % 2 for n in b}) == 1 for b in batches)
    assert ids(evaluation_loader(records[:6], batch_size=2, **options)) == [[3], [4, 5]]
    assert workers or "0.png: the mapper gave None" in caplog.text
    with pytest.raises(ppdata.DataError, match="gave None"):
        ids(train_loader(records[:2], total_batch_size=1, **options), 1)


def test_a_broken_file_is_replaced_in_training_and_an_error_in_evaluation(records, tmp_path):
    (tmp_path / "bad.jpg").write_bytes(b"no image")
    records[5]["file_name"] = str(tmp_path / "bad.jpg")
    loader = train_loader(config(), dataset=records, **NUMPY)
    assert set(flat(loader, 9)) == set(range(12)) - {5}
    assert loader.stats.bad_samples == 1
    with pytest.raises(BadSampleError, match=r"bad\.jpg"):
        ids(evaluation_loader(config(), dataset=records, **NUMPY))


class Stream:
    def __init__(self, records):
        self.records = records

    def __iter__(self):
        return iter(self.records)


@pytest.mark.parametrize("workers", [0, 2])
def test_an_iterable_is_grouped_and_shared_out(records, on_ranks, workers):
    cfg = config(NUM_WORKERS=workers)
    build = lambda: train_loader(cfg, dataset=Stream(records[:8]), **NUMPY)  # noqa: E731
    assert on_ranks(2, lambda: ids(build())) == [[[0, 4], [1, 5]], [[2, 6], [3, 7]]]


def test_a_rank_maps_only_its_own_records_of_an_iterable(records, on_ranks):
    seen = []

    def mapper(record):
        seen.append(record["image_id"])
        return record if record["image_id"] else None

    shares = on_ranks(2, lambda: flat(evaluation_loader(Stream(records), mapper=mapper, **NUMPY)))
    assert shares == [[2, 4, 6, 8, 10], [1, 3, 5, 7, 9, 11]]
    assert sorted(seen) == list(range(12))


def test_any_sampler_and_collate_fn_will_do(records):
    bare = [{"file_name": record["file_name"], "image_id": n} for n, record in enumerate(records)]
    options = {"aspect_ratio_grouping": True, "drop_last": False, "collate_fn": tuple, **NUMPY}
    loader = ppdata.build_batch_data_loader(bare, [0, 1, 3, 2, 4], 2, **options)
    assert ids(loader) == [[1, 3], [0, 2], [4]]
    assert type(next(iter(loader))) is tuple


@pytest.mark.usefixtures("records")
@pytest.mark.parametrize(
    ("keys", "options", "problem"),
    [
        ({"SAMPLER_TRAIN": "TrainSampler"}, {}, "did you mean 'TrainingSampler'"),
        ({"SAMPLER_TRAIN": "RandomSubsetTrainingSampler"}, {}, "RANDOM_SUBSET_RATIO"),
        ({"NUM_WORKERS": -1}, {}, "DATALOADER.NUM_WORKERS"),
        ({}, {"total_batch_size": 3}, "2 ranks cannot share 3"),
        ({}, {"total_batch_size": 4, "single_gpu_batch_size": 2}, "exactly one"),
        ({}, {"sampler": 5}, "iterable of indices"),
        ({}, {"dataset": Stream([]), "sampler": [0]}, "no indices"),
        ({}, {"dataset": [1, 2]}, "aspect_ratio_grouping"),
    ],
)
def test_mistakes_are_named(on_ranks, keys, options, problem):
    with pytest.raises(ConfigError, match=problem):
        on_ranks(2, lambda: train_loader(config(**keys), **options, **NUMPY))


@pytest.mark.usefixtures("records")
def test_a_misspelt_key_is_pointed_out(caplog):
    train_loader(config(NUM_WORKER=1, PIN_MEMORY=True), **NUMPY)
    assert "did you mean 'NUM_WORKERS'" in caplog.text
    assert "PIN_MEMORY" not in caplog.text


@pytest.mark.usefixtures("records")
def test_a_config_file_inherits_from_its_base(tmp_path):
    base = 'DATASETS:\n  TRAIN: ("toy",)\nINPUT:\n  MIN_SIZE_TRAIN: (24,)\n  MIN_SIZE_TEST: 12'
    (tmp_path / "Base.yaml").write_text(base)
    (path := tmp_path / "models" / "own.yaml").parent.mkdir()
    path.write_text('_BASE_: "../Base.yaml"\nINPUT: {MIN_SIZE_TEST: 36}')
    batch = next(iter(train_loader(str(path), num_workers=0, **NUMPY)))
    assert [min(item["image"].shape[1:]) for item in batch] == [24] * 16
    item = ppdata.DatasetMapper(path, False)(DatasetCatalog.get("toy")[0])
    assert item["image"].shape == (3, 36, 48)
