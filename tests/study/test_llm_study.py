"""Every use of an LLM in one study. The scripted server checks the wiring, not the answers."""

import json
import re

import polars as pl
import pytest

import unshortcut as us
from tests import idioms
from tests.llm.server import parse_items, serve_replies
from unshortcut.llm.budget import BudgetError
from unshortcut.models import save_model

pytestmark = pytest.mark.slow  # discovery and the checks on new text need the sentence encoder

KEY = "sk-synthetic-5f2a9c"
ROWS = idioms.reviews({"train": 300, "dev": 60, "test": 60})
ABOUT_FOOD = set(ROWS.filter(pl.col("concepts").str.contains("food"))["text"])
LABELS = dict(ROWS.select("text", "label").rows())
ADDED = " We ordered the pasta and a pizza."


def generate_response(prompt, _):
    if "part of what the labels mean" in prompt:
        return "no"
    if texts := re.findall(r"(?m)^Text: (.*)$", prompt):
        if "Rewrite the next text" in prompt:
            return json.loads(texts[-1]) + ADDED
        return LABELS.get(texts[-1], "positive")
    return "\n".join(
        f"[{tag}] {'food' if text in ABOUT_FOOD else 'none'}" for tag, text in parse_items(prompt)
    )


def run_study(server, directory, **llm):
    params = {
        "llm": {"base_url": server.url, "model": "scripted", "key_variable": "STUDY_KEY", **llm},
        "concepts": {"tagger": "llm", "discover": 1},
        "training_sets": {"methods": ["inject"], "concepts": ["food"], "max_added": 5},
        "flip": {"made_pairs": 0},
        "models": {"linear": {}, "icl": {"endpoint": True, "methods": [], "concepts": []}},
    }
    return us.run_study(ROWS.drop("concepts"), params, folder=directory, verbose=True)


@pytest.mark.exhaustive
def test_an_llm_discovers_tags_rewrites_and_classifies(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("STUDY_KEY", KEY)
    with serve_replies(generate_response) as server:
        with pytest.raises(BudgetError, match="Dry run, so nothing was sent"):
            run_study(server, tmp_path, dry_run=True)
        assert server.requests == []
        result = run_study(server, tmp_path)
        paid = len(server.requests)
        assert run_study(server, tmp_path, dry_run=True).table.equals(result.table)
        assert len(server.requests) == paid

    rows = result.training_rows("linear.inject-food.s0")
    source = rows.filter(pl.col("parent_id").is_null())
    added = rows.filter(origin="generated")
    assert source["concept:food"].to_list() == [text in ABOUT_FOOD for text in source["text"]]
    assert source.height == 300
    assert added.height > 0
    assert added["text"].str.ends_with(ADDED).all()
    assert added["generator"].str.contains("scripted").all()
    assert set(result.table.filter(cell="icl.original.s0")["accuracy"]) == {100}

    assert {request["key"] for request in server.requests} == {f"Bearer {KEY}"}
    save_model(result.model("icl.original.s0"), "icl", tmp_path / "saved")
    result.to_html(tmp_path / "page.html")
    stored = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(stored) > paid
    assert [path for path in stored if KEY.encode() in path.read_bytes()] == []
    assert KEY not in repr([result.to_dict(), rows.rows(), capsys.readouterr()])
