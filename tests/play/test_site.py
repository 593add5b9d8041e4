"""The static site: exporting it, and what a browser keeps of it."""

import io
import json
import os
import re
import resource
import shutil

import pytest
from helpers import ROOT, run
from PIL import Image
from playwright.sync_api import expect

from gobblers.agents import Ladder, NetPlayer, Tier, load_player
from gobblers.training.evaluation import match


@pytest.fixture
def own_ladder(untrained, tmp_path):
    return Ladder((Tier(0, None, NetPlayer(untrained, 0)),)).save(tmp_path / "own")


@pytest.mark.extended
def test_under_500_kb_load_before_the_first_move_is_answered(visit, site):
    got = set()
    tab = visit(site, prepare=lambda page: page.on("response", lambda r: got.update([r])))
    tab.play("L@b2")
    expect(tab.figure("plies_left")).to_have_text("58")
    assert sum(response.url.endswith(".bin") for response in got) == 1
    assert sum(len(response.body()) for response in got) < 500_000


@pytest.mark.extended
@pytest.mark.parametrize(("earlier", "best"), [(2, "4"), (7, "7")])
def test_the_portable_ladders_streaks_move_to_the_default_one(earlier, best, visit, site):
    entries = json.loads((ROOT / "tests/play/storage-v1.json").read_text())
    tab = visit(site)
    tab.store(entries | {"gobblers:default:best": {"version": 1, "best": earlier}})
    tab.reload()
    assert tab.figures("streak", "best", "plies_left") == ["3", best, "57"]
    expect(tab.locator("#difficulty")).to_have_text("Normal")


@pytest.mark.extended
def test_it_can_be_installed_and_then_plays_offline(visit, exported, hosted, monkeypatch):
    tab = visit(hosted(exported), service_workers="allow")
    tab.evaluate("navigator.serviceWorker.ready.then(() => {})")
    manifest = tab.context.new_cdp_session(tab.page).send("Page.getAppManifest")
    assert (manifest["errors"], json.loads(manifest["data"])["display"]) == ([], "standalone")
    assert Image.open(io.BytesIO(tab.request.get(tab.url + "icon.png").body())).size == (512, 512)

    monkeypatch.setattr("http.server.SimpleHTTPRequestHandler.do_GET", lambda _: None)  # hangs up
    tab.context.new_cdp_session(tab.page).send("Network.clearBrowserCache")
    tab.go_to("L@b2", wins=8)
    assert tab.figures("tier", "plies_left") == ["6/6", "58"]


@pytest.mark.extended
@pytest.mark.parametrize("service_workers", ["block", "allow"])
def test_an_open_tab_recovers_from_an_export_with_another_ladder(
    service_workers, own_ladder, cli, visit, hosted, tmp_path
):
    folder = tmp_path / "site"
    cli("export", "--web", folder)
    for file in folder.iterdir():  # the host tells files apart by the second
        os.utime(file, (1e9, 1e9))
    tab = visit(hosted(folder), service_workers=service_workers)
    if service_workers == "allow":
        tab.evaluate("navigator.serviceWorker.ready.then(() => {})")
    tab.go_to("L@a1 S@a3 L@b1 S@b3")
    cli("export", "--web", folder, "--ladder", own_ladder)
    tab.play("M@c1")
    tab.press("Next round")
    if service_workers == "allow":  # it has a copy of the net, and plays on until it looks again
        expect(tab.news).to_contain_text("The AI played")
        tab.evaluate("onfocus()")
    expect(tab.locator("#difficulty")).to_have_text("Custom")
    tab.play("L@b2")
    expect(tab.figure("plies_left")).to_have_text("58")


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_an_export_refreshes_its_own_files_and_no_others(own_ladder, cli, refused, tmp_path):
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / "index.html").write_text("mine")
    assert "index.html' is not as an export wrote it" in refused("export", "--web", folder)
    assert contents(folder) == {"index.html": b"mine"}

    (folder / "index.html").rename(folder / "about.html")
    assert cli("export", "--web", folder).code == 0
    assert cli("export", "--web", folder, "--ladder", own_ladder).code == 0
    assert cli("export", "--web", tmp_path / "new/site", "--ladder", own_ladder).code == 0
    assert contents(folder) == contents(tmp_path / "new/site") | {"about.html": b"mine"}

    [style] = folder.glob("page-*.css")
    style.write_text("edited")
    assert style.name in refused("export", "--web", folder)
    (folder / "gobblers-export.json").write_text("[]")
    assert "no record of an export" in refused("export", "--web", folder)


def test_an_export_that_a_full_disk_cuts_short_changes_nothing(own_ladder, cli, tmp_path):
    def fill_the_disk():  # the own ladder's net fits, and a shipped one does not
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    folder = tmp_path / "site"
    cli("export", "--web", folder, "--ladder", own_ladder)
    before = contents(folder)
    done = run("export", "--web", folder, preexec_fn=fill_the_disk)
    assert (done.returncode, "cannot write" in done.stderr, contents(folder)) == (1, True, before)
    assert cli("export", "--web", folder, "--ladder", "gentle").code == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"--web site --ladder {ROOT}/tests/formats/v1/ladder.toml", "search"),
        ("--web file/site", "cannot write"),
        ("--web file", "cannot write"),
        ("tier:1 --web site", "give either"),
        ("tier:1", "give either"),
        ("--onnx net.onnx", "give either"),
    ],
)
def test_a_bad_export_gets_one_line_and_writes_nothing(
    arguments, cause, refused, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").write_text("mine")
    assert cause in refused("export", *arguments.split())
    assert contents(tmp_path) == {"file": b"mine"}


@pytest.mark.parametrize("ladder", ["default", "gentle"])
def test_an_onnx_export_of_a_tier_is_refused_and_names_its_net(ladder, refused, tmp_path):
    error = refused("export", " Tier:3", "--ladder", ladder, "--onnx", tmp_path / "n.onnx")
    assert "--web" in error
    named = load_player(error.split()[-1]).checkpoint.weights["head.bias"]
    assert (named == load_player("tier:3", ladder=ladder).checkpoint.weights["head.bias"]).all()
    assert not list(tmp_path.iterdir())


def test_vectors_never_replace_a_log(refused, tmp_path):
    match("random", "random", 2, record=tmp_path / "r.jsonl")
    assert "it is kept" in refused("export", "--vectors", tmp_path / "r.jsonl")


@pytest.mark.parametrize("renames", range(12))
def test_a_killed_export_leaves_a_whole_site_and_the_next_finishes_it(
    renames, own_ladder, exported, cli, tmp_path, monkeypatch
):
    folder = shutil.copytree(exported, tmp_path / "site")
    states = []  # what a kill before each rename or deletion would leave

    def noting(change):
        def note_and_change(*arguments, **options):
            states.append(contents(folder))
            return change(*arguments, **options)

        return note_and_change

    with monkeypatch.context() as patch:
        patch.setattr("os.rename", noting(os.rename))
        patch.setattr("os.unlink", noting(os.unlink))
        cli("export", "--web", folder, "--ladder", own_ladder)
    left = states[renames * (len(states) - 1) // 11]
    shutil.rmtree(folder)
    folder.mkdir()
    for name, content in left.items():
        (folder / name).write_bytes(content)

    for name in ("index.html", "worker.js", "site.json", "ladder.json"):
        named = re.findall(r"[\w-]+-[0-9a-f]{12}\.\w+", left[name].decode())
        assert set(named) <= left.keys()
    assert cli("export", "--web", folder).code == 0
    assert contents(folder) == contents(exported)
