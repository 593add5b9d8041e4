import io
import os
import subprocess
import sys
from types import SimpleNamespace

import own_nets
import pytest
from hypothesis import settings

from gobblers.agents import Checkpoint, NetShape, Solver
from gobblers.agents.solver import table_path
from gobblers.cli import main
from gobblers.training import PRESETS, train
from gobblers.training.runs.examiner import Examiner

# The tests share the solver's table, which is kept between their runs.
TABLE_HOME = os.environ.get("GOBBLERS_TEST_TABLE") or str(table_path().parent)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure():
    """The workers share the cores, so torch's idle threads must sleep in them, not spin."""
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has an empty `GOBBLERS_HOME`, and an English locale."""
    monkeypatch.setenv("GOBBLERS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LANG", "C.UTF-8")
    for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture
def solver(home, monkeypatch):
    """The solver, with its table linked into the test's home."""
    with monkeypatch.context() as patch:
        patch.setenv("GOBBLERS_HOME", TABLE_HOME)
        built, table = Solver(), table_path()
    home.mkdir(exist_ok=True)
    table_path().symlink_to(table)
    return built


@pytest.fixture(scope="session")
def smoke_run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("smoke"), PRESETS["smoke"]).parent


@pytest.fixture(scope="session")
def model_run(tmp_path_factory):
    """A smoke run of a user's own model."""
    return train(tmp_path_factory.mktemp("model"), PRESETS["smoke"], model=own_nets.Conv).parent


@pytest.fixture
def unscored(monkeypatch):
    """Scoring the snapshots takes most of a short run's time, and few tests read the scores."""
    monkeypatch.setattr(Examiner, "scores", lambda *_, **__: {})


@pytest.fixture
def start():
    started = []

    def popen(*command, **options):
        started.append(subprocess.Popen(command, text=True, **options))
        return started[-1]

    yield popen
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def untrained():
    return Checkpoint.untrained(NetShape(64, 1))


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run `gobblers` in this process."""

    def call(*arguments, stdin=b""):
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return call


@pytest.fixture
def refused(cli):
    """Run `gobblers`, expect one short line of error, and return it."""

    def call(*arguments, stdin=b""):
        done = cli(*arguments, stdin=stdin)
        assert done.code != 0
        assert done.out == ""
        assert len(done.err.splitlines()) == 1
        assert len(done.err) < 420
        return done.err

    return call
