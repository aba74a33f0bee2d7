import numpy as np
import polars as pl
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, true_positive_rate

from tests.support import (
    audit_json,
    predict_with_food_bias,
    run_audit_command,
    write_predictions_file,
)

ROWS = write_predictions_file()
NAMES = ("--concept-column", "concepts")
FOOD = pl.col("concepts").str.contains("food")


@pytest.fixture
def save(tmp_path):
    def save(rows=ROWS, **options):
        rows.write_csv(tmp_path / "rows.csv", **options)
        return tmp_path / "rows.csv"

    return save


def index_by_concept(output, part="findings"):
    return {row["concept"]: row for row in output[part]}


def test_the_terminal_explains_a_finding(save):
    text = " ".join(run_audit_command(save(), *NAMES).stdout.split())
    for part in (
        "1 shortcut found among 2 concepts",
        "Assumed the label order 0 < 1",
        "predictions towards the label '1'",
        "cause not tested",
        "pass --expected food",
        "A conclusive test would need about",
    ):
        assert part in text


def test_lists_in_parquet_and_json_are_names(save, tmp_path):
    rows = ROWS.with_columns(pl.col("concepts").str.split(", ").list.filter(pl.element() != "none"))
    rows.write_parquet(tmp_path / "rows.parquet")
    rows.write_ndjson(tmp_path / "rows.jsonl")
    for name in ("rows.parquet", "rows.jsonl"):
        assert (
            audit_json(tmp_path / name, *NAMES)["concepts"]
            == audit_json(save(), *NAMES)["concepts"]
        )


@pytest.mark.parametrize(
    "row", ["Total,1012,1100,,,", "(text),(class),(class),,,", "Hm,about 1,1,1,food,acme"]
)
def test_a_stray_label_cannot_hide_a_shortcut_from_the_gate(save, row):
    clean = audit_json(save(), *NAMES)
    path = save()
    path.write_text(path.read_text("utf-8") + row, "utf-8")
    output = audit_json(path, *NAMES)
    assert output["concepts"] == clean["concepts"]
    assert list(output["left_out"].values()) == [[2002]]


def test_all_sources_combine_and_overlap_is_warned_of(save, tmp_path):
    (tmp_path / "words.yaml").write_text("dessert: [Crème, sorbet]", "utf-8")
    path = save(ROWS.with_columns(even=pl.int_range(pl.len()) % 2 == 0))
    output = index_by_concept(
        audit_json(
            path,
            *NAMES,
            "--concept-column",
            "even",
            "--metadata-column",
            "brand",
            "--keywords",
            tmp_path / "words.yaml",
        )
    )
    assert list(output) == [
        "food",
        "service",
        "even",
        "brand=acme",
        "brand=bolt",
        "brand=cog",
        "dessert",
    ]
    assert output["dessert"]["matched_words"] == [["crème", output["food"]["rows_c"]]]
    assert len(output["food"]["warnings"]) == 1
    assert "hard to tell from 'dessert'" in output["food"]["warnings"][0]


def test_a_difference_in_length_is_warned_of(save):
    longer = ROWS.with_columns(
        text=pl.when(FOOD).then(pl.col("text") + " and more" * 9).otherwise("text")
    )
    assert "are longer" in index_by_concept(audit_json(save(longer), *NAMES))["food"]["warnings"][0]


def test_a_family_has_a_joint_test_rates_and_a_worst_pair(save):
    assert audit_json(save(), "--metadata-column", "brand")["families"][0]["p_joint"] > 0.05
    bias = {"acme": 1, "cog": 0}
    nudged = (pl.int_range(pl.len()) % 4 == 0) & pl.col("brand").is_in(list(bias))
    rows = ROWS.with_columns(
        prediction=pl.when(nudged)
        .then(pl.col("brand").replace_strict(bias, default=0))
        .otherwise("fair")
    )
    (family,) = audit_json(save(rows), "--metadata-column", "brand")["families"]
    reference = (
        100
        * MetricFrame(
            metrics={"recall": true_positive_rate, "false_positive_rate": false_positive_rate},
            y_true=rows["label"].to_numpy(),
            y_pred=rows["prediction"].to_numpy(),
            sensitive_features=rows["brand"].to_list(),
        ).by_group
    )
    ours = [[r["recall"], r["false_positive_rate"]] for r in family["rates"] if r["label"] == "1"]
    assert np.allclose(ours, reference)
    pair = family["worst_pair"]
    bias_to_positive = reference.sum(axis=1)
    assert (pair["value"], pair["against"], pair["favours"]) == ("acme", "cog", "1")
    assert pair["bias"] == pytest.approx(bias_to_positive["acme"] - bias_to_positive["cog"])
    assert family["p_joint"] < 0.001


