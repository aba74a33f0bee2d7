"""The effect of each params key on a study, through `us.run_study`."""

import polars as pl
import pytest

import unshortcut as us
from tests.contract.pipeline.rows import (
    CUE,
    LABELS,
    ROWS,
    build_estimator,
    generate_rows,
    run_study,
)

TRAIN_ROWS = ROWS.filter(split="train")
TEST_ROWS = ROWS.filter(split="test")
UNSPLIT_ROWS = TRAIN_ROWS.drop("split")
FAIR_ROWS = pl.concat(
    [
        generate_rows(400, (0.5, 0.5), seed=3, split="train"),
        generate_rows(600, (0.5, 0.5), seed=4, split="dev"),
        TEST_ROWS,
    ]
)
INVERTED_LABEL = pl.col("label").replace(LABELS, LABELS[::-1])


def get_cells(result):
    return set(result.table["cell"])


def get_train_ids(result):
    return set(result.training_rows()["id"])


def get_test_value(result, column, cell="linear.original.s0"):
    return result.table.filter(cell=cell, split="test", concept="cue")[column].item()


def count_cue_labels(training_rows):
    """Return the number of rows with the concept for each of `LABELS`."""
    labels = training_rows.filter("concept:cue")["label"]
    return [(labels == label).sum() for label in LABELS]


@pytest.fixture(scope="module")
def baseline():
    return run_study()


@pytest.fixture(scope="module")
def fixed():
    training_sets = {"methods": ["offset"], "offset_strengths": [1]}
    return run_study(training_sets=training_sets, models={"linear": {}})


@pytest.fixture(scope="module")
def all_methods():
    parents = TRAIN_ROWS.filter(label="negative", cue=False)
    counterfactuals = parents.select(
        parent_id="id", concept=pl.lit("cue"), text=pl.col("text") + f" {CUE}"
    )
    training_sets = {
        "methods": ["biased", "downsample", "upsample", "mask", "reweight"],
        "biased_keeps": {"cue": ["negative"]},
        "mask_words": 1,
    }
    return run_study(training_sets=training_sets, counterfactuals=counterfactuals)


def test_the_table_is_an_audit_of_the_models_predictions(baseline):
    predictions = pl.Series(baseline.model().predict(TEST_ROWS["text"].to_list()))
    expected = us.audit(
        labels=TEST_ROWS["label"], predictions=predictions, concepts={"cue": TEST_ROWS["cue"]}
    )
    accuracy = 100 * (predictions == TEST_ROWS["label"]).mean()
    assert get_test_value(baseline, "bias") == pytest.approx(expected.table["bias"].item())
    assert get_test_value(baseline, "accuracy") == pytest.approx(accuracy)
    assert get_train_ids(baseline) == set(TRAIN_ROWS["id"])
    assert (baseline.winner, baseline.promotion.decision) == ("linear.original.s0", "do not ship")


def test_data_keys_select_columns_and_order_labels(baseline):
    columns = {"text": "body", "label": "class", "id": "key", "split": "part_of"}
    result = run_study(ROWS.rename(columns), data={**columns, "label_order": [*reversed(LABELS)]})
    assert get_train_ids(result) == get_train_ids(baseline)
    assert get_test_value(result, "bias") == pytest.approx(-get_test_value(baseline, "bias"))


def test_split_shares_seed_and_stratify_decide_the_train_rows():
    default_ids = get_train_ids(run_study(UNSPLIT_ROWS))
    assert len(default_ids) / UNSPLIT_ROWS.height == pytest.approx(0.6, abs=0.04)
    assert get_train_ids(run_study(UNSPLIT_ROWS.reverse())) == default_ids
    assert get_train_ids(run_study(UNSPLIT_ROWS, data={"split_seed": 1})) != default_ids
    result = run_study(UNSPLIT_ROWS, data={"dev_share": 0.3, "test_share": 0.45, "stratify": True})
    for label in LABELS:
        expected_count = 0.25 * UNSPLIT_ROWS.filter(label=label).height
        row_count = result.training_rows().filter(label=label).height
        assert row_count == pytest.approx(expected_count, abs=1)


