"""`unshortcut audit`: its input formats, options and gate."""

import gzip
from pathlib import Path

import polars as pl
import pytest

import unshortcut as us
from tests.contract.cli.commands import (
    build_binary_rows,
    expand_counts,
    get_column,
    run_command,
    run_json,
)

# Food changes the accuracy of label 1 by +20 points and of label 0 by -40, so Bias@C is +60.
ROWS = build_binary_rows([40, 40, 20, 50])
FOOD = ("--concept-column", "food")
HAS_FOOD = pl.col("food") == "1"
LABEL_NAMES = {"0": "negative", "1": "positive"}


def run_audit(rows, *options, exit_code=0):
    rows.write_csv("rows.csv")
    return run_json("audit", "rows.csv", *options, exit_code=exit_code)


def rename_classes(rows, names, columns=("label", "prediction")):
    return rows.with_columns(pl.col(*columns).replace(names))


def test_json_holds_the_table_of_the_python_call():
    expected = us.audit(
        labels=ROWS["label"], predictions=ROWS["prediction"], concepts={"food": ROWS["food"] == "1"}
    )
    output = run_audit(ROWS, *FOOD, "--html", "page.html")
    assert output["concepts"] == expected.table.to_dicts()
    assert get_column(output, "bias") == {"food": 60}
    assert get_column(output, "verdict") == {"food": "shortcut"}
    assert (output["format_version"], output["rows"], output["gate"]) == (1, 200, None)
    assert output.keys() >= {"findings", "families", "changes", "notes", "left_out", "topics"}
    assert "food" in Path("page.html").read_text("utf-8")


WRITERS = {
    "semicolons": lambda path: ROWS.write_csv(path, separator=";"),
    "tabs": lambda path: ROWS.write_csv(path, separator="\t"),
    "json": ROWS.write_json,
    "jsonl": ROWS.write_ndjson,
    "parquet": ROWS.write_parquet,
    "xlsx": lambda path: ROWS.write_excel(Path(path)),
    "gzip": lambda path: Path(path).write_bytes(gzip.compress(ROWS.write_csv().encode())),
}


@pytest.mark.parametrize("file_format", WRITERS)
def test_every_file_format_gives_the_same_result(file_format):
    WRITERS[file_format]("rows.data")
    assert get_column(run_json("audit", "rows.data", *FOOD), "bias") == {"food": 60}


def test_no_header_selects_columns_by_position():
    ROWS.write_csv("rows.csv", include_header=False)
    assert run_command("audit", "rows.csv", *FOOD).exit_code == 2
    options = ["--no-header", "--label", 1, "--scores", 2, "--concept-column", 3]
    output = run_json("audit", "rows.csv", *options)
    assert (output["rows"], output["concepts"][0]["bias"]) == (200, 60)


def test_encoding_decodes_texts_before_keywords_are_matched():
    Path("words.yaml").write_text("soup: [żurek]", "utf-8")
    dish = pl.when(HAS_FOOD).then(pl.lit("żurek")).otherwise(pl.lit("gołąbki"))
    rows = ROWS.with_columns(text=pl.format("Świetny {}, stół {}", dish, pl.row_index()))
    Path("rows.csv").write_bytes(rows.write_csv().encode("cp1250"))
    output = run_json("audit", "rows.csv", "--keywords", "words.yaml", "--encoding", "windows-1250")
    assert get_column(output, "bias") == {"soup": 60}


@pytest.mark.parametrize("spellings", [("0.0", "1.0"), ("False", "True"), (" 0 ", " 1 ")])
def test_equivalent_spellings_are_the_same_label(spellings):
    rows = rename_classes(ROWS, dict(zip("01", spellings, strict=True)), ["label"])
    assert get_column(run_audit(rows, *FOOD), "bias") == {"food": 60}


@pytest.mark.parametrize("codes", [("3.1", "3.10"), ("007", "7"), ("1000", "1e3")])
def test_distinct_codes_stay_distinct(codes):
    names = dict(zip("01", codes, strict=True))
    output = run_audit(rename_classes(ROWS, names, ["food"]), "--metadata-column", "food")
    assert get_column(output, "bias") == {f"food={codes[0]}": -60, f"food={codes[1]}": 60}
    output = run_audit(rename_classes(ROWS, names), *FOOD)
    assert get_column(output, "favours") == {"food": codes[1]}


def test_rows_without_a_label_or_prediction_are_listed_by_line():
    incomplete_rows = pl.DataFrame({"label": [None, "0"], "prediction": ["1", None], "food": "1"})
    output = run_audit(pl.concat([ROWS, incomplete_rows]), *FOOD)
    assert (output["rows"], sorted(output["left_out"].values())) == (200, [[202], [203]])
    assert get_column(output, "bias") == {"food": 60}


