"""Nothing piles up in a long run, and memory grows with the data set no faster than it does."""

import json
import tracemalloc

import pytest

from tests.faults.support import linux_only, run_script
from tests.support import list_loader

pytestmark = linux_only

# Each is the body of a loop, and how often it runs.
USES = {
    "abandoned iterators": ("next(iter(loader))", 1000),
    "epochs": ("list(loader)", 200),
    "dropped loaders": ("list(other := build()); next(iter(other)); del other", 50),
}


@pytest.mark.parametrize("worker_type", ["process", "thread"])
def test_memory_descriptors_threads_and_processes_stay_flat(photos, worker_type):
    code = f"""
        import json
        from tests.faults.support import held
        settings = {{"sampler": {{"batch_size": 8}}, "worker_type": "{worker_type}"}}
        build = lambda: list_loader(arguments[0], num_workers=1, **settings)
        loader, figures = build(), {{}}
        for name, (use, times) in {USES}.items():
            for count in (10, times):
                exec(f"for _ in range({{count}}): {{use}}")
                list(loader)
                figures.setdefault(name, []).append(held())
        print(json.dumps(figures))
    """
    figures = json.loads(run_script(code, photos))
    assert figures.keys() == USES.keys()
    slack = {"objects": 100, "memory": 4, "workers' memory": 10, "descriptors": 8}
    for use, (before, after) in figures.items():
        for name, value in after.items():
            assert value <= before[name] + slack.get(name, 0), (use, name)


def test_memory_grows_linearly_with_the_list(photos, tmp_path):
    def peak_bytes(lines):
        rows = (f"{photos}/{number % 22}.jpg {number % 1000}\n" for number in range(lines))
        (tmp_path / "list.txt").write_text("".join(rows))
        tracemalloc.start()
        try:
            loader = list_loader(tmp_path)
            next(iter(loader))
            loader.load_state_dict(loader.state_dict())
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    _, small, medium, large = map(peak_bytes, (100, 20_000, 60_000, 180_000))
    for_a_line = (large - medium) / 120_000
    assert for_a_line == pytest.approx((medium - small) / 40_000, rel=0.25)
    assert for_a_line < len(f"{photos}/21.jpg") * 1.15 + 80  # The name, and no Python object.