def test_a_group_stays_in_a_single_split_unless_sharing_is_allowed():
    author = pl.row_index() % 200
    train_ids = get_train_ids(
        run_study(UNSPLIT_ROWS.with_columns(author=author), data={"group": "author"})
    )
    is_train = UNSPLIT_ROWS.select(author=author, is_train=pl.col("id").is_in(train_ids))
    assert is_train.unique().height == 200
    shared_rows = ROWS.with_columns(group=author)
    with pytest.raises(us.InputError, match="allow_shared_groups"):
        run_study(shared_rows)
    assert run_study(shared_rows, data={"allow_shared_groups": True}).training_rows().height == 1200


def test_max_rows_samples_a_split_and_every_test_set_is_reported():
    rows = pl.concat([ROWS, generate_rows(200, seed=5, split="test_revised")])
    result = run_study(rows, data={"max_rows": {"train": 300}})
    assert result.training_rows().height == 300
    assert set(result.table["split"]) == {"dev", "test", "test_revised"}


@pytest.mark.parametrize(("key", "row_count"), [("no_label", 1200), ("keep_labels", 1260)])
def test_no_label_and_keep_labels_decide_an_ambiguous_label(key, row_count):
    rows = pl.concat([ROWS, generate_rows(60, seed=5, split="train", label="NA")])
    assert run_study(rows, data={key: ["NA"]}).training_rows().height == row_count


def test_one_label_selects_a_label_of_multi_label_rows(baseline):
    positive_labels = pl.when("even").then(pl.lit(["joy", "pride"])).otherwise(pl.lit(["joy"]))
    labels = pl.when(label="positive").then(positive_labels).otherwise(pl.lit(["anger"]))
    result = run_study(ROWS.with_columns(label=labels), data={"one_label": "joy"})
    assert get_test_value(result, "bias") == pytest.approx(get_test_value(baseline, "bias"))


def test_extra_files_form_base_sets(tmp_path):
    extra_rows = generate_rows(300, seed=5).select(
        body="text", stars=pl.col("label").replace(LABELS, ["1", "5"])
    )
    extra_rows.write_csv(tmp_path / "extra.csv")
    extra = {
        "more": {
            "path": str(tmp_path / "extra.csv"),
            "text": "body",
            "label": "stars",
            "labels": {"1": "negative", "5": "positive"},
            "rows": 100,
        },
        "absent": {"path": str(tmp_path / "absent.csv"), "optional": True},
    }
    bases = {"original": ["main"], "both": ["main", "more"], "only": ["more"]}
    result = run_study(
        data={"extra": extra},
        training_sets={"methods": [], "bases": bases},
        models={"linear": {"folds": 0, "bases": ["both"]}},
    )
    assert get_cells(result) == {"linear.original.s0", "linear.both.s0"}
    assert result.training_rows("linear.original.s0").height == 1200
    assert result.training_rows("linear.both.s0").height == 1300
    assert set(result.training_rows("linear.both.s0")["label"]) == set(LABELS)


def test_concept_sources_combine_and_audit_keys_decide_their_verdicts(baseline, tmp_path):
    (tmp_path / "words.yaml").write_text(f"word: [{CUE}]")
    (tmp_path / "concepts.yaml").write_text(
        "pattern: {answer: shortcut, pattern: 'zo.p'}\n"
        "ignored: {answer: meaning, keywords: [good1]}"
    )
    brand = pl.when("cue").then(pl.lit("acme")).otherwise(pl.lit("bolt"))
    concepts = {
        "columns": ["cue"],
        "metadata": ["brand"],
        "keywords": str(tmp_path / "words.yaml"),
        "file": str(tmp_path / "concepts.yaml"),
    }
    audit = {"tolerance": 95, "tolerances": {"word": 5}, "expected": ["brand"]}
    result = run_study(ROWS.with_columns(brand=brand), concepts=concepts, audit=audit)
    table = result.table.filter(split="test")
    assert table["bias"].abs().to_list() == pytest.approx([get_test_value(baseline, "bias")] * 5)
    assert dict(table.select("concept", "verdict").rows()) == {
        "cue": "clear",
        "pattern": "clear",
        "word": "shortcut",
        "brand=acme": "expected",
        "brand=bolt": "expected",
    }


