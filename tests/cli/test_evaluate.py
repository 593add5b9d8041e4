"""What `gobblers evaluate` prints and writes."""

import json

import pytest
from helpers import states

from gobblers.training.evaluation.positions import on_side


@pytest.mark.extended
def test_evaluate_takes_the_new_measures_and_writes_mistakes_that_analyse_reads(
    solver, cli, tmp_path
):
    flags = ("tier:3", "--only", "exam", "Census", "values", "--positions", 200, "--split", "test")
    flags += ("--census", "deep-sample", "--mistakes", tmp_path / "wrong.txt")
    report = json.loads(cli("evaluate", *flags, "--json").out)
    measured = report["players"]["tier:3"]
    assert (report["census"], report["split"]) == ("deep-sample", "test")
    assert "# tier:3, 0 simulations, census (deep-sample)\n" in (tmp_path / "wrong.txt").read_text()
    assert list(measured["values"]) == ["won", "drawn", "lost"]
    assert "9" in measured["census"]["by_distance"] and "3" not in measured["census"]["by_distance"]
    analysed = cli("analyse", "--json", stdin=(tmp_path / "wrong.txt").read_text()).out.splitlines()
    assert len(analysed) == sum(measured[key]["mistakes"]["count"] for key in ("exam", "census"))
    assert on_side(states(*(json.loads(line)["position"] for line in analysed)), "test").all()
    assert f"{measured['values']['won']['error']:.3f}" in cli("evaluate", *flags).out


@pytest.mark.extended
def test_evaluate_prints_tables_or_json(solver, cli):
    flags = ("tier:2", "lookahead:3", "--positions", 300, "--games", 20)
    report = json.loads(cli("evaluate", *flags, "--json").out)
    measured = report["players"]["tier:2"]
    assert (measured["exam"]["mistakes"]["total"], len(measured["certificates"])) == (300, 28)
    assert len(measured["habits"]) == 7
    assert list(report["arena"]["ratings"]) == ["random", "lookahead:2", "tier:2", "lookahead:3"]
    tables = cli("evaluate", *flags).out
    assert f"{measured['exam']['mistakes']['rate']:.2%}" in tables
    assert measured["exam"]["worst"][0]["position"] in tables
