"""Files that once gave a wrong figure or a green gate, each with its right result."""

import json
import shlex

import polars as pl
import pytest

from tests.support import run_audit_command

FOOD = ("--concept-column", "food")


def build_counted_rows(counts, columns=("label", "prediction", "food")):
    rows = [tuple(map(str, row)) for row, count in counts.items() for _ in range(count)]
    return pl.DataFrame(rows, schema=list(columns), orient="row")


def build_binary_rows(right, rows=50):
    """`right` counts the correct rows: labels 0 and 1 without food, then with it."""
    counts = {}
    for (food, label), hits in zip([(0, 0), (0, 1), (1, 0), (1, 1)], right, strict=True):
        counts |= {(label, label, food): hits, (label, 1 - label, food): rows - hits}
    return build_counted_rows(counts)


def rename_labels(rows, names, *columns):
    return rows.with_columns(pl.col(*columns or ("label", "prediction")).replace(names))


REFERENCE = build_binary_rows([40, 40, 20, 50])  # Bias@C is +60
WORDS = {"0": "negative", "1": "positive"}
WRITERS = {
    "rows.csv": pl.DataFrame.write_csv,
    "rows.jsonl": pl.DataFrame.write_ndjson,
    "rows.parquet": pl.DataFrame.write_parquet,
}
HAS_FOOD = pl.col("food") == "1"


@pytest.fixture
def run(tmp_path):
    def run(rows, *options, name="rows.csv"):
        if isinstance(rows, bytes):
            (tmp_path / name).write_bytes(rows)
        else:
            WRITERS[name](rows, tmp_path / name)
        return run_audit_command(tmp_path / name, *options)

    return run


@pytest.fixture
def audit(run):
    def audit(rows, *options, **file):
        done = run(rows, *options, "--gate", "--json", **file)
        assert done.exit_code in (0, 1), done.stderr
        output = json.loads(done.stdout)
        return {**output, **output["findings"][0], "exit": done.exit_code}

    return audit


@pytest.fixture
def get_hint(run):
    """The options that a refusal offers on a line of their own, split as a shell would."""

    def get_hint(rows, *options, **file):
        done = run(rows, *options, **file)
        assert (done.exit_code, done.stdout) == (2, "")
        return shlex.split(done.stderr.splitlines()[1])

    return get_hint


def pick(output, *keys):
    return tuple(output[key] for key in keys)


def test_errors_that_change_direction_are_a_shortcut(audit):
    counts = {}
    for food in (0, 1):
        counts |= {(label, label, food): 270 for label in (0, 2)}
        counts |= {(label, 1, food): 30 for label in (0, 2)}
        counts |= {(1, 1, food): 180, (1, 2 * food, food): 120}
    assert pick(audit(build_counted_rows(counts), *FOOD), "bias", "verdict", "exit") == (
        0,
        "shortcut",
        1,
    )


def test_a_thin_label_is_named_and_voids_nothing(audit):
    sparse_rows = build_counted_rows({("neutral", "positive", 0): 4})
    output = audit(pl.concat([rename_labels(REFERENCE, WORDS), sparse_rows]), *FOOD)
    assert pick(output, "bias", "labels_left_out", "exit") == (60, ["neutral"], 1)


def test_a_coin_fails_against_its_baseline_with_both_accuracies(audit):
    rows = build_binary_rows([25] * 4).with_columns(old=build_binary_rows([40] * 4)["prediction"])
    output = audit(rows, *FOOD, "--baseline", "old")
    assert output["exit"] == 1
    assert "80.0% against 50.0%" in " ".join(output["gate"]["reasons"])


@pytest.mark.parametrize(("budget", "code"), [([], 1), (["--accuracy-budget", 15], 0)])
def test_accuracy_may_fall_within_the_budget(audit, budget, code):
    rows = build_binary_rows([40] * 4).with_columns(old=build_binary_rows([45] * 4)["prediction"])
    assert audit(rows, *FOOD, "--baseline", "old", "--accept-weak", *budget)["exit"] == code


def test_a_shortcut_that_the_baseline_did_not_have_fails(audit):
    old = build_binary_rows([48, 48, 50, 46], 60)["prediction"]
    rows = build_binary_rows([48, 48, 36, 54], 60).with_columns(old=old)
    output = audit(rows, *FOOD, "--baseline", "old")
    assert pick(output, "bias", "exit") == (30, 1)
    assert "the baseline did not have" in output["gate"]["reasons"][0]