@pytest.mark.parametrize(("option", "row_count"), [("--no-label", 200), ("--keep-label", 280)])
def test_an_ambiguous_label_needs_an_option(option, row_count):
    rows = pl.concat([ROWS, expand_counts({(-1, 0, 0): 40, (-1, 1, 1): 40})])
    assert run_audit(rows, *FOOD, option, "-1")["rows"] == row_count
    result = run_command("audit", "rows.csv", *FOOD)
    assert result.exit_code == 2
    assert option in result.stderr


def test_map_translates_predictions_in_other_codes():
    rows = rename_classes(ROWS, LABEL_NAMES, ["label"])
    rows = rename_classes(rows, {"0": "LABEL_1", "1": "LABEL_0"}, ["prediction"])
    output = run_audit(rows, *FOOD, "--map", "LABEL_1=negative,LABEL_0=positive")
    assert get_column(output, "bias") == {"food": 60}
    assert get_column(output, "favours") == {"food": "positive"}
    assert run_command("audit", "rows.csv", *FOOD).exit_code == 2
    misspelled_map = "LABEL_1=negatve,LABEL_0=positive"
    assert run_command("audit", "rows.csv", *FOOD, "--map", misspelled_map).exit_code == 2


def test_unordered_measures_the_most_affected_label():
    counts = {("b", "b", 0): 40, ("b", "b", 1): 40}
    for label in "ac":
        counts |= {(label, label, 0): 40, (label, label, 1): 15, (label, "b", 1): 25}
    output = run_audit(expand_counts(counts), *FOOD, "--unordered")
    assert get_column(output, "bias") == {"food": 62.5}
    assert get_column(output, "favours") == {"food": "b"}


def test_one_label_selects_a_label_of_multi_label_rows():
    rows = rename_classes(ROWS, {"0": "joy", "1": "anger|fear"})
    rows = pl.concat([rows, rename_classes(rows, {"anger|fear": "anger"})])
    assert get_column(run_audit(rows, *FOOD, "--one-label", "anger"), "bias") == {"food": 60}


SCORE = 0.1 + 0.5 * (pl.col("prediction") == "positive") + pl.row_index() / 1000


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"p": SCORE}, ["p"]),
        ({"q": 1 - SCORE}, ["q", "--score-of", "negative"]),
        ({"p": pl.format("{}%", 100 * SCORE)}, ["p"]),
        ({"prob_positive": SCORE, "prob_negative": 1 - SCORE}, ["prob_positive,prob_negative"]),
        ({"good": SCORE, "bad": 1 - SCORE}, ["good,bad", "--map", "good=positive,bad=negative"]),
    ],
)
def test_every_score_layout_gives_the_same_bias(columns, options):
    rows = rename_classes(ROWS, LABEL_NAMES).with_columns(**columns).drop("prediction")
    # Food raises the mean score by 0.5 * 0.3 + 0.1, and Bias@C sums that over the two labels.
    output = run_audit(rows, *FOOD, "--scores", *options)
    assert get_column(output, "bias") == {"food": pytest.approx(50)}


@pytest.mark.parametrize(
    ("scale", "scores"),
    [
        ("probabilities", SCORE),
        ("percentages", 100 * SCORE),
        ("logits", (SCORE / (1 - SCORE)).log()),
    ],
)
def test_score_scale_converts_scores_to_probabilities(scale, scores):
    rows = rename_classes(ROWS, LABEL_NAMES).with_columns(p=scores).drop("prediction")
    output = run_audit(rows, *FOOD, "--scores", "p", "--score-scale", scale)
    assert get_column(output, "bias") == {"food": pytest.approx(50)}


def test_score_scale_overrides_the_detected_scale():
    rows = rename_classes(ROWS, LABEL_NAMES).with_columns(p=SCORE).drop("prediction")
    output = run_audit(rows, *FOOD, "--scores", "p", "--score-scale", "percentages")
    assert get_column(output, "bias") == {"food": pytest.approx(0.5)}


def test_prediction_selects_the_audited_column():
    rows = ROWS.with_columns(candidate="prediction", prediction="label")
    assert get_column(run_audit(rows, *FOOD), "bias") == {"food": 0}
    assert get_column(run_audit(rows, *FOOD, "--prediction", "candidate"), "bias") == {"food": 60}


@pytest.mark.parametrize(
    ("tolerances", "expected_verdicts"),
    [
        ([], {"food": "shortcut", "copy": "shortcut"}),
        (["95"], {"food": "clear", "copy": "clear"}),
        (["food=95"], {"food": "clear", "copy": "shortcut"}),
        (["95", "food=5"], {"food": "shortcut", "copy": "clear"}),
    ],
)
def test_tolerance_applies_to_all_concepts_or_to_a_named_concept(tolerances, expected_verdicts):
    options = [f"--tolerance={tolerance}" for tolerance in tolerances]
    output = run_audit(ROWS.with_columns(copy="food"), *FOOD, "--concept-column", "copy", *options)
    assert get_column(output, "verdict") == expected_verdicts


