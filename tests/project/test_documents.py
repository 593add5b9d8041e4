"""What the docs, the notebooks and the example show really runs."""

import importlib
import re
import shlex
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import nbformat
import pytest
import safetensors.numpy
from helpers import ROOT, copy_source, python_with
from nbclient import NotebookClient

from benchmarks.stand_in import simulated_log
from gobblers.agents import Ladder, load_player
from gobblers.training import load_settings
from gobblers.training.evaluation import people_report
from tools import pictures, reference

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "checkpoints/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]


def snippets(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.extended
@pytest.mark.parametrize("page", [*filter(snippets, PAGES)], ids=lambda page: page.name)
def test_python_snippets(page, solver, tmp_path):
    subprocess.run([sys.executable, "-c", "\n".join(snippets(page))], cwd=tmp_path, check=True)


def test_the_settings_in_the_docs_and_the_ablations_are_valid(tmp_path):
    (text,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/training.md").read_text(), re.DOTALL)
    (tmp_path / "shown.toml").write_text(text)
    files = [tmp_path / "shown.toml", *ROOT.glob("benchmarks/ablations/**/*.toml")]
    assert len(set(map(load_settings, files))) == len(files) > 10


def test_the_reference_is_what_make_docs_writes_and_has_every_public_name():
    page = (ROOT / "docs/reference.md").read_text()
    assert page == reference.page(), "run make docs"
    for module in map(importlib.import_module, reference.MODULES):
        assert all(f"### {name}\n" in page for name in reference.public_names(module))


def test_the_tutorials_commands_run(solver, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"```sh\ngobblers (.*)\n", (ROOT / "docs/tutorial.md").read_text())
    small = {
        "train": "--preset smoke --minutes 0.02",
        "evaluate": "--positions 100",
        "tiers": "--games 4 --positions 20",
    }
    assert len(commands) == 8
    for words in map(shlex.split, commands):
        assert cli(*words, *small.get(words[0], "").split()).code == 0


@pytest.mark.extended
def test_the_manual_goes_from_a_simulated_players_rounds_to_a_retuned_site(
    solver, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tiers.md").read_text(), re.DOTALL)
    commands = [shlex.split(line)[1:] for block in blocks for line in block.splitlines()]
    assert len(commands) == 5
    for words in commands:
        if "rounds.jsonl" in words and not Path("rounds.jsonl").exists():
            simulated_log(Path("rounds.jsonl"), "lookahead:1", Ladder.load("easy"), 300)
        small = ["--games", 20, "--positions", 20] if words[0] == "tiers" else []
        assert cli(*words, *small).code == 0
    assert Ladder.load("retuned").digest in Path("site/ladder.json").read_text()


@pytest.mark.extended
def test_a_command_draws_every_picture_that_the_manual_shows(tmp_path, home):
    pictures.draw_all(tmp_path)
    shown = {name for page in PAGES for name in re.findall(r"pictures/([\w.-]+)", page.read_text())}
    assert {file.name for file in tmp_path.iterdir()} == shown
    assert (tmp_path / "search.svg").read_text() == (pictures.PICTURES / "search.svg").read_text()


def test_the_reference_shows_a_round_that_counts(tmp_path):
    (line,) = re.findall(r"```json\n(.*?)```", (ROOT / "docs/reference.md").read_text(), re.DOTALL)
    (tmp_path / "r.jsonl").write_text(line)
    assert people_report(tmp_path / "r.jsonl").rounds == 1


def test_links_lead_somewhere():
    assert snippets(PAGES[0])
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
            file = page.parent / target if target else page
            assert file.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in anchors, (page.name, target, anchor)


@pytest.mark.extended
@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_have_their_plots_and_run_at_a_small_size(path, solver, monkeypatch):
    def plots():
        outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
        return sum("image/png" in output.get("data", {}) for output in outputs)

    notebook = nbformat.read(path, 4)
    committed = plots()
    monkeypatch.setenv("GOBBLERS_SMALL_NOTEBOOKS", "1")
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
    assert plots() == committed > 0


@pytest.mark.extended
def test_the_hosted_notebook_installs_beside_an_images_packages_and_runs(
    solver, tmp_path, monkeypatch
):
    image = tmp_path / "image"  # it has our dependencies, and no Gobblers
    venv.create(image, symlinks=True)
    (packages,) = image.glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "gobblers" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    copy_source(tmp_path / "gobblers")
    monkeypatch.setenv("GOBBLERS_SMALL_NOTEBOOKS", "1")
    notebook = nbformat.read(ROOT / "notebooks/hosted/gpu.ipynb", 4)
    client = NotebookClient(notebook, resources={"metadata": {"path": tmp_path}})
    client.km = client.create_kernel_manager()
    client.km.kernel_spec.argv[0] = str(image / "bin/python")
    client.execute(cleanup_kc=True)
    printed = "".join(
        out.get("text", "") for cell in notebook.cells for out in cell.get("outputs", [])
    )
    assert re.search(
        r"device +cpu +works.*Finished after.*Exam.*the net answers", printed, re.DOTALL
    )
    shown = [
        kind for c in notebook.cells for o in c.get("outputs", []) for kind in o.get("data", {})
    ]
    assert "image/png" in shown
    assert load_player(tmp_path / "gobblers-net.safetensors").checkpoint.training["steps"] > 0
    installed = {
        path.name.partition("-")[0] for path in packages.iterdir() if not path.is_symlink()
    }
    assert installed - {"__pycache__"} == {"gobblers"}


@pytest.mark.extended
def test_maskable_ppo_trains_and_is_rated_examined_and_timed(solver):
    flags = ("--steps", "2048", "--positions", "500", "--games", "20")
    command = [sys.executable, ROOT / "examples/maskable_ppo.py", *flags]
    printed = subprocess.check_output(command, text=True)
    assert re.search(r"Exam mistakes: \d", printed)
    assert re.search(r"nearest to tier 1.*under DummyVecEnv", printed, re.DOTALL)


def walk_through(heading, folder, **variables):
    """Apply a section of docs/changing.md to a copy, run its commands, and return their output."""
    section = (ROOT / "docs/changing.md").read_text().split(f"\n## {heading}\n")[1]
    patch, commands = re.search(r"```diff\n(.*?)```.*?```sh\n(.*?)```", section, re.DOTALL).groups()
    source = copy_source(folder / "source")
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=source, check=True)
    return [
        python_with("-m", *shlex.split(line), path=source, **variables)
        for line in commands.splitlines()
    ]


@pytest.mark.extended
def test_the_new_backup_operator_is_compared_with_the_default(solver, tmp_path):
    (printed,) = walk_through("A new backup operator", tmp_path)
    assert "greed=0.5" in printed
    plain, greedy = (
        safetensors.numpy.load_file(path)["head.weight"]
        for path in sorted(tmp_path.glob("runs/greed/*/seed-0/latest.safetensors"))
    )
    assert (plain != greedy).any()


@pytest.mark.extended
def test_the_variant_is_solved_trained_and_examined_beside_the_usual_table(solver, tmp_path, home):
    analysis, _, examined = walk_through("A variant of the rules", tmp_path)
    assert "With perfect play, dark" in analysis
    assert "dark wins in 13 plies" not in analysis
    assert re.search(r"all +200 ", examined)
    assert len(list(home.glob("exact-values*.bin"))) == 2
