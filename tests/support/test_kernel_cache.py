"""The cache of the kernels' machine code: what is a hit, and that all else is only a miss."""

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
    """The folder of an empty cache, which does not exist yet."""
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


def with_a_bit_flipped(content):
    return content[:999] + bytes([content[999] ^ 1]) + content[1000:]


@pytest.mark.parametrize(
    "damage",
    [lambda content: b"", lambda content: content[:-100], with_a_bit_flipped],
    ids=["empty", "cut short", "one bit"],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(cache, damage):
    hits()
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [hits(), hits()] == [0, 1]


def test_an_entry_in_anothers_place_is_a_miss(cache):
    hits()
    hits(np.array([41.0]))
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
    recent = old.with_name(f"{old.name}0")
    foreign = old.with_name("other-0-0")
    recent.touch()
    foreign.touch()
    for entry in (old, foreign):
        os.utime(entry, (0, 0))
    hits(np.array([41.0]))
    assert not old.exists()
    assert recent.exists()
    assert foreign.exists()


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


def test_an_entry_that_names_a_module_which_is_gone_is_a_miss(tmp_path):
    """A callee that moves keeps its fingerprint, so its caller's entry keeps its name.

    Each call needs a process of its own, since numba remembers the modules that it has seen.
    """
    decorated = "from gobblers.support.jit import kernel\n@kernel\n"
    program = (
        f"import sys; sys.path.append({str(tmp_path)!r}); from its_caller import caller; "
        "assert caller(41) == 42; print(sum(caller.stats.cache_hits.values()))"
    )

    def hits_with_the_callee_in(home):
        caller = f"from {home} import callee\n{decorated}def caller(n): return callee(n)"
        (tmp_path / "its_caller.py").write_text(caller)
        return int(python_with("-c", program, path=ROOT, NUMBA_CACHE_DIR=str(tmp_path / "cache")))

    callee = tmp_path / "old_home.py"
    callee.write_text(f"{decorated}def callee(n): return n + 1")
    assert hits_with_the_callee_in("old_home") == 0
    callee.rename(tmp_path / "new_home.py")
    assert hits_with_the_callee_in("new_home") == 0
    assert hits_with_the_callee_in("new_home") == 1
    assert len(list(tmp_path.glob("cache/*/its_caller.*"))) == 1  # it was replaced, not joined


CALLER = """
from gobblers.env import rules
from gobblers.support.jit import kernel

@kernel
def smalls():
    return rules.in_tray(0, 0, 0)
"""


@pytest.mark.extended
def test_an_edit_recompiles_the_kernels_that_reach_it_and_no_others(tmp_path):
    source = copy_source(tmp_path / "source")
    cache = tmp_path / "c"
    (source / "agents/_caller.py").write_text(CALLER)
    program = f"{FIRST_MOVES}; from gobblers.agents._caller import smalls; print(smalls())"

    def edit(file, old, new):
        text = (source / file).read_text()
        assert old in text
        (source / file).write_text(text.replace(old, new))

    def run():
        """What the program prints, and the names of the kernels that it compiles."""
        before = set(cache.rglob("*-*-*"))
        printed = python_with("-c", program, path=source, NUMBA_CACHE_DIR=str(cache)).split()
        new_entries = set(cache.rglob("*-*-*")) - before
        dotted_names = {entry.name.partition("-")[0] for entry in new_entries}
        return printed, {name.rpartition(".")[2] for name in dotted_names}

    printed, _ = run()
    assert printed == ["27", "2"]

    edit("env/rules.py", "CELLS = 9\n", "# A note.\nCELLS = 9\n")
    printed, compiled = run()
    assert printed == ["27", "2"]
    assert not compiled

    edit("env/notation.py", "bad move", "no move")
    _, compiled = run()
    assert not compiled

    edit("env/rules.py", "return 2 - int(", "return size - int(")  # in `in_tray`
    printed, compiled = run()
    assert printed == ["18", "0"]
    assert {"smalls", "_write_masks"} <= compiled
    assert "pieces" not in compiled

    edit("env/rules.py", "count(_SETS).astype", "count(_SETS * 0).astype")  # a table that it reads
    _, compiled = run()
    assert "smalls" in compiled


@pytest.mark.extended
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the CPUs named here are x86")
def test_each_kind_of_cpu_has_a_folder_of_its_own(tmp_path):
    for name, features in [("x86-64", ""), ("x86-64", "+popcnt"), ("core2", ""), ("core2", "")]:
        cpu = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
        printed = python_with("-c", FIRST_MOVES, path=ROOT, NUMBA_CACHE_DIR=str(tmp_path), **cpu)
        assert printed == "27\n"
    assert len(list(tmp_path.iterdir())) == 3