def test_a_pack_is_audited_as_a_concept(baseline):
    rows = ROWS.with_columns(pl.col("text").str.replace(CUE, "sikh"))
    result = run_study(rows, concepts={"packs": ["identity"]})
    finding = result.table.filter(split="test", concept="identity").row(0, named=True)
    assert finding["bias"] == pytest.approx(get_test_value(baseline, "bias"))
    assert finding["verdict"] == "shortcut"


def test_mask_min_texts_excludes_rarer_words():
    # This word occurs only with the concept, so it ties with the cue for masking.
    is_marked = pl.col("cue") & (pl.col("cue").cum_sum() <= 30)
    rows = ROWS.with_columns(
        text=pl.when(is_marked).then(pl.col("text") + " rare").otherwise("text")
    )
    for min_text_count, expected_count in [(30, 0), (31, 30)]:
        training_sets = {"methods": ["mask"], "mask_words": 2, "mask_min_texts": min_text_count}
        masked = run_study(rows, training_sets=training_sets).training_rows("linear.mask-cue.s0")
        assert masked["text"].str.contains("rare").sum() == expected_count


def test_resampling_methods_balance_or_skew_the_rows_with_the_concept(all_methods):
    counts = {
        method: count_cue_labels(all_methods.training_rows(f"linear.{method}-cue.s0"))
        for method in ("downsample", "upsample", "biased")
    }
    negative_count, positive_count = count_cue_labels(
        all_methods.training_rows("linear.original.s0")
    )
    assert counts == {
        "downsample": [negative_count, negative_count],
        "upsample": [positive_count, positive_count],
        "biased": [negative_count, 0],
    }
    biases = [
        get_test_value(all_methods, "bias", f"linear.{name}.s0")
        for name in ("biased-cue", "upsample-cue", "original")
    ]
    assert biases == sorted(biases)
    assert "biased" not in all_methods.winner


def test_changed_and_generated_rows_name_their_parent(all_methods):
    parents = TRAIN_ROWS.select(parent_id="id", parent_text="text")
    masked = all_methods.training_rows("linear.mask-cue.s0").filter(origin="changed")
    masked = masked.join(parents, on="parent_id")
    assert masked.height == TRAIN_ROWS["cue"].sum()
    assert (masked["text"] == masked["parent_text"].str.replace(CUE, "[MASK]")).all()
    generated = all_methods.training_rows("linear.upsample-cue.s0").filter(origin="generated")
    generated = generated.join(parents, on="parent_id")
    assert set(generated["method"]) == {"upsample"}
    assert (generated["text"] == generated["parent_text"] + f" {CUE}").all()


def test_reweight_equalizes_the_label_mix_up_to_max_weight(all_methods):
    rows = all_methods.training_rows("linear.reweight.s0")
    positive_share = pl.col("weight").filter(label="positive").sum() / pl.col("weight").sum()
    shares = rows.group_by("concept:cue").agg(positive_share)["weight"]
    assert shares[0] == pytest.approx(shares[1], abs=0.01)
    capped = run_study(training_sets={"methods": ["reweight"], "max_weight": 2})
    assert capped.training_rows("linear.reweight.s0")["weight"].max() < 2.5 < rows["weight"].max()


def test_offset_strengths_scale_the_offsets():
    result = run_study(training_sets={"methods": ["offset"], "offset_strengths": [0.5, 2]})
    half_cell, double_cell = sorted(get_cells(result) - {"linear.original.s0"})
    offset = pl.col("offset:positive") - pl.col("offset:negative")
    half_offsets, double_offsets = (
        result.training_rows(cell).select(offset).to_series() for cell in (half_cell, double_cell)
    )
    assert double_offsets.std() == pytest.approx(4 * half_offsets.std(), rel=0.01)
    assert get_test_value(result, "bias", half_cell) > 0
    assert get_test_value(result, "bias", double_cell) < 0


@pytest.mark.parametrize(
    ("concepts", "expected_concepts"),
    [("skewed", ["cue"]), ("all", ["cue", "even"]), (["even"], ["even"])],
)
def test_training_set_concepts_select_what_is_fixed(concepts, expected_concepts):
    result = run_study(
        concepts={"columns": ["cue", "even"]},
        training_sets={"methods": ["biased"], "concepts": concepts},
    )
    expected_cells = {f"linear.biased-{name}.s0" for name in expected_concepts}
    assert get_cells(result) == {"linear.original.s0", *expected_cells}


