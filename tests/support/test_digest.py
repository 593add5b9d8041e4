"""The digest of the user's code changes with whatever changes its results, and with little else."""

import importlib
import os
import pickle
import subprocess
import sys
import tracemalloc

import pytest
import torch
from helpers import START

from gobblers.support.digest import digest_of
from gobblers.support.parcels import packed
from gobblers.support.user_code import import_named
from gobblers.training import PRESETS, default_loss, train
from gobblers.training.runs.folder import RunFolder

pytestmark = pytest.mark.usefixtures("unscored")
SOURCE = """
import collections, dataclasses, functools, logging, threading
import numpy as np
import torch
import torch.nn.functional as F
import settings_of_mine
from torch import nn

LR = 0.05
TABLE, ARRAY, TENSOR = collections.OrderedDict(a=[1]), np.array([2.0]), torch.tensor([3.0])
ACTIVATION, LOCK, LOG = F.softplus, threading.Lock(), logging.getLogger("mine")
UNUSED = weight = 1

@dataclasses.dataclass
class Options:
    decay: float = 0.1

    @property
    def twice(self):
        return 2 * self.decay

OPTIONS = Options(0.2)

class Base(nn.Module):
    width = 32

    @staticmethod
    def squash(x):
        return x.tanh()

class Net(Base):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(61, self.width), nn.ReLU())

    @torch.no_grad()
    def forward(self, x):
        return [ACTIVATION(each) for each in self.body(x)], self.body[0].weight + 7

@functools.cache
def helper(scale=4):
    import late_of_mine
    return scale * late_of_mine.FACTOR * settings_of_mine.FACTOR

def scaled(factor):
    def optimiser(module, momentum):
        assert module in {"x", "y", "z"} and LOCK and LOG
        return Net, LR * factor * helper(), TABLE, ARRAY, TENSOR, OPTIONS, HEAD, optimiser
    return optimiser

HEAD = nn.Linear(5, 6)  # with other weights every time
part = functools.partial(scaled(1.5), momentum=0.9)
"""


@pytest.fixture
def digest(tmp_path, monkeypatch):
    def after(old="", new=""):
        sources = {"settings_of_mine": "FACTOR = 11", "late_of_mine": "FACTOR = 12"}
        assert old in SOURCE + str(sources)
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(source.replace(old, new))
            sys.modules.pop(name, None)
        names = {"__name__": "__main__"}  # as in a notebook
        exec(SOURCE.replace(old, new), names)
        return digest_of(names["part"])

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return after


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LR = 0.05", "LR = 0.01"),
        ("momentum=0.9", "momentum=0.8"),
        ("scaled(1.5)", "scaled(2.5)"),
        ("nn.ReLU()", "nn.GELU()"),
        ("F.softplus", "F.softshrink"),
        ("x.tanh()", "x.sigmoid()"),
        ("width = 32", "width = 64"),
        ("+ 7", "- 7"),
        ("scale=4", "scale=5"),
        ("a=[1]", "a=[2]"),
        ("[2.0]", "[2.5]"),
        ("[3.0]", "[3.5]"),
        ("Options(0.2)", "Options(0.3)"),
        ("2 * self", "3 * self"),
        ("Linear(5, 6)", "Linear(5, 7)"),
        ("FACTOR = 11", "FACTOR = 13"),
        ("FACTOR = 12", "FACTOR = 13"),
    ],
)
def test_an_edit_that_the_code_can_reach_changes_the_digest(old, new, digest):
    assert digest() == digest() != digest(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LR = 0.05", "# a comment\n\nLR = 0.05"),
        ("def squash(x):", 'def squash(x):\n        """Words."""'),
        ("weight = 1", "weight = 2"),
        ("class Net(", "class Other(Base): ...\nclass Net("),
    ],
)
def test_a_comment_or_code_that_it_does_not_use_leaves_the_digest(old, new, digest):
    assert digest() == digest(old, new)


