import numpy as np
import polars as pl
import pytest

import unshortcut as us
from tests.support import (
    audit_json,
    predict_with_food_bias,
    run_audit_command,
    write_predictions_file,
)
from unshortcut.analysis.audit import run_audit
from unshortcut.concepts.concept import Concept, Tags
from unshortcut.data.dataset import Dataset, Predictions, RowGroups
from unshortcut.data.labels import Labels
from unshortcut.evidence.gate import GatePolicy
from unshortcut.evidence.outcomes import LabeledPredictions
from unshortcut.evidence.settings import AuditSettings
from unshortcut.report import findings
from unshortcut.report.messages import format_message


@pytest.fixture(scope="module")
def rows():
    """An innocent model, and tags that find food more readily where it says 1."""
    frame = write_predictions_file(3000)
    food = frame["concepts"].str.contains("food").to_numpy()
    fair = frame["fair"].to_numpy()
    wrong = np.random.default_rng(1).random(len(food)) < np.where(food == fair, 0.05, 0.35)
    return frame.select("text", "label", prediction="fair", food=pl.Series(food ^ wrong))


def audit(rows, **more):
    columns = {"labels": rows["label"], "predictions": rows["prediction"], "texts": rows["text"]}
    return us.audit(**columns, concepts={"food": rows["food"]}, **more)


def fill_sheet(sheet):
    return sheet.with_columns(food=pl.col("text").str.contains("crème"))


@pytest.fixture(scope="module")
def sheet(rows):
    return fill_sheet(audit(rows).rows_to_check(400))


def test_the_order_of_rows_matters_neither_in_the_audit_nor_in_the_sheet(rows, sheet):
    assert fill_sheet(audit(rows.reverse()).rows_to_check(400)).equals(sheet)
    again = audit(rows.reverse(), checked=sheet.sort("text").to_pandas())
    assert again.findings[0].bias == pytest.approx(audit(rows, checked=sheet).findings[0].bias)


def test_a_sheet_from_other_texts_is_refused(rows, sheet):
    with pytest.raises(us.InputError, match="drawn from other texts"):
        audit(rows.head(2999), checked=sheet)


def test_the_command_writes_a_sheet_and_reads_it_back(rows, sheet, tmp_path):
    file = tmp_path / "rows.csv"
    out = tmp_path / "checks.csv"
    rows.with_columns(text="=" + pl.col("text")).write_csv(file)
    arguments = file, "--concept-column", "food"
    writing = *arguments, "--to-check", out, "--check-rows", 400
    assert "Wrote 400 rows" in run_audit_command(*writing).output
    written = pl.read_csv(out, infer_schema=False)
    assert written.columns == ["check_id", "text", "food", "food_tagged"]
    assert written["text"].str.starts_with(" =").all()
    assert "Name a new file" in run_audit_command(*writing).output

    answers = pl.col("food").replace_strict({True: "Yes", False: "n"})
    fill_sheet(written).with_columns(answers).write_csv(out, separator=";")
    (finding,) = audit_json(*arguments, "--checked", out)["findings"]
    assert finding["bias"] == pytest.approx(audit(rows, checked=sheet).findings[0].bias)
    assert "Name the concepts" in run_audit_command(file, "--checked", out).output


@pytest.mark.parametrize("source", ["local", "llm", "column"])
def test_a_clear_from_machine_tags_says_what_it_assumes(source):
    y_true, present, luck = np.random.default_rng(0).random((3, 30_000))
    y_true = (y_true < 0.5).astype(int)
    predicted = np.where(luck < 0.9, y_true, 1 - y_true)
    groups = RowGroups.from_ids(np.arange(len(y_true)))
    model = LabeledPredictions(
        Dataset(Labels(("0", "1"), "numbers"), y_true, groups), Predictions(predicted)
    )
    tags = Tags(Concept("food", source, "x"), pl.Series(present < 0.5))
    (finding,) = (result := run_audit(model, [tags], AuditSettings())).summary.findings
    assert finding.verdict == "clear"
    lines = [
        findings.describe_verdict(finding),
        findings.explain_finding(finding),
        " ".join(map(format_message, result.check_gate(GatePolicy()).reasons)),
    ]
    assert ["tags" in line for line in lines] == [source != "column"] * 3
    if source != "column":
        max_abs_bound = max(-finding.ci_low, finding.ci_high)
        assert max_abs_bound / (1 - finding.wrong_tags_allowed / 100) == pytest.approx(
            finding.tolerance
        )


@pytest.mark.slow
def test_checks_teach_the_tagger_and_correct_what_it_still_gets_wrong(corpus):
    rows = predict_with_food_bias(corpus).head(200)
    true_tags = rows.select("text", food=pl.col("concepts").str.contains("food")).unique("text")
    columns = {"labels": rows["label"], "predictions": rows["prediction"], "texts": rows["text"]}
    # A list of words that misses most mentions.
    vague = {"food": "soup, bread, rice, tea, salt, milk"}
    first = us.audit(**columns, concepts=vague)
    sheet = first.rows_to_check(100).drop("food").join(true_tags, "text")
    (after,) = us.audit(**columns, concepts=vague, checked=sheet).findings
    (exact,) = us.audit(
        **columns, concepts={"food": rows["concepts"].str.contains("food")}
    ).findings
    assert after.tag_check.accuracy > 100 * (sheet["food"] == sheet["food_tagged"]).mean() + 3
    assert after.ci_low < exact.bias < after.ci_high
