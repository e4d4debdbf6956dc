import json
import os
import subprocess
import sys

import numpy as np
import psutil
import pytest

from ppdata.image import budget, cache
from ppdata.loader import caching
from tests.support import (
    EVAL_OPS,
    NORMALIZE,
    TRAIN_OPS,
    assert_same_batches,
    encode,
    list_loader,
    photo,
    write_photos,
)

REDUCING = {"DecodeImage": {"reduce": True}}
CHAINS = {
    "train": TRAIN_OPS,
    "eval": EVAL_OPS,
    "bgr": [{"DecodeImage": {"to_rgb": False}}, *TRAIN_OPS[1:]],
    "pil": [
        {"DecodeImage": {"backend": "pil"}},
        {"ResizeImage": {"size": 90, "backend": "pil", "interpolation": "random"}},
        {"CropImage": {"size": 30}},
    ],
    "settled then random": [*EVAL_OPS[:2], *TRAIN_OPS[1:]],
    "user": [EVAL_OPS[0], np.flipud, *TRAIN_OPS[1:]],
    "reduced train": [REDUCING, TRAIN_OPS[2], {"RandCropImage": {"size": 32}}, NORMALIZE],
    "reduced eval": [REDUCING, *EVAL_OPS[1:]],
}
PIXEL_BYTES = 12 * 320 * 240 * 3


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("cached")
    names = [f"{number}.{'png' if number == 5 else 'jpg'}" for number in range(12)]
    for number, name in enumerate(names):
        (root / name).write_bytes(encode(photo(320, 240, number), name[-4:]))
    (root / "list.txt").write_text("".join(f"{name} 0\n" for name in names))
    return root


@pytest.fixture
def fresh_budget(monkeypatch):
    monkeypatch.setattr(caching, "DEFAULT_BUDGET", budget.DefaultBudget())