def test_skew_drops_counter_examples_by_the_training_set_seed(baseline):
    negative_count, positive_count = count_cue_labels(baseline.training_rows())
    id_sets = []
    for seed in (0, 1):
        result = run_study(training_sets={"methods": ["reweight"], "skew": 0.5, "seed": seed})
        rows = result.training_rows("linear.skewed-cue.s0")
        assert count_cue_labels(rows) == pytest.approx([negative_count / 2, positive_count], abs=1)
        id_sets.append(set(rows["id"]))
    assert id_sets[0] != id_sets[1]


def test_model_keys_restrict_the_cells():
    models = {
        "linear": {"folds": 0, "methods": []},
        "restricted": {"kind": "linear", "folds": 0, "seeds": [7], "concepts": ["even"]},
    }
    result = run_study(
        concepts={"columns": ["cue", "even"]},
        training_sets={"methods": ["biased"], "concepts": "all"},
        seeds=[1, 2],
        models=models,
    )
    assert get_cells(result) == {
        "linear.original.s1",
        "linear.original.s2",
        "restricted.original.s7",
        "restricted.biased-even.s7",
    }


def test_linear_settings_change_the_model_and_an_estimator_gets_its_arguments():
    settings = {
        "default": {},
        "svm": {"learner": "svm"},
        "bayes": {"learner": "naive_bayes"},
        "penalized": {"c": 0.001},
        "unigrams": {"ngrams": 1},
        "small": {"vocabulary": 5},
    }
    models = {name: {"kind": "linear", "folds": 0, **keys} for name, keys in settings.items()}
    arguments = {"logisticregression__C": 0.01}
    models["estimator"] = {
        "estimator": "tests.contract.pipeline.rows:build_estimator",
        "arguments": arguments,
        "folds": 0,
    }
    result = run_study(models=models)
    texts = TEST_ROWS["text"].to_list()
    predictions = {
        name: list(result.model(f"{name}.original.s0").predict(texts)) for name in models
    }
    assert len(set(map(tuple, predictions.values()))) == len(models)
    expected = build_estimator().set_params(**arguments)
    expected.fit(TRAIN_ROWS["text"], TRAIN_ROWS["label"])
    assert predictions["estimator"] == expected.predict(texts).tolist()


def test_a_fix_that_removes_the_bias_wins_and_replaces_a_biased_champion(baseline, fixed):
    assert (fixed.winner, fixed.promotion.decision) == ("linear.offset.s0", "ship")
    assert abs(get_test_value(fixed, "bias", fixed.winner)) < get_test_value(fixed, "bias") / 4
    result = run_study(
        training_sets={"methods": ["offset"], "offset_strengths": [1]},
        models={"linear": {}},
        champion=baseline,
    )
    assert result.promotion.decision == "ship"


def test_test_rows_veto_the_winner_and_do_not_select_it(fixed):
    label = pl.when(split="test").then(INVERTED_LABEL).otherwise("label")
    result = run_study(
        ROWS.with_columns(label=label),
        training_sets={"methods": ["offset"], "offset_strengths": [1]},
        models={"linear": {}},
    )
    assert (result.winner, result.promotion.decision) == (fixed.winner, "do not ship")


def test_select_concepts_limits_what_the_winner_must_fix():
    result = run_study(
        concepts={"columns": ["cue", "even"]},
        training_sets={"methods": ["offset"], "offset_strengths": [1]},
        select={"concepts": ["even"]},
    )
    assert result.winner == "linear.original.s0"


@pytest.mark.parametrize(
    ("floors", "decision"),
    [
        ({"min_accuracy": 75, "min_macro_f1": 75, "min_recall": 75}, "ship"),
        ({"min_accuracy": 99}, "do not ship"),
        ({"min_macro_f1": 99}, "do not ship"),
        ({"min_recall": 99}, "do not ship"),
        ({"min_recall": {"positive": 99}}, "do not ship"),
    ],
)
def test_minimum_metrics_decide_the_promotion(floors, decision):
    result = run_study(FAIR_ROWS, audit={"tolerance": 20}, select=floors)
    assert result.promotion.decision == decision