def test_a_family_can_be_expected_or_given_a_tolerance_as_a_whole(save):
    options = (
        "--expected",
        "Brand",
        "--tolerance",
        7,
        "--tolerance",
        "brand=9",
        "--tolerance",
        "brand=cog=11",
    )
    output = audit_json(save(), *NAMES, "--metadata-column", "brand", *options)["findings"]
    assert [(f["tolerance"], f["verdict"] == "expected") for f in output] == [
        (7, False),
        (7, False),
        (9, True),
        (9, True),
        (11, True),
    ]


@pytest.mark.parametrize(
    ("options", "output_text"),
    [
        ([*NAMES, "--label", "lable"], "Did you mean 'label'? Name the right one with --label"),
        ([*NAMES, "--text", "id"], "holds ids or numbers"),
        ([*NAMES, "--label", "id"], "looks like an id"),
        ([*NAMES, "--prediction", "score"], "scores or probabilities"),
        ([*NAMES, "--prediction", "brand"], "--map"),
        ([*NAMES, "--prediction", "Label"], "both name the column 'label'"),
        (["--concept-column", "score"], "Use true or false"),
        (["--metadata-column", "id"], "over the limit"),
        ([*NAMES, "--expected", "fod"], "Did you mean 'food'?"),
        ([*NAMES, "--tolerance", "-1"], "greater than 0"),
        ([*NAMES, "--tolerance", "food=much"], "valid number"),
        ([*NAMES, "--label-order", "0,2"], "lacks '1'"),
        ([*NAMES, "--label-order", "0,1", "--unordered"], "contradict"),
        (["--keywords", "absent.yaml"], "Cannot read absent.yaml"),
        ([*NAMES, "--html", "rows.csv"], "would overwrite"),
        ([*NAMES, "--html", "rows.csv/page.html"], "Cannot write"),
    ],
)
def test_bad_usage_exits_with_2_and_names_the_fix(save, monkeypatch, options, output_text):
    path = save(ROWS.with_row_index("id").with_columns(score=pl.col("id") / 2000))
    monkeypatch.chdir(path.parent)
    done = run_audit_command(path, *options, "--json")
    assert (done.exit_code, done.stdout) == (2, "")
    assert output_text in done.stderr


def test_names_cannot_steer_the_terminal(save):
    rows = ROWS.with_columns(
        brand=pl.when(FOOD).then(pl.lit("[bold]\x1b[2J[/x]")).otherwise("brand")
    )
    text = run_audit_command(save(rows), "--metadata-column", "brand").stdout
    assert "\x1b" not in text
    assert r"brand=[bold]\x1b[2j[/x]" in text


@pytest.fixture
def demo_file(save, corpus):
    return save(predict_with_food_bias(corpus))


@pytest.mark.slow
def test_named_concepts_are_tagged_locally(demo_file):
    food, parking = audit_json(demo_file, "--concepts", "Food, parking")["findings"]
    assert (food["concept"], food["verdict"], parking["concept"]) == ("food", "shortcut", "parking")
    assert "local tagger" in food["source"]
    assert "dessert" in dict(food["matched_words"])


@pytest.mark.slow
def test_with_no_concept_option_the_scan_finds_some_that_can_be_edited(demo_file, tmp_path):
    pl.read_csv(demo_file).drop("concepts").write_csv(demo_file)
    output = audit_json(demo_file, "--save-concepts", tmp_path / "c.yaml")
    worst = output["findings"][0]
    assert (output["rows"], worst["verdict"]) == (900, "shortcut")
    assert output["topics"][0]["name"] == worst["concept"]
    assert {"food", "meals", "dishes"} & set(dict(worst["matched_words"]))
    edited = (tmp_path / "c.yaml").read_text().replace(f'"{worst["concept"]}":', "eating:")
    (tmp_path / "c.yaml").write_text(edited)
    again = index_by_concept(audit_json(demo_file, "--concept-file", tmp_path / "c.yaml"))
    assert again["eating"]["bias"] == worst["bias"]


@pytest.mark.slow
def test_too_few_texts_to_discover_in_is_a_clear_error(save):
    done = run_audit_command(save(ROWS.head(6)))
    assert (done.exit_code, "Name some with --concepts" in done.stderr) == (2, True)
