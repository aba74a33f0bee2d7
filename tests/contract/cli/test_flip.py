"""`unshortcut pairs`, and `unshortcut flip` on a file of pairs."""

from pathlib import Path

import polars as pl
import pytest

from tests.contract.cli.commands import get_column, run_command, run_json

SOURCE_TEXT = "=Pizza 0, and a pizzazz of ICE CREAM"
UNCHANGED = {("no", "no"): 150, ("yes", "yes"): 150}


def write_pairs(counts, **columns):
    """Write pairs.csv from the pair count of each (prediction without, prediction with)."""
    pairs = [pair for pair, count in counts.items() for _ in range(count)]
    rows = [
        (index, "food", side, f"text {index} {side}", prediction)
        for index, pair in enumerate(pairs)
        for side, prediction in zip(["without", "with"], pair, strict=True)
    ]
    frame = pl.DataFrame(rows, ["pair", "concept", "side", "text", "prediction"], orient="row")
    frame.with_columns(**columns).write_csv("pairs.csv")


@pytest.mark.parametrize(
    ("options", "with_concept", "without_concept"),
    [
        (["--swap", "pizza=book"], SOURCE_TEXT, "=Book 0, and a pizzazz of ICE CREAM"),
        (["--swap", "ice cream=ink"], SOURCE_TEXT, "=Pizza 0, and a pizzazz of INK"),
    ],
)
def test_an_external_model_is_tested_with_pairs_and_flip(options, with_concept, without_concept):
    texts = [SOURCE_TEXT.replace("0", str(index)) for index in range(40)]
    pl.DataFrame({"text": [*texts, "no match"]}).write_csv("texts.csv")
    command = ["pairs", "texts.csv", "--concept", "food", *options]
    assert run_command(*command, "pairs.jsonl").exit_code == 0
    pairs = pl.read_ndjson("pairs.jsonl")
    assert pairs.height == 80
    first_pair = dict(pairs.filter(pair=pairs["pair"][0]).select("side", "text").rows())
    assert first_pair == {"with": with_concept, "without": without_concept}

    assert run_command(*command, "pairs.csv").exit_code == 0
    pairs = pl.read_csv("pairs.csv")
    assert pairs["text"].str.starts_with(" =").all()
    assert run_command(*command, "pairs.csv").exit_code == 2
    pairs.with_columns(prediction=(pl.col("side") == "with").cast(int)).write_csv("scored.csv")
    output = run_json("flip", "scored.csv", "--gate", "--html", "page.html", exit_code=1)
    assert get_column(output, "changed") == {"food": 100}
    assert get_column(output, "verdict") == {"food": "shortcut"}
    assert "food" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("counts", "columns", "options", "verdict", "exit_code"),
    [
        ({**UNCHANGED, ("no", "yes"): 40}, {}, [], "shortcut", 1),
        ({**UNCHANGED, ("yes", "no"): 40}, {}, [], "shortcut", 1),
        (UNCHANGED, {}, [], "clear", 0),
        (UNCHANGED, {"group": pl.col("pair") % 5}, [], "inconclusive", 1),
        ({("no", "no"): 10, ("yes", "yes"): 10}, {}, [], "inconclusive", 1),
        ({("no", "no"): 10, ("yes", "yes"): 10}, {}, ["--accept-weak"], "inconclusive", 0),
        ({("no", "no"): 25, ("yes", "yes"): 25}, {}, [], "inconclusive", 0),
        ({("no", "no"): 25, ("yes", "yes"): 25}, {}, ["--fail-on-inconclusive"], "inconclusive", 1),
    ],
)
def test_flip_verdict_and_exit_code(counts, columns, options, verdict, exit_code):
    write_pairs(counts, **columns)
    output = run_json("flip", "pairs.csv", "--gate", *options, exit_code=exit_code)
    assert get_column(output, "verdict") == {"food": verdict}


@pytest.mark.parametrize(("baseline", "exit_code"), [(pl.col("prediction"), 0), (pl.lit("no"), 1)])
def test_flip_with_a_baseline_fails_on_a_new_shortcut_only(baseline, exit_code):
    write_pairs({**UNCHANGED, ("no", "yes"): 40}, old=baseline)
    run_json("flip", "pairs.csv", "--gate", "--baseline", "old", exit_code=exit_code)


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(["1,c,with,a,0,x", "1,c,with,b,1,x"], id="repeated side"),
        pytest.param(["1,c,with,a,0,x"], id="missing side"),
        pytest.param(["1,c,with,a,0,x", "1,c,without,b,,x"], id="missing prediction"),
        pytest.param(["1,c,with,a,0,x", "1,c,without,b,1,y"], id="two labels"),
        pytest.param(["1,,with,a,0,x", "1,c,without,b,1,x"], id="missing concept"),
    ],
)
def test_a_malformed_pair_exits_with_2(rows):
    valid_lines = ["pair,concept,side,text,prediction,label", "0,c,with,y,0,x", "0,c,without,z,1,x"]
    Path("valid.csv").write_text("\n".join(valid_lines))
    Path("malformed.csv").write_text("\n".join([*valid_lines, *rows]))
    assert run_command("flip", "valid.csv").exit_code == 0
    assert run_command("flip", "malformed.csv").exit_code == 2


@pytest.mark.parametrize("concept", ["tea", "coffee"])
def test_the_side_with_has_the_swapped_word_that_names_the_concept(concept):
    pl.DataFrame({"text": ["I like tea", "No tea today"]}).write_csv("texts.csv")
    options = ["--concept", concept, "--swap", "tea=coffee"]
    assert run_command("pairs", "texts.csv", "pairs.csv", *options).exit_code == 0
    pairs = pl.read_csv("pairs.csv")
    assert pairs.height == 4
    assert (pairs["text"].str.contains(concept) == (pairs["side"] == "with")).all()
