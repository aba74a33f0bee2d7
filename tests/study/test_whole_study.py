"""Whole studies through `run_study`, with no DVC and no MLflow."""

import polars as pl
import pytest

import unshortcut as us
from tests import idioms
from tests.support import save_tiny_network

ROWS = idioms.reviews({"train": 800, "dev": 300, "test": 1200})
BY_COLUMN = {"concepts": {"columns": ["concepts"]}}
PAPERS = ["biased", "downsample", "mask", "upsample"]


def run_study(rows=ROWS, champion=None, directory=None, **sections):
    return us.run_study(
        rows,
        {**BY_COLUMN, "training_sets": {"methods": PAPERS}, **sections},
        counterfactuals=idioms.generate_counterfactuals(ROWS),
        champion=champion,
        folder=directory,
        verbose=True,
    )


def get_bias(result, cell, concept="food"):
    return result.table.filter(cell=cell, split="test", concept=concept)["bias"].item()


def render_page(result, tmp_path):
    result.to_html(tmp_path / "page.html")
    return (tmp_path / "page.html").read_text("utf-8")


@pytest.fixture(scope="module")
def default_study():
    return run_study()


def test_the_winner_is_a_fix_that_predicts_and_shows_its_rows(default_study, tmp_path):
    standings = default_study.to_dict()["choice"]["standings"]
    assert "original" not in default_study.winner
    assert not [standing for standing in standings if "biased" in standing["name"]]
    test = ROWS.filter(split="test")
    right = pl.Series(default_study.model().predict(test["text"].to_list())) == test["label"]
    reported = default_study.table.filter(cell=default_study.winner, split="test")["accuracy"][0]
    assert 100 * right.mean() == pytest.approx(reported)
    assert "generated" in default_study.training_rows("linear.upsample-food.s0")["origin"]
    assert repr(default_study).startswith("Study study (synthetic data). The winner")
    assert "has a shortcut on “food”</h1>" in render_page(default_study, tmp_path)
    plotted = [label.get_text() for label in default_study.plot().axes[0].get_yticklabels()]
    assert plotted[0] == "food: linear: no fix (shortcut)"
    assert plotted[1].startswith("food: linear: upsampled for food")
    with pytest.raises(us.InputError, match=r"Did you mean 'linear\.original\.s0'"):
        default_study.model("linear.original")


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_pandas_frame_gives_the_same_and_a_folder_keeps_finished_cells(
    default_study, tmp_path, capsys
):
    for status in ("trained in", "reused from the cache"):
        assert run_study(ROWS.to_pandas(), directory=tmp_path).to_dict() == default_study.to_dict()
        assert capsys.readouterr().out.count(status) == 5


def test_a_champion_is_judged_on_the_dev_rows_that_it_did_not_train_on():
    sections = {
        "training_sets": {"methods": ["downsample"]},
        "select": {"accuracy_budget": 20, "recall_budget": 30},
        "audit": {"tolerance": 12},  # a winner that fails the gate meets no champion
    }
    default_study = run_study(**sections)
    moved = ROWS.filter(split="train").head(100)["id"].implode()
    split = pl.when(pl.col("id").is_in(moved)).then(pl.lit("dev")).otherwise("split")
    result = run_study(ROWS.with_columns(split=split), champion=default_study, **sections)
    unseen = 400 - default_study.training_rows().filter(pl.col("id").is_in(moved)).height
    assert 300 <= unseen < 400
    assert f"the champion ({default_study.winner}, on {unseen} rows)" in result.promotion.reason


@pytest.mark.slow
@pytest.mark.exhaustive
def test_mitigations_on_top_of_a_skew_are_compared_with_it_over_seeds(tmp_path, capsys):
    small = {
        "kind": "encoder",
        "pretrained": str(save_tiny_network(tmp_path / "tiny", "encoder", ROWS["text"])),
        "epochs": 10,
        "learning_rate": 0.01,
        "freeze_embeddings": False,
    }
    result = run_study(
        training_sets={
            "skew": 0.5,
            "methods": ["reweight", "refit", "offset"],
            "offset_strengths": [1],
        },
        seeds=[0, 1],
        models={"linear": {}, "small": {**small, "methods": ["refit"], "seeds": [0]}},
    )
    assert {cell for cell in result.table["cell"] if cell.startswith("small")} == {
        f"small.{name}.s0" for name in ("original", "skewed-food", "refit-skewed-food")
    }
    assert "refit does not apply to the kind linear" in capsys.readouterr().out
    findings, choice = (result.to_dict()[part] for part in ("findings", "choice"))
    assert {
        repair["method"]
        for repair in findings["repairs"]
        if repair["split"] == "test" and repair["recovery"]["removed"]["ci_low"] > 0
    } == {"reweight", "refit", "offset"}
    assert choice["recipe"].startswith("linear.offset")
    assert not [standing for standing in choice["standings"] if "original" in standing["name"]]
    html = render_page(result, tmp_path)
    assert all(part in html for part in ('id="trade-off"', 'id="repairs"', 'class="tree"'))


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_flip_test_confirms_the_cause_and_tells_the_biased_model_from_the_original():
    result = run_study(training_sets={"methods": ["biased"]}, flip={"made_pairs": 400})
    _, biased = result.to_dict()["findings"]["audits"]
    assert biased["flips"][0]["beyond_baseline"]["ci_low"] > 0
    assert [finding["cause"] for finding in biased["results"]["test"]["findings"]] == [
        "in the flip test it shifts predictions towards 'positive'",
        *["cause not tested"] * 2,
    ]


@pytest.mark.slow
@pytest.mark.exhaustive
def test_with_no_concept_column_one_is_discovered_tagged_and_spliced_away(tmp_path):
    concepts = {
        "describe": {"parking": "where to leave a car"},
        "discover": 2,
        "reference": ["concepts"],
    }
    result = run_study(concepts=concepts, training_sets={"methods": ["splice"]})
    original = result.table.filter(cell="linear.original.s0", split="test")
    rows = result.training_rows("linear.original.s0")
    food = ROWS.filter(split="train", concepts="food")["text"].implode()
    about_food = rows.filter(pl.col("text").is_in(food))
    concept = max(original["concept"], key=lambda name: about_food[f"concept:{name}"].mean())
    (spliced,) = {cell for cell in result.table["cell"] if ".splice-" in cell}
    assert original.filter(concept=concept)["verdict"].item() == "shortcut"
    assert (
        abs(get_bias(result, spliced, concept))
        < get_bias(result, "linear.original.s0", concept) - 5
    )
    html = render_page(result, tmp_path)
    assert "<th>Precision</th>" in html
    assert "Set aside: it looks like the label" in html


@pytest.mark.slow
def test_a_pack_is_edited_member_by_member(corpus):
    rows = corpus.with_columns(text=pl.col("text").str.replace("My friend", "A Muslim friend"))
    result = us.run_study(
        rows, {"concepts": {"packs": ["identity"]}, "training_sets": {"methods": []}}
    )
    assert result._report.winner.evaluation.reliance["identity"].pairs > 0