def epochs(loader, count=3):
    return [batch for _ in range(count) for batch in loader]


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize(
    "settings",
    [
        {"cache": "auto", "num_workers": 2},
        {"cache": "index"},
        {"cache_size": PIXEL_BYTES // 2, "num_workers": 2, "worker_type": "thread"},
        {"cache_size": "8KB"},
        {"cache_size": 0},
    ],
    ids=["auto", "index", "half", "few indexes", "no room"],
)
def test_batches_are_identical_whatever_is_cached(root, chain, settings):
    expected = epochs(list_loader(root, CHAINS[chain], cache="none"))
    assert_same_batches(epochs(list_loader(root, CHAINS[chain], **settings)), expected)


@pytest.mark.parametrize("chain", ["train", "eval"])
def test_every_real_file_is_identical_in_every_mode(real_data, tmp_path, chain):
    suffixes = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tiff", ".webp"}
    paths = sorted(path for path in real_data.rglob("*") if path.suffix.lower() in suffixes)
    (tmp_path / "list.txt").write_text("".join(f"{path} 0\n" for path in paths))
    settings = {"num_workers": 2, "max_bad_samples": 5, "sampler": {"batch_size": 64}}
    expected = epochs(list_loader(tmp_path, CHAINS[chain], cache="none", **settings), 2)
    for mode in ("auto", "index"):
        loader = list_loader(tmp_path, CHAINS[chain], cache=mode, **settings)
        assert_same_batches(epochs(loader, 2), expected)


@pytest.mark.parametrize(
    ("mode", "hits"), [("auto", (24, 0)), ("index", (0, 24)), ("none", (0, 0))]
)
def test_each_mode_keeps_what_it_says(root, mode, hits):
    loader = list_loader(root, cache=mode, num_workers=2)
    epochs(loader)
    assert (loader.stats.pixel_hits, loader.stats.index_hits) == hits


def test_when_pixels_do_not_fit_every_file_has_its_index_and_memory_stays_flat(root):
    loader = list_loader(root, cache_size=PIXEL_BYTES // 2)
    epochs(loader, 1)
    filled = loader.stats.cache_bytes
    epochs(loader, 3)
    assert PIXEL_BYTES // 3 < filled == loader.stats.cache_bytes <= PIXEL_BYTES // 2
    assert (loader.stats.pixel_hits, loader.stats.index_hits) == (3 * 5, 3 * 7)


@pytest.mark.parametrize(("size", "kept"), [(16, 16 * 16 * 3), (400, 320 * 240 * 3)])
def test_the_smallest_settled_result_is_kept(root, size, kept):
    loader = list_loader(root, [{"ResizeImage": {"size": size}}, NORMALIZE])
    epochs(loader, 1)
    assert 0 <= loader.stats.cache_bytes - 12 * kept < 2000


@pytest.mark.parametrize("mode", ["auto", "index"])
def test_a_changed_file_is_read_again(tmp_path, mode):
    write_photos(tmp_path, 4)
    loader = list_loader(tmp_path, EVAL_OPS, mode="Eval", cache=mode, num_workers=1)
    list(loader)
    (tmp_path / "2.jpg").write_bytes(encode(photo(99, 77, seed=50)))
    assert_same_batches(list(loader), list(list_loader(tmp_path, EVAL_OPS, mode="Eval")))


def test_an_op_that_writes_in_place_cannot_alter_the_cache(root):
    def brighten(image):
        image += 1
        return image

    loader = list_loader(root, [*EVAL_OPS[:3], brighten], mode="Eval")
    first = list(loader)
    assert_same_batches(epochs(loader, 2), first * 2)
    assert loader.stats.pixel_hits == 24


def container(tmp_path, monkeypatch, own_cgroups, files):
    (tmp_path / "cgroup").write_text(own_cgroups)
    for name, text in files.items():
        (tmp_path / "fs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "fs" / name).write_text(f"{text}\n")
    monkeypatch.setattr(budget, "_OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(budget, "_CGROUP_ROOT", tmp_path / "fs")


def version_2(limit):
    files = {"memory.max": limit, "memory.current": 3000, "memory.stat": "inactive_file 1000"}
    return "0::/job/step\n", {"job/step/memory.max": "max"} | {
        f"job/{k}": v for k, v in files.items()
    }


VERSION_1 = (
    "5:cpu:/x\n4:memory:/docker/abc\n",
    {
        "memory/memory.limit_in_bytes": 10_000,
        "memory/memory.usage_in_bytes": 3000,
        "memory/memory.stat": "total_inactive_file 1000",
    },
)


@pytest.mark.parametrize("cgroups", [version_2(10_000), VERSION_1])
def test_a_containers_limit_counts(tmp_path, monkeypatch, cgroups):
    container(tmp_path, monkeypatch, *cgroups)
    assert budget.available_memory() == 8000


def test_a_slurm_limit_counts(monkeypatch):
    used = psutil.Process().memory_info().rss >> 20
    monkeypatch.setenv("SLURM_MEM_PER_CPU", str(used + 50))
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    assert 0 < budget.available_memory() <= 60 << 20


def test_all_loaders_of_all_ranks_stay_within_a_quarter(root, tmp_path, monkeypatch):
    container(tmp_path, monkeypatch, *version_2(6 * PIXEL_BYTES))
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "2")
    loaders = []
    for rank in "01":
        monkeypatch.setenv("PADDLE_TRAINER_ID", rank)
        monkeypatch.setattr(caching, "DEFAULT_BUDGET", budget.DefaultBudget())
        for size in (16, 17, 18):
            loaders.append(list_loader(root, [{"RandCropImage": {"size": size}}]))
            epochs(loaders[-1], 4)
    paths = [f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd")]
    files = [os.stat(path) for path in paths if "ppdata-cache" in os.path.realpath(path)]
    taken = sum({status.st_ino: 512 * status.st_blocks for status in files}.values())
    assert PIXEL_BYTES // 2 < taken <= 6 * PIXEL_BYTES // 4


@pytest.mark.usefixtures("fresh_budget")
def test_a_dropped_loader_returns_its_budget(root, tmp_path, monkeypatch):
    container(tmp_path, monkeypatch, *version_2(5 * PIXEL_BYTES))
    for _ in range(3):
        loader = list_loader(root)
        epochs(loader, 2)
        assert loader.stats.pixel_hits == 12


@pytest.mark.usefixtures("fresh_budget")
def test_the_cache_stops_growing_when_other_programs_need_the_memory(root, monkeypatch):
    monkeypatch.setattr(cache, "_MEMORY_CHECK_BYTES", 0)
    monkeypatch.setattr(cache, "available_memory", lambda: 1000)
    loader = list_loader(root)
    epochs(loader, 2)
    assert loader.stats.pixel_hits == 1


def test_two_ranks_hit_on_the_files_that_the_other_read(root):
    code = (
        "import json, pathlib; from tests.support import list_loader\n"
        f"loader = list_loader(pathlib.Path({str(root)!r}), num_workers=1)\n"
        "for epoch in range(2):\n"
        "    list(loader); loader.set_epoch(epoch)\n"
        "    files = sum(loader.batch_sampler, [])\n"
        "    print(json.dumps([files, loader.stats.pixel_hits]), flush=True); input()\n"
    )
    job = {"PADDLE_TRAINERS_NUM": "2", "PADDLE_LOCAL_SIZE": "2", "PADDLE_JOB_ID": str(root)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", code],
            env=os.environ | job | {"PADDLE_TRAINER_ID": rank},
            **pipes,
        )
        for rank in "01"
    ]
    first = [json.loads(rank.stdout.readline()) for rank in ranks]
    second = [json.loads(rank.communicate("\n\n", timeout=120)[0]) for rank in ranks]
    for (read_first, _), (read_second, hits) in zip(first, second, strict=True):
        assert set(read_second) - set(read_first)
        assert hits == len(read_second) == 6
