import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from helpers import PACKAGES, ROOT, START, copy_source, python_with


@pytest.mark.extended
def test_the_wheel_holds_everything_and_works_outside_the_checkout(tmp_path):
    source, site = copy_source(tmp_path / "source"), tmp_path / "site"
    files = {
        path.relative_to(source) for layer in PACKAGES for path in (source / layer).rglob("*.*")
    }
    subprocess.run([sys.executable, "-m", "build", "-q", "-o", tmp_path, source], check=True)
    wheel = next(tmp_path.glob("*.whl"))
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert packed == {f"gobblers/{file.as_posix().removeprefix('gobblers/')}" for file in files}
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, wheel]
    subprocess.run(pip, check=True)
    shutil.rmtree(source)
    installed, program = set(site.rglob("*")), site / "bin/gobblers"
    python_with(program, "train", "--out", "run", "--preset", "smoke", path=site)
    for player in ("run/latest.safetensors", "champion", "tier:3"):
        assert "@" in python_with(program, "move", "--player", player, path=site, stdin=START)
    assert "Streak: 0" in python_with(program, "play", path=site)
    assert set(site.rglob("*")) == installed  # so a read-only install works


def test_playing_and_the_environments_import_neither_torch_nor_ray():
    program = """
import sys, gymnasium, gobblers.cli.play, gobblers.cli.train
gymnasium.make("Gobblers-v0", opponent="tier:4", starter="light").reset()
assert not {"torch", "ray", "flask"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_no_package_loads_torch_flask_or_ray_as_it_is_imported():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    program = f"import sys, {', '.join(listed)}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "gobblers.training.loop" in loaded
    assert not {"torch", "ray", "flask"} & loaded
