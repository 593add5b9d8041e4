import ast
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest
from helpers import ROOT, START

LAYERS = ("env", "agents", "training", "gobblers")
SOURCES = (*LAYERS, "checkpoints", "pyproject.toml", "README.md", "LICENSE")


def copy_source(folder):
    """The source as a checkout without symbolic links has it."""

    def links(parent, names):
        return [n for n in names if os.path.islink(os.path.join(parent, n)) or n == "__pycache__"]

    folder.mkdir()
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=links)
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def python(*arguments, path, stdin="", **variables):
    """Run Python with our dependencies, but with Gobblers only from `path`."""
    variables["PYTHONPATH"] = os.pathsep.join([str(path), sysconfig.get_path("purelib")])
    command, env = [sys.executable, "-S", "-B", *map(str, arguments)], os.environ | variables
    return subprocess.check_output(command, input=stdin, text=True, env=env, cwd=path.parent)


def test_the_wheel_holds_everything_and_works_outside_the_checkout(tmp_path):
    source, site = copy_source(tmp_path / "source"), tmp_path / "site"
    files = {
        path.relative_to(source) for layer in SOURCES[:5] for path in (source / layer).rglob("*.*")
    }
    subprocess.run([sys.executable, "-m", "build", "-q", "-o", tmp_path, source], check=True)
    wheel = next(tmp_path.glob("*.whl"))
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert packed == {f"gobblers/{file.as_posix().removeprefix('gobblers/')}" for file in files}
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, wheel]
    subprocess.run(pip, check=True)
    shutil.rmtree(source)
    installed, program = set(site.rglob("*")), site / "bin/gobblers"
    python(program, "train", "--out", "run", "--preset", "smoke", path=site)
    for player in ("run/latest.safetensors", "champion", "tier:3"):
        assert "@" in python(program, "move", "--player", player, path=site, stdin=START)
    assert "Streak: 0" in python(program, "play", path=site)
    assert set(site.rglob("*")) == installed  # so a read-only install works


@pytest.fixture
def count_first_moves(tmp_path):
    source = copy_source(tmp_path / "source")
    program = "from gobblers.env import legal_masks; print(legal_masks(0).sum())"
    return lambda cache: int(python("-c", program, path=source, NUMBA_CACHE_DIR=str(cache)))


def test_an_edited_rule_reaches_the_cached_kernels_of_other_files(count_first_moves, tmp_path):
    assert count_first_moves(tmp_path / "cache") == 27
    assert list((tmp_path / "cache").rglob("*_write_masks*.nbc"))
    rules = tmp_path / "source/env/_rules.py"
    rules.write_text(rules.read_text().replace("return 2 - int(", "return size - int("))
    assert count_first_moves(tmp_path / "cache") == 18


def test_kernels_run_where_no_cache_can_be_written(count_first_moves, tmp_path):
    (tmp_path / "file").touch()
    assert count_first_moves(tmp_path / "file/cache") == 27


def test_imports_run_one_way():
    for rank, layer in enumerate(LAYERS[:-1]):
        for path in (ROOT / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("gobblers"):
                    assert node.module.partition(".")[2].partition(".")[0] in LAYERS[: rank + 1], (
                        path
                    )


def test_playing_and_the_environments_import_neither_torch_nor_ray():
    program = """
import sys, gymnasium, gobblers._commands.play, gobblers._commands.train
gymnasium.make("Gobblers-v0", opponent="tier:4", starter="light").reset()
assert not {"torch", "ray", "flask"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
