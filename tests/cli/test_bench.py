import os

import pytest

from ppdata import DataLoader, build_detection_test_loader, from_config, get
from ppdata.image import budget
from ppdata.loader.cores import usable_cores
from tests.support import list_config, list_loader

MIXUP = [{"MixupOperator": {"class_num": 4}}]


def test_cold_decodes_and_warm_does_not(run, photos):
    arguments = "--seconds", 0.5, "--workers", 0, "--json"
    report = run("bench", list_config(photos), *arguments).json
    [trial] = report["trials"]
    assert trial["cold"]["stage_ms_per_image"]["decode"] > 0
    assert trial["warm"]["stage_ms_per_image"]["decode"] == 0
    assert (report["recommended_workers"], report["cache"]["pixel_share"]) == (0, 1)


@pytest.mark.parametrize(("cache_size", "decodes"), [("1GB", False), ("100KB", True)])
def test_a_short_run_says_that_warm_is_estimated_and_heeds_the_budget(
    run, photos, cache_size, decodes
):
    config = list_config(photos, cache_size=cache_size)
    [trial] = run("bench", config, "--seconds", 0, "--workers", 1, "--json").json["trials"]
    assert (trial["cold"]["samples"], trial["warm"]["estimated"]) == (8, True)
    assert (trial["warm"]["stage_ms_per_image"]["decode"] > 0) == decodes


def test_the_report_says_what_cold_means(run, photos):
    out = run("bench", list_config(photos), "--seconds", 0, "--workers", 0).out
    assert "page cache is not dropped" in out
    assert "num_workers: 0" in out


@pytest.mark.parametrize("workers", [0, 2])
def test_stats_time_each_stage_that_runs(photos, workers):
    loader = list_loader(photos, batch_ops=MIXUP, num_workers=workers)
    list(loader)
    first = dict(loader.stats.stage_seconds)
    assert list(first) == ["read", "decode", "ops", "batch_ops"]
    assert min(first.values()) > 0
    list(loader)
    grown = [
        stage for stage, seconds in loader.stats.stage_seconds.items() if seconds > first[stage]
    ]
    assert grown == ["ops", "batch_ops"]
    assert loader.stats.images_per_second == 44 / loader.stats.seconds


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """64 cores, of which the affinity mask has 48."""
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(48), raising=False)
    monkeypatch.setattr(budget, "_OWN_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(budget, "_CGROUP_ROOT", tmp_path)
    for name in [name for name in os.environ if name.startswith(("SLURM", "PADDLE_"))]:
        monkeypatch.delenv(name)


V1 = {"cgroup": "3:cpu,cpuacct:/", "cpu/cpu.cfs_period_us": "100000"}
FOUR_RANKS = {"PADDLE_TRAINERS_NUM": 8, "PADDLE_LOCAL_SIZE": 4}


@pytest.mark.usefixtures("machine")
@pytest.mark.parametrize(
    ("files", "variables", "cores"),
    [
        ({}, {}, 48),
        ({}, FOUR_RANKS, 12),
        ({"cgroup": "0::/a/b", "a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, {}, 3),
        ({"cgroup": "0::/", "cpu.max": "200000 100000"}, FOUR_RANKS, 1),
        (V1 | {"cpu/cpu.cfs_quota_us": "800000"}, FOUR_RANKS, 2),
        (V1 | {"cpu/cpu.cfs_quota_us": "-1"}, {}, 48),
        ({}, FOUR_RANKS | {"SLURM_NTASKS": 2, "SLURM_CPUS_PER_TASK": 20}, 5),
        ({}, FOUR_RANKS | {"SLURM_NTASKS": 8, "SLURM_CPUS_PER_TASK": 6}, 6),
        ({}, {"SLURM_CPUS_ON_NODE": 7}, 7),
    ],
)
def test_usable_cores(tmp_path, monkeypatch, files, variables, cores):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    assert usable_cores() == cores


@pytest.mark.usefixtures("machine")
def test_every_front_door_takes_auto(photos):
    items, options = list(range(99)), {"num_workers": "auto", "device": "numpy"}
    cfg = {"DATALOADER": {"NUM_WORKERS": "auto"}}
    loaders = [
        list_loader(photos, num_workers="Auto"),
        DataLoader(items, **options),
        get(dataset=items, dataloader_params=options),
        from_config({"type": "Subset", "loader": options}, dataset=items, indices=[0]),
        build_detection_test_loader(items, mapper=None, **options),
        build_detection_test_loader(cfg, dataset=items, device="numpy"),
    ]
    assert [loader.num_workers for loader in loaders] == [48] * 6
