import os
import stat
import subprocess
import sys

import numpy as np
import pytest

from bee_audit import cache
from bee_audit.cache import memoization
from bee_audit.cache.models import ConvertedModel
from bee_audit.errors import InputError

pytestmark = pytest.mark.usefixtures("empty_cache")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and limits")

WORKER = """
import numpy as np
from bee_audit.cache import get_or_compute
def compute(indices):
    print(len(indices), flush=True)
    return np.outer(indices, np.ones(64))
rows = get_or_compute("numbers", [str(n) for n in range(3000)], compute, "", chunk_size=10)
assert (rows == np.arange(3000)[:, None]).all()
"""


def fetch_rows(numbers, namespace="numbers", **options):
    """Cache each number as a row of 64 copies. Checks the rows, and returns the numbers that were computed."""
    computed = []

    def compute(indices):
        computed.extend(numbers[index] for index in indices)
        return np.outer([numbers[index] for index in indices], np.ones(64))

    rows = cache.get_or_compute(namespace, [str(number) for number in numbers], compute, "", **options)
    np.testing.assert_array_equal(rows, np.outer(numbers, np.ones(64)))
    assert rows.dtype == np.float32
    return computed


def start_worker(prefix=""):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", prefix + WORKER], text=True, **pipes)


def test_only_missing_distinct_keys_are_computed():
    assert fetch_rows([3, 1, 3, 2]) == [3, 1, 2]
    assert fetch_rows([2, 4, 1]) == [4]
    assert fetch_rows([2], namespace="Numbers") == [2]


def test_any_requests_get_their_own_rows_in_order():
    rng, seen = np.random.default_rng(0), set()
    for size in (1, 50, 20_000, 700):
        numbers = rng.integers(10_000, size=size).tolist()
        assert sorted(fetch_rows(numbers, chunk_size=int(rng.integers(100, 900)))) == sorted(set(numbers) - seen)
        seen.update(numbers)


def test_texts_come_back_as_they_were():
    texts = ["", "naïve 🐝", "two\nlines\0"]
    assert cache.get_or_compute_texts("t", ["a", "\ud83d", ""], lambda at: [texts[i] for i in at], "") == texts
    assert cache.get_or_compute_texts("t", ["", "a"], None, "") == [texts[2], texts[0]]


def test_large_results_are_mapped_and_leave_no_file(monkeypatch, empty_cache):
    monkeypatch.setattr(memoization, "IN_MEMORY_BYTES", 1000)
    fetch_rows(list(range(9000)))
    assert isinstance(cache.get_or_compute("numbers", [str(n) for n in range(9000)], None, ""), np.memmap)
    assert [path.suffix for path in empty_cache.glob("*/*")] == [".sqlite"]


def test_a_damaged_value_alone_is_recomputed():
    fetch_rows([1, 2, 3])
    [entry] = cache.list_cache_entries()
    entry.path.write_bytes(entry.path.read_bytes().replace(np.full(64, 2, "<f4").tobytes(), bytes(256)))
    assert fetch_rows([1, 2, 3]) == [2]


@pytest.mark.parametrize("seed", range(40))
def test_any_damage_is_repaired(seed):
    rng, numbers = np.random.default_rng(seed), list(range(200))
    fetch_rows(numbers)
    [entry] = cache.list_cache_entries()
    content = np.fromfile(entry.path, np.uint8)
    reach = (100, 16384, len(content), len(content))[seed % 4]  # The header, the schema, anywhere.
    spots = rng.integers(reach, size=1 + reach // 200)
    content[spots] = rng.integers(256, size=len(spots))
    content[: rng.integers(len(content)) if seed % 4 == 3 else None].tofile(entry.path)
    fetch_rows(numbers)
    assert fetch_rows(numbers) == []


def test_a_killed_process_resumes():
    rng = np.random.default_rng(0)
    finished = 0
    for _ in range(4):
        with start_worker() as worker:
            chunks = int(rng.integers(2, 20))
            assert all(worker.stdout.readline() for _ in range(chunks))
            worker.kill()
        finished += 10 * (chunks - 1)
    assert len(fetch_rows(list(range(3000)))) <= 3000 - finished


def test_processes_share_a_cache():
    for worker in [start_worker() for _ in range(3)]:
        assert (worker.communicate()[1], worker.returncode) == ("", 0)
    assert fetch_rows(list(range(3000))) == []


@posix_only
def test_a_full_disk_is_explained_and_loses_nothing():
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))"
    assert "InputError: Cannot write to the cache" in start_worker(limit).communicate()[1]
    assert 0 < len(fetch_rows(list(range(3000)))) < 2500


@posix_only
def test_the_cache_is_private_even_in_a_public_directory(empty_cache):
    empty_cache.mkdir(mode=0o755)
    fetch_rows([1])
    assert [stat.S_IMODE(path.stat().st_mode) for path in empty_cache.iterdir()] == [0o700]


def test_clearing_keeps_unrelated_files(empty_cache):
    fetch_rows([1], namespace="../texts of a/model")
    (empty_cache / "thesis.txt").write_text("mine")
    [entry] = cache.list_cache_entries()
    assert entry.name.startswith("texts-of-a-model-")
    assert cache.clear_cache() == entry.size > 0
    assert cache.list_cache_entries() == []
    assert [path.name for path in empty_cache.iterdir()] == ["thesis.txt"]


def test_a_cache_that_cannot_be_made_is_explained(empty_cache):
    empty_cache.write_text("a file")
    with pytest.raises(InputError, match="BEE_AUDIT_CACHE"):
        fetch_rows([1])


@pytest.mark.parametrize("victim", ["weights", "manifest.json"])
def test_a_converted_model_is_built_once_and_again_if_damaged(victim):
    builds = []

    def build(directory):
        builds.append((directory / "weights").write_text("123"))
        return {"error": 0.5}

    model = ConvertedModel("model", build)
    assert model.get_metadata() == {"error": 0.5}
    directory = model.get_directory()
    assert len(builds) == 1
    (directory / victim).write_text("124")
    assert (model.get_directory() / "weights").read_text() == "123"
    assert len(builds) == 2
