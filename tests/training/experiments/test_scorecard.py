import csv
import dataclasses
import json
import shutil

import own_nets
import pytest

from gobblers.agents import NetPlayer, load_player
from gobblers.env import GobblersError
from gobblers.training import Scorecard, report
from gobblers.training.evaluation import census, exam
from gobblers.training.experiments.card import read_card

SMALL = {"positions": 60, "simulations": 4}


@pytest.fixture
def filled(solver, tmp_path):
    """Two arms of two seeds, in `runs`."""
    for arm, players in {"weak": ["random", "casual"], "strong": ["lookahead:2", "tier:6"]}.items():
        for seed, last in enumerate(players):
            card = Scorecard(tmp_path / f"runs/{arm}/seed-{seed}", **SMALL)
            card.add("random", seconds=1, flops=1e9, brief=True)
            card.add(last, seconds=2 + seed, flops=2e9)
    return tmp_path / "runs"


def change(folder, **changes):
    dataclasses.replace(read_card(folder), **changes).save(folder)


def made_with(folder, **changes):
    change(folder, made_by=(dataclasses.replace(read_card(folder).made_by[0], **changes),))


def test_any_player_is_examined_as_the_measures_do_it(solver, untrained, tmp_path):
    card = Scorecard(tmp_path / "mine", **SMALL, budgets=[0])
    module = own_nets.Conv()
    players = {
        "casual": load_player("casual"),
        untrained: NetPlayer(untrained, 4),
        module: load_player(module, 4),
    }
    for given, player in players.items():
        row = card.add(given, seconds=1.5)
        assert row["exam_mistakes"] == exam(player, 60).mistakes.rate
        assert row["deep_mistakes"] == census(player, 60, deep=True).mistakes.rate
    budgets = [row.get("budget") for row in Scorecard(tmp_path / "mine").rows]
    assert budgets == [None, 0, 4, 0, 4]
    assert json.loads((tmp_path / "mine/scorecard.json").read_text())["version"] == 1


def test_a_scorecard_refuses_another_run_and_bad_costs(solver, tmp_path):
    card = Scorecard(tmp_path, **SMALL, code=own_nets.Conv)
    card.add("random", seconds=5)
    for costs, cause in [({"seconds": 4}, "another run"), ({"flops": float("nan")}, "flops")]:
        with pytest.raises(GobblersError, match=cause):
            card.add("random", **costs)
    with pytest.raises(GobblersError, match="other code"):
        Scorecard(tmp_path, code=own_nets.wide)
    assert len(card.rows) == 1


def test_report_pools_the_seeds_and_pairs_the_arms(filled, cli):
    found = report(filled)
    rates = {n: exam(load_player(n, 4), 60).mistakes.rate for n in ("random", "casual", "tier:6")}
    assert list(found.arms) == ["weak", "strong"]
    assert found.arms["weak"].final["mistakes"].values == [rates["random"], rates["casual"]]
    assert (
        found.arms["strong"].differences["mistakes"].values[1] == rates["tier:6"] - rates["casual"]
    )
    assert found.arms["weak"].final["seconds"].mean == 2.5
    assert list(report(filled, baseline="strong").arms) == ["strong", "weak"]
    (axes,) = found.plot("deep_mistakes", "flops").axes
    assert (len(axes.lines), len(axes.collections)) == (2, 2)
    assert axes.lines[0].get_ydata()[-1] == pytest.approx(
        found.arms["weak"].final["deep_mistakes"].mean
    )
    assert cli("report", filled, "--measure", "drawn_mistakes", "--against", "flops").code == 0
    assert (filled / "report.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("alter", "label"),
    [
        (lambda run: made_with(run, trainer="0123456789"), "weak [code 0123456]"),
        (lambda run: made_with(run, cores=64), "weak [64 cores]"),
        (lambda run: made_with(run, card="H100"), "weak [H100]"),
        (lambda run: made_with(run, rules="abcdefabc"), "weak [rules abcdefa]"),
        (lambda run: change(run, code={"loss": "1"}), "weak [own code"),
        (lambda run: change(run, settings={"minutes": 1}), "weak [settings"),
    ],
)
def test_runs_of_different_origins_are_never_pooled(alter, label, filled):
    alter(filled / "weak/seed-1")
    arms = report(filled).arms
    assert [arm.seeds for arm in arms.values()] == [[0], [1], [0, 1]]
    assert list(arms)[1].startswith(label)


def test_a_seed_whose_program_ended_early_is_in_no_mean(filled):
    whole = report(filled).arms["weak"].final
    Scorecard(filled / "weak/seed-2", **SMALL).add("random", seconds=1, flops=1e8)
    found = report(filled)
    assert found.arms["weak"].final == whole
    ((arm, seed, cause),) = found.left_out
    assert (arm, seed, "seems unfinished" in cause) == ("weak", 2, True)


def test_a_baseline_that_is_left_out_is_refused(filled):
    Scorecard(filled / "other", positions=61).add("random")
    with pytest.raises(GobblersError, match="baseline 'other' is left out: its last net"):
        report(filled, baseline="other")


def test_the_table_and_the_plot_name_the_players_without_our_search(filled, untrained):
    Scorecard(filled / "net", **SMALL).add(untrained, seconds=1)
    found = report(filled)
    assert found.tables()[0].title.endswith("without our search: weak, strong")
    assert "Without our search: weak, strong" in found.plot().get_suptitle()


def test_a_run_that_cannot_be_compared_is_listed_and_hides_no_other(filled, cli):
    change(filled / "weak/seed-0", failure="the loss became NaN")
    Scorecard(filled / "other", positions=61).add("random")
    shutil.copytree(filled / "strong", filled / "broken")
    (filled / "broken/seed-0/scorecard.json").write_text("{")
    change(filled / "broken/seed-1", is_finished=False)
    done = cli("report", filled)
    assert (done.code, "cannot read" in done.err, "no plot" in done.err) == (0, True, False)
    for words in ("NaN", "unfinished", "not examined on 60 positions"):
        assert words in done.out
    assert list(report(filled, positions=61).arms) == ["other"]


def test_long_and_odd_names_fit_100_columns_and_stay_text(filled, cli):
    (filled / "weak").rename(filled / ("=$\\frac$," + "net.width=128," * 8))
    done = cli("report", filled)
    assert (max(map(len, done.out.splitlines())) <= 100, "no plot" in done.err) == (True, False)
    assert next(csv.DictReader((filled / "results.csv").open()))["arm"].startswith("'=")


@pytest.mark.parametrize("is_ours_resaved", [False, True])
def test_a_file_that_is_not_as_we_wrote_it_is_kept(is_ours_resaved, filled):
    content = b"name,score\nAda,3\n"
    if is_ours_resaved:
        report(filled)
        content = (filled / "results.csv").read_bytes().replace(b"\n", b"\r\n")
    (filled / "results.csv").write_bytes(content)
    for seconds in (8, 9):
        Scorecard(filled / "weak/seed-0", **SMALL).add("casual", seconds=seconds)
        rows = report(filled).rows
        assert len((filled / "results-2.csv").read_text().splitlines()) == len(rows) + 1
    assert (filled / "results.csv").read_bytes() == content
    assert not (filled / "results-3.csv").exists()


def test_report_refuses_a_folder_without_scorecards(refused, tmp_path):
    assert "no scorecard" in refused("report", tmp_path)
    assert "no folder" in refused("report", tmp_path / "missing")