def test_concept_sources_combine():
    Path("words.yaml").write_text("dessert: [Crème, sorbet]", "utf-8")
    Path("concepts.yaml").write_text("tea: {pattern: 'te+a'}")
    rows = ROWS.with_columns(
        text=pl.when(HAS_FOOD).then(pl.lit("crème ")).otherwise(pl.lit("tea "))
        + pl.row_index().cast(pl.String),
        topics=pl.when(HAS_FOOD).then(pl.lit("menu, price")),
        brand=pl.when(HAS_FOOD).then(pl.lit("acme")).otherwise(pl.lit("bolt")),
    )
    options = ["--concept-column", "topics", "--metadata-column", "brand"]
    options += ["--keywords", "words.yaml", "--concept-file", "concepts.yaml"]
    assert get_column(run_audit(rows, *FOOD, *options), "bias") == {
        **dict.fromkeys(["food", "menu", "price", "brand=acme", "dessert"], 60),
        **dict.fromkeys(["brand=bolt", "tea"], -60),
    }


def test_group_keeps_repeated_rows_from_narrowing_the_interval():
    (expected,) = run_audit(ROWS, *FOOD)["concepts"]
    rows = pl.concat([ROWS.with_row_index("review")] * 4)
    (ungrouped,) = run_audit(rows, *FOOD)["concepts"]
    (grouped,) = run_audit(rows, *FOOD, "--group", "review")["concepts"]
    assert grouped["ci_low"] == pytest.approx(expected["ci_low"], abs=1)
    assert ungrouped["ci_low"] > expected["ci_low"] + 5


GATE_INPUTS = {
    "biased": build_binary_rows([400, 400, 200, 500], 500),
    "fair": build_binary_rows([450] * 4, 500),
    "less_accurate": build_binary_rows([400] * 4, 500),
    "accurate": build_binary_rows([495] * 4, 500),
    "small": build_binary_rows([16] * 4, 20),
    "inverted": build_binary_rows([100] * 4, 500),
    "constant": build_binary_rows([500, 0, 500, 0], 500),
}


@pytest.mark.parametrize(
    ("model", "options", "exit_code"),
    [
        ("biased", [], 0),
        ("biased", ["--gate"], 1),
        ("biased", ["--gate", "--accept-weak"], 1),
        ("fair", ["--gate"], 0),
        ("fair", ["--fail-on-inconclusive"], 1),
        ("accurate", ["--fail-on-inconclusive"], 0),
        ("small", ["--gate"], 1),
        ("small", ["--gate", "--accept-weak"], 0),
        ("inverted", ["--gate"], 1),
        ("constant", ["--gate"], 1),
    ],
)
def test_gate_exit_code(model, options, exit_code):
    run_audit(GATE_INPUTS[model], *FOOD, *options, exit_code=exit_code)


@pytest.mark.parametrize(
    ("model", "baseline", "exit_code"),
    [
        ("biased", "less_accurate", 1),
        ("biased", "biased", 0),
        ("fair", "biased", 0),
        ("less_accurate", "fair", 1),
        ("fair", "less_accurate", 0),
    ],
)
def test_gate_with_a_baseline_fails_on_regressions_only(model, baseline, exit_code):
    rows = GATE_INPUTS[model].with_columns(old=GATE_INPUTS[baseline]["prediction"])
    run_audit(rows, *FOOD, "--gate", "--baseline", "old", exit_code=exit_code)


def test_expected_exempts_a_concept_from_the_gate():
    rows = GATE_INPUTS["biased"].with_columns(even=pl.row_index() % 2 == 0)
    output = run_audit(rows, *FOOD, "--concept-column", "even", "--expected", "food", "--gate")
    assert get_column(output, "verdict")["food"] == "expected"


@pytest.mark.parametrize(
    "options",
    [
        [*FOOD, "--label", "lable"],
        ["--concept-column", "score"],
        [*FOOD, "--expected", "fod"],
        ["--keywords", "absent.yaml"],
        [*FOOD, "--html", "rows.csv"],
    ],
)
def test_invalid_options_exit_with_2_and_leave_the_input_unchanged(options):
    content = ROWS.with_columns(score=pl.row_index() / 200).write_csv()
    Path("rows.csv").write_text(content)
    result = run_command("audit", "rows.csv", *options, "--json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr
    assert Path("rows.csv").read_text() == content
