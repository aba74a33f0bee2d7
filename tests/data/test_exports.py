"""Annotation tools' exports, and files as they are found in the wild."""

import json

import pytest

from tests.support import audit_json, run_audit_command
from unshortcut.data.reader import read_table

LABELS = ["good", "bad"] * 60
TAGGED = "--concept-column", "food"


def write_jsonl(path, records):
    path.write_text(
        "\n".join(json.dumps({**fields, "food": n % 3 == 0}) for n, fields in enumerate(records))
    )
    return path


def test_prodigys_rejected_and_ignored_rows_are_no_labels(tmp_path):
    right = [{"label": y, "prediction": y, "answer": "accept", "_input_hash": 1} for y in LABELS]
    wrong = [right[0] | {"prediction": "bad", "answer": a} for a in ("reject", "ignore") * 9]
    result = audit_json(write_jsonl(tmp_path / "a.jsonl", right + wrong), *TAGGED)
    assert (result["rows"], result["accuracy"]) == (120, 100)


def test_with_one_label_prodigys_rejection_is_a_no(tmp_path):
    records = [
        {"label": "spam", "answer": a, "_input_hash": 1} for a in ("accept", "reject", "ignore")
    ]
    assert read_table(write_jsonl(tmp_path / "a.jsonl", records)).frame["label"].to_list() == [
        "spam",
        "not spam",
    ]


def test_argillas_submitted_responses_count_if_they_agree(tmp_path):
    def record(label, responses, states):
        return {"q.responses": responses, "q.responses.status": states, "prediction": label}

    records = [record(y, [y, y, "odd"], ["submitted", "submitted", "draft"]) for y in LABELS]
    records += [
        record("good", ["bad"], ["discarded"]),
        record("good", ["good", "bad"], ["submitted"] * 2),
    ] * 9
    result = audit_json(
        write_jsonl(tmp_path / "a.jsonl", records), "--label", "q.responses", *TAGGED
    )
    assert (result["rows"], result["accuracy"]) == (120, 100)


def test_label_studios_text_is_the_tasks_own_field(tmp_path):
    def build_task(*answers):
        done = [{"result": [{"value": {"choices": [a]}}], "was_cancelled": False} for a in answers]
        return {"data": {"text": "Fine.", "imported": "good"}, "annotations": done}

    (tmp_path / "a.json").write_text(
        json.dumps([build_task("good", "good"), build_task("good", "bad"), build_task()])
    )
    table = read_table(tmp_path / "a.json")
    assert table.get_column("text", "--text").to_list() == ["Fine."] * 3
    assert [cell == "<NA>" for cell in table.frame["annotations"]] == [False, True, True]


def test_labels_that_doccano_has_joined_are_no_classes(tmp_path):
    cells = ["anger#joy", "joy", "fear", "anger#fear"] * 30
    file = write_jsonl(
        tmp_path / "a.jsonl", [{"label": cell, "prediction": cell} for cell in cells]
    )
    assert "several labels" in run_audit_command(file, *TAGGED).stderr
    (finding,) = audit_json(file, *TAGGED, "--one-label", "anger")["findings"]
    assert [row["rows_c"] + row["rows_noc"] for row in finding["labels"]] == [60, 60]


@pytest.mark.parametrize(
    ("content", "texts", "note"),
    [
        ('text\n"a, b"\n"c\nd"\ne\n', ["a, b", "c\nd", "e"], ""),
        ("label,text,,\nx,a,,\ny,b, c, d\nx,e,,\n", ["a", "b, c, d", "e"], "line 3"),
        ("__label__x a, b\n__label__y __label__x c\n", ["a, b", "c"], ""),
    ],
    ids=["one column", "unnamed columns", "fastText"],
)
def test_every_text_is_read_whole(content, texts, note, tmp_path):
    (tmp_path / "a").write_text(content)
    table = read_table(tmp_path / "a", ["text"])
    assert table.frame["text"].to_list() == texts
    assert note in " ".join(table.notes)
