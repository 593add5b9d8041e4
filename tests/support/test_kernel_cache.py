import collections
import errno
import os
import platform

import numpy as np
import pytest
from helpers import ROOT, copy_source, python_with

from gobblers.support import jit as kernel_cache
from gobblers.support.jit import is_cached, kernel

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
    assert not is_cached(kernel(first))
    assert [hits(), hits(np.array([41.0])), hits(), hits(np.array([41.0]))] == [0, 0, 1, 1]
    assert is_cached(kernel(first))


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


def test_a_new_entry_replaces_only_the_old_ones_of_its_own_kernel(cache):
    hits()
    (old,) = cache.iterdir()
    recent, foreign = old.with_name(f"{old.name}0"), old.with_name("other-0-0")
    recent.touch(), foreign.touch()
    for entry in (old, foreign):
        os.utime(entry, (0, 0))
    hits(np.array([41.0]))
    assert [entry.exists() for entry in (old, recent, foreign)] == [False, True, True]


def test_tuples_whose_fields_have_traded_places_are_told_apart(cache):
    def field(pair):
        return pair.a

    for fields, wanted in (("a b", 1), ("b a", 2)):
        assert kernel(field)(collections.namedtuple("Pair", fields)(1, 2)) == wanted


def test_a_tuple_that_has_moved_to_another_module_is_a_miss(cache, monkeypatch):
    def field(pair):
        return pair.a

    for home in (collections, pytest):
        with monkeypatch.context() as patch:
            pair = collections.namedtuple("Pair", "a b", module=home.__name__)
            patch.setattr(home, "Pair", pair, raising=False)
            assert kernel(field)(pair(1, 2)) == 1


@pytest.mark.extended
def test_an_edit_recompiles_the_kernels_that_reach_it_and_no_others(tmp_path):
    def compiled_after(file="env/__init__.py", old="", new=""):
        text, before = (source / file).read_text(), set(cache.rglob("*-*-*"))
        assert old in text
        (source / file).write_text(text.replace(old, new))
        printed = python_with("-c", program, path=source, NUMBA_CACHE_DIR=str(cache)).split()
        names = {entry.name.partition("-")[0] for entry in set(cache.rglob("*-*-*")) - before}
        return printed, {name.rpartition(".")[2] for name in names}

    source, cache, rules = copy_source(tmp_path / "source"), tmp_path / "c", "env/rules.py"
    (source / "agents/_caller.py").write_text(
        "from gobblers.support.jit import kernel\nfrom gobblers.env import rules\n"
        "@kernel\ndef smalls():\n    return rules.in_tray(0, 0, 0)\n"
    )
    program = f"{FIRST_MOVES}; from gobblers.agents._caller import smalls; print(smalls())"
    assert compiled_after()[0] == ["27", "2"]
    assert compiled_after(rules, "CELLS = 9\n", "# A note.\nCELLS = 9\n") == (["27", "2"], set())
    assert compiled_after("env/notation.py", "bad move", "no move")[1] == set()
    printed, names = compiled_after(rules, "return 2 - int(", "return size - int(")
    assert (printed, {"smalls", "_write_masks"} <= names, "pieces" in names) == (
        ["18", "0"],
        True,
        False,
    )
    assert compiled_after(rules, "count(_SETS).astype", "count(_SETS * 0).astype")[1] >= {"smalls"}


@pytest.mark.extended
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the CPUs named here are x86")
def test_each_kind_of_cpu_has_a_folder_of_its_own(tmp_path):
    for name, features in [("x86-64", ""), ("x86-64", "+popcnt"), ("core2", ""), ("core2", "")]:
        cpu = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
        assert (
            python_with("-c", FIRST_MOVES, path=ROOT, NUMBA_CACHE_DIR=str(tmp_path), **cpu)
            == "27\n"
        )
    assert len(list(tmp_path.iterdir())) == 3
