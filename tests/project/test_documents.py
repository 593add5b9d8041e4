"""What the docs, the notebooks and the example show really runs."""

import re
import subprocess
import sys

import nbformat
import pytest
from helpers import ROOT
from nbclient import NotebookClient

PAGES = [ROOT / "README.md", ROOT / "checkpoints/README.md", *sorted(ROOT.glob("docs/*.md"))]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [*filter(snippets, PAGES)], ids=lambda page: page.name)
def test_python_snippets(page, solver, tmp_path):
    for snippet in snippets(page):
        subprocess.run([sys.executable, "-c", snippet], cwd=tmp_path, check=True)


def test_links_lead_somewhere():
    assert snippets(PAGES[0])
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_have_their_plots_and_run_at_a_small_size(path, solver, monkeypatch):
    def plots():
        outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
        return sum("image/png" in output.get("data", {}) for output in outputs)

    notebook = nbformat.read(path, 4)
    committed = plots()
    monkeypatch.setenv("GOBBLERS_SMALL_NOTEBOOKS", "1")
    NotebookClient(notebook).execute()
    assert plots() == committed > 0


def test_maskable_ppo_trains_in_subprocesses_and_is_examined(solver):
    flags = ("--steps", "2048", "--positions", "500", "--games", "20")
    command = [sys.executable, ROOT / "examples/maskable_ppo.py", *flags]
    printed = subprocess.check_output(command, text=True)
    assert re.search(r"Exam mistakes: \d", printed)
    assert "Elo of ppo" in printed
