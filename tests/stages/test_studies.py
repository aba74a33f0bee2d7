"""What the stages write for other kinds of study. They run in this process, without DVC."""

import json
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests import idioms
from tests.stages.project import run_stages


@pytest.fixture
def report_of(tmp_path, monkeypatch):
    def run(rows, **sections):
        idioms.write(Path("data"), rows)
        Path(".dvc").mkdir()
        params = {"study": "demo", "data": {"path": "data/demo.csv"}, "models": {"linear": {}}}
        YAML().dump({**params, **sections}, Path("params.yaml"))
        run_stages("configure", "ingest", "discover", "annotate", "rebalance")
        run_stages("train linear", "audit", "select", "report")
        return Path("artifacts/report/index.html").read_text("utf-8")

    monkeypatch.chdir(tmp_path)
    return run


def test_mitigations_on_top_of_a_skew_are_compared_with_it_over_seeds(report_of, capsys):
    page = report_of(
        {"train": 800, "dev": 300, "test": 600},
        concepts={"columns": ["concepts"]},
        training_sets={"skew": 0.5, "methods": ["reweight", "refit", "blind"]},
        seeds=[0, 1],
    )
    assert "refit does not apply to the kind linear" in capsys.readouterr().out
    repairs = json.loads(Path("artifacts/findings.json").read_text("utf-8"))["repairs"]
    removed = {r["method"]: r["recovery"]["removed"] for r in repairs if r["split"] == "test"}
    assert {method for method in removed if removed[method]["ci_low"] > 0} == {"reweight"}
    assert "blind" not in removed  # a column has no spans
    choice = json.loads(Path("artifacts/winner.json").read_text("utf-8"))
    assert choice["recipe"].startswith("linear.reweight")
    assert "'food'" in choice["reason"]
    scores = {item["name"]: item["score"] for item in choice["standings"]}
    assert scores[choice["recipe"]] > scores["linear.skewed"]
    assert not [item for item in choice["standings"] if "original" in item["name"]]
    assert 'id="trade-off"' in page
    assert 'id="repairs"' in page


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_report_scores_discovered_tags_says_what_was_set_aside_and_shows_flips(report_of):
    concepts = {
        "describe": {"parking": "where to leave a car"},
        "discover": 2,
        "reference": ["concepts"],
    }
    rows = {"train": 500, "dev": 60, "test": 100}
    page = report_of(
        rows,
        concepts=concepts,
        training_sets={"methods": [], "concepts": "all"},
        flip={"made_pairs": 60},
    )
    assert "<th>Precision</th>" in page
    assert "Set aside: it looks like the label" in page
    (audit,) = json.loads(Path("artifacts/findings.json").read_text("utf-8"))["audits"]
    assert any(flip["pairs"] > 20 for flip in audit["flips"])