@pytest.mark.parametrize(
    ("budgets", "winner"),
    [
        ({"accuracy_budget": 50, "recall_budget": 90}, "linear.mask-cue.s0"),
        ({"accuracy_budget": 1, "recall_budget": 90}, "linear.original.s0"),
        ({"accuracy_budget": 50, "recall_budget": 1}, "linear.original.s0"),
    ],
)
def test_budgets_reject_a_costly_fix(budgets, winner):
    # Besides the cue, `mask` hides words that indicate the label, which costs accuracy.
    assert run_study(training_sets={"methods": ["mask"]}, select=budgets).winner == winner


@pytest.mark.parametrize(("rare_row_count", "expected"), [(0, "proven"), (4, "unproven")])
def test_a_label_too_rare_to_test_leaves_the_winner_unproven(rare_row_count, expected):
    rare_rows = [
        generate_rows(4, seed=seed, split=split, label="neutral").head(rare_row_count)
        for seed, split in enumerate(["train", "dev", "test"], start=10)
    ]
    result = run_study(pl.concat([FAIR_ROWS, *rare_rows]), audit={"tolerance": 40})
    assert set(result.table["verdict"]) == {"clear"}
    assert expected in result.to_dict()["promotion"].values()


def test_a_less_accurate_winner_does_not_replace_the_champion():
    sections = {"audit": {"tolerance": 30}}
    champion = run_study(FAIR_ROWS, **sections)
    sections["models"] = {"linear": {"folds": 0, "vocabulary": 4}}
    assert run_study(FAIR_ROWS, **sections).promotion.decision == "ship"
    assert run_study(FAIR_ROWS, champion=champion, **sections).promotion.decision == "do not ship"


def test_a_shortcut_in_the_flip_test_blocks_the_promotion():
    texts = {"with": "good0 good1 good2 good3", "without": "bad0 bad1 bad2 bad3"}
    pairs = pl.DataFrame(
        {"pair": index, "concept": "cue", "side": side, "text": f"{text} {index}"}
        for index in range(60)
        for side, text in texts.items()
    )
    result = run_study(FAIR_ROWS, pairs=pairs, audit={"tolerance": 20})
    assert result.promotion.decision == "do not ship"


@pytest.mark.slow
def test_an_offered_candidate_needs_review_and_a_discovered_concept_is_fixed():
    rows = ROWS.drop("cue", "even")
    training_sets = {"methods": ["blind_all"]}
    offered = run_study(rows, concepts={"offer": 10, "discover": 0}, training_sets=training_sets)
    assert (offered.winner, offered.promotion.decision) == ("linear.original.s0", "needs review")
    assert any(CUE in name for name in offered.scan.table["concept"])
    discovered = run_study(
        rows,
        concepts={"discover": 1},
        training_sets=training_sets,
        select={"require_review": False},
    )
    assert discovered.table["concept"].n_unique() == 1
    assert "linear.blind_all.s0" in get_cells(discovered)
    assert discovered.promotion.decision != "needs review"


@pytest.mark.parametrize(
    ("sections", "key"),
    [
        ({"seed": [1]}, "seed"),
        ({"seeds": [1, 1]}, "seeds"),
        ({"study": "../x"}, "study"),
        ({"data": {"lable": "y"}}, "lable"),
        ({"data": {"counterfactuals_of": "imbd"}}, "imbd"),
        ({"data": {"pairs": "absent.csv"}}, "absent.csv"),
        ({"models": {}}, "models"),
        ({"models": {"linear": {"concept": ["a"]}}}, "concept"),
        ({"models": {"small": {"kind": "liner"}}}, "models.small.kind"),
        ({"models": {"a@b": {"kind": "linear"}}}, "a@b"),
        ({"training_sets": {"methods": ["downsampel"]}}, "downsampel"),
        ({"training_sets": {"concepts": "cue"}}, "training_sets.concepts"),
        ({"select": {"min_accuracy": 0.9}}, "min_accuracy"),
        ({"select": {"incumbent": "absent"}}, "incumbent"),
        ({"concepts": {"tagger": "llm"}}, "llm.base_url"),
        ({"rows": ROWS.drop("label")}, "label"),
        ({"rows": ROWS.clear()}, "rows"),
        ({"rows": "rows.csv"}, "rows"),
    ],
)
def test_invalid_params_raise_an_error_that_names_the_key(sections, key):
    with pytest.raises(us.InputError, match=key):
        run_study(**sections)
