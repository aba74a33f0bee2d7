"""The pipeline's joint methods and the user's own estimator, where dev shares train's skew."""

import polars as pl
import pytest

import unshortcut as us
from tests.skewed import UNSKEWED_ROWS, generate_skewed_rows, measure_cue_effect

ROWS = pl.concat(
    [
        generate_skewed_rows(1500, (0.05, 0.95)).with_columns(split=pl.lit("train")),
        generate_skewed_rows(2500, (0.05, 0.95), seed=1).with_columns(split=pl.lit("dev")),
        UNSKEWED_ROWS.with_columns(split=pl.lit("test")),
    ]
)


def run_study(directory, methods=("offset",), champion=None, **sections):
    params = {
        "concepts": {"columns": ["tag"]},
        "training_sets": {"methods": list(methods), "offset_strengths": [0.7, 1.1, 1.4]},
        "flip": {"made_pairs": 0},
        "models": {"mine": {"kind": "estimator", "estimator": "tests.skewed:build_pipeline"}},
        **sections,
    }
    return us.run_study(ROWS, params, folder=directory, champion=champion)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cells")


@pytest.mark.slow
def test_stratum_accuracy_lets_a_real_fix_win_and_replace_the_champion(directory, tmp_path):
    by_rows = run_study(directory, methods=[], audit={"tolerance": 90})
    assert by_rows.winner == "mine.original.s0"
    by_strata = run_study(directory, champion=by_rows, select={"recall_budget": 20})
    choice = by_strata.to_dict()["choice"]
    standings = {standing["name"]: standing for standing in choice["standings"]}
    assert set(standings) == {
        f"mine.{name}" for name in ("original", "offset_at_0_7", "offset_at_1_1", "offset_at_1_4")
    }
    before = standings["mine.original"]
    after = standings[choice["recipe"]]
    assert after["bias"] < before["bias"] / 4
    assert after["accuracy"] < before["accuracy"] - 2
    assert after["stratum_accuracy"] > before["stratum_accuracy"] + 2
    assert (
        abs(measure_cue_effect(by_strata.model().predict))
        < measure_cue_effect(by_rows.model().predict) / 4
    )
    assert by_strata.promotion.promoted, by_strata.promotion.reason
    by_strata.to_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert f"to {after['stratum_accuracy']:.1f}%" in page
    assert page.index("no longer shows a shortcut") < page.index("<!--/opening-->")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": "tests.skewed.build_pipeline"}, "module:name"),
        ({"estimator": "tests.skewed:absent"}, "cannot import"),
        ({"estimator": "tests.skewed:UNSKEWED_ROWS"}, "no scikit-learn classifier"),
        (
            {"estimator": "tests.skewed:build_pipeline", "arguments": {"depth": 2}},
            "arguments: .*depth",
        ),
    ],
)
def test_a_wrong_estimator_is_named(directory, settings, message):
    with pytest.raises(us.InputError, match=message):
        run_study(directory, [], models={"estimator": settings})
