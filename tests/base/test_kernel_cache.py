import errno
import os
import platform

import numpy as np
import pytest
from helpers import ROOT, copy_source, python_with

from gobblers._base import kernel_cache
from gobblers._base.jit import kernel
from gobblers._base.kernel_cache import is_cached

FIRST_MOVES = "from gobblers.env import legal_masks; print(legal_masks(0).sum())"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / f"gobblers-{'a' * 20}"
    monkeypatch.setattr(kernel_cache, "_folder", lambda: folder)
    return folder


def first(numbers):
    return numbers[0] + 1


def hits(numbers=None):
    """Call `first` as a new process would, and count what came from the disk."""
    compiled = kernel(first)
    assert compiled(np.array([41]) if numbers is None else numbers) == 42
    return sum(compiled.stats.cache_hits.values())


def test_each_signature_is_compiled_once(cache):
    assert not is_cached(first)
    assert [hits(), hits(np.array([41.0])), hits(), hits(np.array([41.0]))] == [0, 0, 1, 1]
    assert is_cached(first)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-100], lambda b: b[:999] + bytes([b[999] ^ 1]) + b[1000:]],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(cache, damage):
    hits()
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [hits(), hits()] == [0, 1]


def test_an_entry_in_anothers_place_is_a_miss(cache):
    hits(), hits(np.array([41.0]))
    one, other = cache.iterdir()
    other.write_bytes(one.read_bytes())
    assert hits() + hits(np.array([41.0])) == 1


def test_a_failed_write_is_a_miss(cache, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert [hits(), hits()] == [0, 0]
    assert not list(cache.iterdir())


def test_kernels_run_where_no_folder_can_be_made(cache):
    cache.touch()
    assert [hits(), hits()] == [0, 0]


def test_only_our_own_long_unused_folders_are_deleted(cache):
    old, recent, foreign = (
        cache.with_name(n) for n in (f"gobblers-{0:020}", f"gobblers-{1:020}", "x")
    )
    for folder in (old, recent, foreign):
        folder.mkdir()
    for folder in (old, foreign):
        os.utime(folder, (0, 0))
    hits()
    assert set(cache.parent.iterdir()) == {cache, recent, foreign}


@pytest.mark.slow
def test_an_edited_rule_reaches_a_caller_however_it_is_imported(tmp_path):
    source = copy_source(tmp_path / "source")
    (source / "agents/_caller.py").write_text(
        "from gobblers._base import kernel\nfrom gobblers.env._game import rules\n"
        "@kernel\ndef smalls():\n    return rules.in_tray(0, 0, 0)\n"
    )
    program = f"{FIRST_MOVES}; from gobblers.agents._caller import smalls; print(smalls())"
    options = {"path": source, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert python_with("-c", program, **options).split() == ["27", "2"]
    assert list((tmp_path / "cache").rglob("*smalls*"))
    rules = source / "env/_game/rules.py"
    rules.write_text(rules.read_text().replace("return 2 - int(", "return size - int("))
    assert python_with("-c", program, **options).split() == ["18", "0"]


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the CPUs named here are x86")
def test_each_kind_of_cpu_has_a_folder_of_its_own(tmp_path):
    for name, features in [("x86-64", ""), ("x86-64", "+popcnt"), ("core2", ""), ("core2", "")]:
        cpu = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
        assert (
            python_with("-c", FIRST_MOVES, path=ROOT, NUMBA_CACHE_DIR=str(tmp_path), **cpu)
            == "27\n"
        )
    assert len(list(tmp_path.iterdir())) == 3