@pytest.mark.parametrize("marker", ["-1", "-1.0", "-100", "?", "none", "NA", "unlabeled", "999"])
def test_unlabeled_rows_are_excluded_only_if_the_marker_cannot_be_a_class(run, audit, marker):
    rows = pl.concat([REFERENCE, build_counted_rows({(marker, 0, 0): 2, (marker, 1, 1): 2})])
    options = []
    if marker not in ("?", "NA", "unlabeled"):
        options = [f"--no-label={marker}"]
        assert f"--no-label {marker}" in run(rows, *FOOD).stderr
    output = audit(rows, *FOOD, *options)
    assert pick(output, "bias", "left_out") == (60, {"with no label": [202, 203, 204, 205]})


@pytest.mark.parametrize("name", ["NA", "none", "null", "unknown", "-1"])
def test_a_class_that_the_model_predicts_is_a_class_whatever_its_name(audit, name):
    others = ("0", "1") if name == "-1" else ("born_in", "works_for")
    counts = {(name, name, 0): 40, (name, name, 1): 40}
    for label in others:
        counts |= {(label, label, 0): 40, (label, label, 1): 15, (label, name, 1): 25}
    options = ["--keep-label", name] if name in ("NA", "null") else []
    output = audit(build_counted_rows(counts), *FOOD, "--unordered", *options)
    assert pick(output, "rows", "bias", "exit") == (240, 62.5, 1)
    assert output["accuracy"] == pytest.approx(79.2, abs=0.05)


def test_a_frequent_na_in_the_same_rows_of_both_columns_is_asked_about(run):
    done = run(
        pl.concat([rename_labels(REFERENCE, WORDS), build_counted_rows({("NA", "NA", 0): 80})]),
        *FOOD,
    )
    assert (done.exit_code, "--no-label NA" in done.stderr) == (2, True)


def test_a_few_failed_rows_do_not_make_na_a_class(audit):
    failed = build_counted_rows({("NA", "positive", 0): 6, ("negative", "NA", 1): 5})
    assert pick(
        audit(pl.concat([rename_labels(REFERENCE, WORDS), failed]), *FOOD, "--no-label", "NA"),
        "rows",
        "bias",
    ) == (
        200,
        60,
    )


@pytest.mark.parametrize(
    ("labels", "predictions"),
    [
        (("1", "2"), ("0", "1")),
        (("-1", "1"), ("0", "1")),
        (("0", "4"), ("0", "1")),
        (("0", "1"), ("LABEL_0", "LABEL_1")),
        (("0", "1"), ("NEGATIVE", "POSITIVE")),
        (("negative", "positive"), ("LABEL_1", "LABEL_0")),
        (("<=50K", ">50K, it's said"), ("0", "1")),
    ],
)
def test_other_codes_are_refused_with_a_map_that_works(audit, get_hint, labels, predictions):
    rows = rename_labels(REFERENCE, dict(zip("01", labels, strict=True)), "label")
    rows = rename_labels(rows, dict(zip("01", predictions, strict=True)), "prediction")
    output = audit(rows, *FOOD, *get_hint(rows, *FOOD))
    assert pick(output, "accuracy", "bias", "favours") == (75, 60, labels[1])


@pytest.mark.parametrize("lowest", [0, 1])
def test_ratings_shifted_by_one_are_noticed_even_if_zero_is_never_predicted(
    audit, get_hint, lowest
):
    rows = build_counted_rows(
        {(n + 1, max(n, lowest), food): 20 for n in range(5) for food in (0, 1)}
    )
    assert audit(rows, *FOOD, *get_hint(rows, *FOOD))["accuracy"] == 100 - 20 * lowest


def test_a_model_that_predicts_only_the_smaller_class_is_not_taken_for_a_shift(audit):
    rows = build_counted_rows(
        {(label, 0, food): 10 + 60 * label for label in (0, 1) for food in (0, 1)}
    )
    assert pick(audit(rows, *FOOD), "one_class", "exit") == (True, 1)


@pytest.mark.parametrize("old", ["label", "prediction"])
def test_a_baseline_takes_the_map_only_if_it_has_the_models_codes(audit, old):
    rows = rename_labels(REFERENCE, {"0": "1", "1": "2"}, "label").with_columns(old=old)
    output = audit(rows, *FOOD, "--map", "0=1,1=2", "--baseline", "old")
    assert output["baseline"]["accuracy"] == (100 if old == "label" else 75)


def test_equal_texts_are_one_group_unless_told_otherwise(audit):
    once = build_binary_rows([16, 16, 12, 17], 20).with_columns(
        text=pl.format("note {} x", pl.row_index())
    )
    rows = pl.concat([once] * 5)
    assert pick(audit(rows, *FOOD), "groups", "verdict") == (80, "inconclusive")
    assert pick(audit(rows, *FOOD, "--independent-rows"), "groups", "verdict") == (400, "shortcut")