@pytest.mark.extended
def test_the_digest_is_the_same_in_another_process_and_folder(digest, tmp_path):
    digest()
    program = "import sys; from gobblers.support import digest, user_code\n"
    program += "print(digest.digest_of(user_code.import_named(sys.argv[1])))"
    found = set()
    for seed, name in enumerate(["mine.py", "my recipe.py"]):
        (tmp_path / name).write_text(SOURCE)
        command = [sys.executable, "-c", program, f"py:{tmp_path / name}:part"]
        found.add(subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": str(seed)}))
    assert len(found) == 1


@pytest.mark.parametrize(
    ("statement", "rate"),
    [
        ("from mine_too import rates", "rates.LR"),
        ("from .rates import LR", "LR"),
        ("from . import rates", "rates.LR"),
        ("import mine_too.rates", "mine_too.rates.LR"),
    ],
)
def test_an_import_inside_a_function_is_followed(statement, rate, tmp_path, monkeypatch):
    def digest(value):
        (package / "rates.py").write_text(f"LR = {value}")
        for name in ("mine_too", "mine_too.rates", "mine_too.recipe"):
            sys.modules.pop(name, None)
        return digest_of(import_named("py:mine_too.recipe:part"))

    (package := tmp_path / "mine_too").mkdir()
    (package / "__init__.py").touch()
    (package / "recipe.py").write_text(f"def part():\n    {statement}\n    return {rate}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert digest(0.1) == digest(0.1) != digest(0.5)


def test_after_an_edit_auto_resume_refuses_and_resume_goes_on(cli, tmp_path):
    def go(flag, iterations, rate):
        file.write_text(f"LR = {rate}\ndef schedule(progress):\n    return LR\n")
        flags = "--preset", "smoke", "--iterations", iterations, "--recipe", f"py:{file}"
        return cli("train", "--out", tmp_path / "run", flag, *flags)

    file = tmp_path / "edited_recipe.py"
    assert go("--auto-resume", 2, 0.5).code == 0
    done = go("--auto-resume", 3, 0.1)
    assert (done.code, "the code of the schedule has changed" in done.err) == (1, True)
    assert go("--resume", 2, 0.1).code == 0  # which trains no further
    assert not RunFolder(tmp_path / "run").read_record().edited
    done = go("--resume", 3, 0.1)
    assert (done.code, "WARNING: the code of the schedule" in done.err) == (0, True)
    done = go("--auto-resume", 4, 0.1)
    assert (done.code, "WARNING" in done.err) == (0, False)
    assert RunFolder(tmp_path / "run").read_record().edited


def test_what_code_notes_down_while_it_runs_is_no_edit(tmp_path):
    def loss(outputs, batch):
        noted.append(float(batch.progress))
        return default_loss(outputs, batch)

    noted = []
    for iterations in (2, 3, 4):
        train(
            tmp_path,
            PRESETS["smoke"].override({"iterations": iterations}),
            resume="auto",
            loss=loss,
        )
    assert (len(noted), RunFolder(tmp_path).read_record().edited) == (12, False)


FILE = """
import functools
from torch import nn
import neighbour

RATES = {"a": 1}
RATES["a"] = 2

@functools.singledispatch
def scale(x):
    return 1

@scale.register
def _(x: float):
    return 3

class Net(nn.Module):
    @functools.cached_property
    def width(self):
        return 4

def part(progress):
    import importlib
    return globals()["RATES"]["a"] * scale(progress) * importlib.import_module("late").N
"""


@pytest.fixture
def file_digest(tmp_path_factory):
    def after(old="", new=""):
        folder = tmp_path_factory.mktemp("code")
        sources = {"recipe": FILE, "neighbour": "import far", "far": "N = 5", "late": "N = 6"}
        assert old in "".join(sources.values())
        for name, source in sources.items():
            (folder / f"{name}.py").write_text(source.replace(old, new))
        return digest_of(import_named(f"py:{folder}/recipe.py:part"))

    return after


@pytest.mark.parametrize("number", "23456")
def test_any_edit_of_a_file_or_of_those_it_imports_changes_the_digest(number, file_digest):
    assert file_digest() == file_digest() != file_digest(f" {number}", " 9")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("import functools", '"""A docstring."""\nimport functools  # and a comment'),
        ("def part(progress):", 'def part(\n    progress,\n):\n    """A docstring."""'),
        ('{"a": 1}', "{'a':1}"),
    ],
)
def test_comments_docstrings_and_layout_are_no_edit(old, new, file_digest):
    assert file_digest() == file_digest(old, new)


def test_a_module_counts_as_it_was_imported_until_it_is_reloaded(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    file = tmp_path / "not_reloaded.py"
    file.write_text("def part():\n    return 1")
    module = importlib.import_module("not_reloaded")
    file.write_text("def part():\n    return 22")
    assert digest_of(module.part) != digest_of(importlib.reload(module).part)


def test_what_a_notebook_defines_has_the_same_digest_in_a_runs_process(digest):
    digest()
    names = {"__name__": "__main__"}
    exec(SOURCE, names)
    assert digest_of(pickle.loads(packed("it", names["part"]))) == digest_of(names["part"])


def test_a_large_tensor_is_not_copied():
    tensor = torch.zeros(20_000_000, dtype=torch.bfloat16)
    tracemalloc.start()
    before = digest_of(tensor)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    tensor[-1] = 1
    assert (peak < tensor.nbytes / 4, digest_of(tensor) != before) == (True, True)


def test_files_in_two_folders_each_get_their_own_neighbours(tmp_path):
    for number in "12":
        (tmp_path / number).mkdir()
        (tmp_path / number / "common.py").write_text(f"N = {number}")
        (tmp_path / number / "mine.py").write_text("from common import N")
    assert [import_named(f"py:{tmp_path}/{number}/mine.py:N") for number in "121"] == [1, 2, 1]


MODEL = """
from torch import nn

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(61, 8), nn.ReLU(), nn.Linear(8, 109))

    def forward(self, observations):
        outputs = self.layers(observations)
        return outputs[:, :108], outputs[:, 108].tanh()

if __name__ == "__main__":
    from gobblers.training import train
    train("run", {"preset": "smoke", "iterations": 2}, model=lambda: Model())
"""


@pytest.mark.parametrize("as_script", [False, pytest.param(True, marks=pytest.mark.extended)])
def test_a_net_says_when_its_models_code_is_not_the_one_that_learned(as_script, cli, tmp_path):
    def warns():
        done = cli("move", "--player", tmp_path / "run", "--model", f"py:{file}:Model", stdin=START)
        assert done.code == 0
        return "not the one that learned" in done.err

    file = tmp_path / "changed_model.py"
    file.write_text(MODEL)
    if as_script:
        subprocess.run([sys.executable, file], cwd=tmp_path, check=True)
    else:
        train(tmp_path / "run", {"preset": "smoke", "iterations": 2}, model=f"py:{file}:Model")
    file.write_text(f"# a comment\n{MODEL}")
    assert not warns()
    file.write_text(MODEL.replace("ReLU", "Sigmoid"))
    assert warns()
