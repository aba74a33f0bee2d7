"""Models and files with several outputs, scores such as ratings, and what `flip` has tried."""

import json

import polars as pl

from tests.search.cases import generate_rows, insert_cue
from tests.support import run_command

ROWS = insert_cue(generate_rows(2400)).with_columns(
    second=(pl.int_range(pl.len()) % 3 == 0).cast(int)
)
ROWS = ROWS.with_columns(text=pl.format("{} rude{} threat{}", "text", "label", "second"))
LISTS = [["rude"] * a + ["threat"] * b for a, b in ROWS.select("label", "second").rows()]


def predict_categories(texts):
    """Its second output fires on a word that means nothing."""
    return [
        {
            "rude": 0.9 if "rude1" in t else 0.2,
            "threat": 0.9 if "threat1" in t or "quux" in t else 0.2,
        }
        for t in texts
    ]


def test_a_file_with_several_labels_in_a_row_is_tested_on_each(tmp_path):
    predictions = [
        [name for name, p in row.items() if p > 0.5] for row in predict_categories(ROWS["text"])
    ]
    cells = {
        "label": list(map(json.dumps, LISTS)),
        "prediction": list(map(json.dumps, predictions)),
    }
    pl.DataFrame(cells | {"mark": ROWS["tag"]}).write_csv(tmp_path / "rows.csv")
    done = run_command(
        "audit", tmp_path / "rows.csv", "--concept-column", "mark", "--json", "--gate"
    )
    verdicts = {row["concept"]: row["verdict"] for row in json.loads(done.stdout)["concepts"]}
    assert (done.exit_code, verdicts) == (1, {"rude: mark": "clear", "threat: mark": "shortcut"})
