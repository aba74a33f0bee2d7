import json

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_files
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import unshortcut as us
from tests.skewed import build_pipeline, generate_skewed_rows, measure_accuracy, measure_cue_effect
from tests.support import save_tiny_network
from unshortcut.models.estimator.storage import load_estimator, save_estimator

ROWS = generate_skewed_rows()
ZORP = {"<z>": ["zorp"]}
X = ROWS["text"].to_list()
Y = ROWS["label"].to_list()


def fit_model(base=None, concepts=ZORP, x=X, y=Y, **options):
    return us.RobustClassifier(build_pipeline() if base is None else base, **options).fit(
        x, y, concepts
    )


@pytest.fixture(scope="module")
def auto():
    return fit_model()


def test_auto_does_not_downsample_where_that_adds_an_association():
    rows = generate_skewed_rows(4000, (0.25, 0.55))
    rows = pl.concat([rows.filter(label=0), rows.filter(label=1).head(450)])
    model = fit_model(x=rows["text"], y=rows["label"], settings={"methods": ["downsample_all"]})
    assert [row.method for row in model.report_.trials] == ["original", "downsample"]
    assert model.method_ == "original"


def test_swap_returns_an_estimator_that_needs_no_eraser():
    model = fit_model(method="swap", folds=0)
    assert np.array_equal(model.estimator_.predict_proba(X), model.predict_proba(X))
    assert abs(measure_cue_effect(model.estimator_.predict)) < 5


@pytest.mark.slow
def test_swap_checkpoint_gives_the_same_probabilities_in_a_transformers_pipeline(tmp_path):
    import transformers

    directory = save_tiny_network(tmp_path / "base", "encoder", X)
    options = {"learning_rate": 0.01, "freeze_embeddings": False, "max_tokens": 24, "epochs": 6}
    model = fit_model(directory, method="swap", fine_tuning=options)
    assert abs(measure_cue_effect(model.predict)) < 20 < measure_accuracy(model.predict) - 50
    model.save(tmp_path / "saved")
    classify = transformers.pipeline("text-classification", str(tmp_path / "saved" / "encoder"))
    texts = [*X[:20], " ".join(X[:20])]
    outputs = classify(texts, top_k=None, truncation=True)
    scores = [{item["label"]: item["score"] for item in output}["1"] for output in outputs]
    assert scores == pytest.approx(model.predict_proba(texts)[:, 1], abs=1e-5)


def test_the_report_has_both_accuracies_a_table_a_plot_and_a_page(auto, tmp_path):
    report = auto.report_
    before = report.trials[0]
    selected = next(t for t in report.trials if t.standing == "kept")
    assert selected.accuracy < before.accuracy
    assert selected.stratum_accuracy > before.stratum_accuracy
    assert set(report.trial_table["method"]) == {
        "original",
        "offset",
        "reweight",
        "swap",
        "blind",
        "blind_offset",
        "downsample",
    }
    (row,) = report.table.to_dicts()
    assert row["bias_before"] > 3 * abs(row["bias_after"])
    assert f"{selected.accuracy:.1f}" in repr(report)
    (axes,) = report.plot().axes
    assert len(axes.collections) == 2
    assert not axes.get_legend().get_window_extent().overlaps(axes.get_window_extent())
    report.to_html(tmp_path / "fix.html")
    page = (tmp_path / "fix.html").read_text("utf-8")
    assert "&lt;z&gt;" in page
    assert "<z>" not in page + report._repr_html_()
    assert json.loads(json.dumps(report.to_dict()))["method"] == auto.method_


def test_a_concept_that_is_the_label_is_not_fixed():
    for folds in (0, 4):
        assert fit_model(concepts={"same": ROWS["label"] == 1}, folds=folds).method_ == "original"


@pytest.mark.slow
def test_noisy_tags_get_a_stronger_offset():
    flipped = np.random.default_rng(0).random(ROWS.height) < 0.15
    concepts = {"z": ROWS["tag"].to_numpy() ^ flipped}
    chosen, usual = (fit_model(concepts=concepts, method="offset", strength=s) for s in (None, 1))
    assert chosen.report_.strength > 1
    assert abs(measure_cue_effect(chosen.predict)) < measure_cue_effect(usual.predict)


@pytest.mark.parametrize(
    "steps",
    [
        [SelectKBest(mutual_info_classif, k=5), KNeighborsClassifier()],
        [TruncatedSVD(3), HistGradientBoostingClassifier(max_iter=2)],
        [TunedThresholdClassifierCV(LogisticRegression(), cv=StratifiedKFold(2))],
    ],
)
def test_scikit_learns_own_parts_need_no_trust(steps, tmp_path):
    base = make_pipeline(CountVectorizer(max_features=20), *steps)
    (model := us.RobustClassifier(base, "original").fit(X[:200], Y[:200])).save(tmp_path)
    assert (us.RobustClassifier.load(tmp_path).predict(X) == model.predict(X)).all()


def test_a_function_of_scikit_learn_that_reads_files_does_need_it(tmp_path):
    save_estimator(FunctionTransformer(load_files), tmp_path / "estimator.skops")
    with pytest.raises(us.InputError, match="load_files"):
        load_estimator(tmp_path / "estimator.skops", [])


@pytest.mark.slow
def test_a_transformer_goes_straight_to_offsets_and_loads_again(tmp_path):
    directory = save_tiny_network(tmp_path / "base", "encoder", X)
    tuning = {"learning_rate": 0.01, "freeze_embeddings": False}
    model = fit_model(directory, fine_tuning=tuning)
    assert (model.method_, model.report_.trials) == ("blind_offset", [])
    assert "not measured" in repr(model.report_)
    assert abs(measure_cue_effect(model.predict)) < 20 < measure_accuracy(model.predict) - 50
    model.save(tmp_path / "saved")
    loaded = us.RobustClassifier.load(tmp_path / "saved")
    assert loaded.predict_proba(X[:50]) == pytest.approx(model.predict_proba(X[:50]))


@pytest.mark.slow
def test_with_no_concepts_it_finds_the_planted_word_and_waits_to_be_told_that_it_may_pay_for_it(
    corpus,
):
    rows = corpus.filter(split="test").filter(~pl.col("concepts").str.contains("food"))
    texts = rows["text"]
    y = (rows["label"] == "positive").to_numpy().astype(int)
    marked = np.random.default_rng(0).random(len(y)) < 0.05 + 0.8 * y
    planted = (texts + " zorp").zip_with(pl.Series(marked), texts)
    model = fit_model(concepts=None, x=planted, y=y)
    assert "zorp" not in model.report_.concepts
    assert model.scan_.suspects[0].name == "zorp"
    reviewed_model = fit_model(concepts=model.scan_.answer({"zorp": "shortcut"}), x=planted, y=y)
    assert (
        abs(measure_cue_effect(reviewed_model.predict, texts))
        < measure_cue_effect(model.predict, texts) / 3
    )
    without = fit_model(concepts=None, x=texts, y=y)
    assert (
        without.score(texts, y) >= fit_model(x=texts, y=y, method="original").score(texts, y) - 0.02
    )