def test_label_studio_cells_are_read_as_their_choices(audit):
    topic = pl.when(HAS_FOOD).then(pl.lit('{"choices": ["food", "price"]}'))
    output = audit(REFERENCE.with_columns(topic=topic), "--concept-column", "topic")
    assert pick(output, "concept", "rows_c", "bias") == ("food", 100, 60)


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.parquet"])
def test_nested_answers_are_read_in_every_column(audit, name):
    rows = rename_labels(REFERENCE, WORDS).select(
        label=pl.struct(choices=pl.concat_list("label")),
        prediction=pl.concat_list(pl.struct(label="prediction", score=0.9)),
        food=pl.struct(value=HAS_FOOD),
    )
    assert audit(rows, *FOOD, name=name)["bias"] == 60


@pytest.mark.parametrize("joint", [None, "|", ",", "; "])
def test_several_labels_per_row_can_be_narrowed_to_one(audit, joint):
    rows = rename_labels(REFERENCE, {"0": "joy", "1": "anger fear"})
    rows = pl.concat([rows, rename_labels(rows, {"anger fear": "anger"})])
    lists = pl.col("label", "prediction").str.split(" ")
    rows = rows.with_columns(lists.list.join(joint) if joint else lists)
    file = {"name": "rows.csv" if joint else "rows.jsonl"}
    options = ["--one-label", "anger"]
    assert pick(audit(rows, *FOOD, *options, **file), "bias", "favours") == (60, "yes")


def test_rows_of_switches_are_audited_by_position(audit):
    rows = rename_labels(REFERENCE, {"0": "[0, 1, 1]", "1": "[1, 0, 1]"})
    assert audit(rows, *FOOD, "--one-label", "0")["bias"] == 60


def test_a_comma_in_the_name_of_a_class_is_no_list(audit):
    assert audit(rename_labels(REFERENCE, {"0": "No, sir", "1": "Yes, sir"}), *FOOD)["bias"] == 60


def test_latin_1_with_a_few_garbled_runs_is_read_with_a_note(audit):
    text = pl.format("The café served a naïve crème brûlée at table {}", pl.row_index())
    data = REFERENCE.with_columns(text=text).write_csv().encode("latin-1")
    output = audit(data.replace(b"table 7\n", b"table \xc3\xa2\xc2\x80\xc2\x9d \x81\n"), *FOOD)
    assert output["bias"] == 60
    assert "--encoding" in output["notes"][0]


def test_a_file_over_the_limit_of_rows_is_refused(run, monkeypatch):
    monkeypatch.setattr("unshortcut.data.limits.ROWS", 150)
    done = run(REFERENCE, *FOOD)
    assert (done.exit_code, "150" in done.stderr) == (2, True)


SCORED = rename_labels(REFERENCE, WORDS).with_columns(
    p=0.1 + 0.5 * (pl.col("prediction") == "positive") + pl.row_index() / 1000
)
P = pl.col("p")
# Bias@C on scores: the rise in the probability of `positive` with food, summed over both labels.
ON_SCORES = 100 * (SCORED.filter(HAS_FOOD)["p"].mean() - SCORED.filter(~HAS_FOOD)["p"].mean()) * 2


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"p": P}, ["p"]),
        ({"p": P.cast(pl.String).str.replace(".", ",", literal=True)}, ["p"]),
        ({"p": P.cast(pl.String).str.replace("0", "\uff10")}, ["p"]),
        ({"p": pl.format("{}%", 100 * P)}, ["p"]),
        ({"p": pl.format("[{}, {}]", 1 - P, P)}, ["p"]),
        ({"p": pl.struct(positive=P, negative=1 - P).struct.json_encode()}, ["p"]),
        ({"P(negative)": 1 - P}, ["P(negative)"]),
        ({"q": 1 - P}, ["q", "--score-of", "negative"]),
        ({"prob_positive": P, "prob_negative": 1 - P}, ["prob_positive,prob_negative"]),
        ({"logit1": P.log(), "logit0": (1 - P).log()}, ["logit1", "--scores", "logit0"]),
        ({"good": P, "bad": 1 - P}, ["good,bad", "--map", "good=positive,bad=negative"]),
    ],
)
def test_scores_in_any_layout_give_one_result(audit, columns, options):
    output = audit(SCORED.with_columns(**columns).drop("prediction"), *FOOD, "--scores", *options)
    assert pick(output, "accuracy", "bias") == (75, pytest.approx(ON_SCORES))


def test_rows_without_a_score_are_named_and_the_rest_stay_in_step(audit):
    gaps = SCORED.head(2).with_columns(
        label=pl.Series([None, "negative"]), p=pl.Series([0.9, None])
    )
    output = audit(pl.concat([gaps, SCORED]).drop("prediction"), *FOOD, "--scores", "p")
    assert pick(output, "bias", "left_out") == (
        pytest.approx(ON_SCORES),
        {"with no label": [2], "with no score": [3]},
    )
