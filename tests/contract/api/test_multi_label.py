"""Models with several independent outputs, in `flip`, `audit` and `scan`."""

import numpy as np
import pytest

import unshortcut as us
from tests.contract.api.builders import CUE_CONCEPT, build_scan_rows, get_verdicts, list_shortcuts

ROWS = build_scan_rows(2400)
IS_THREAT = (np.arange(2400) % 3 == 0).astype(int)
FLAGS = list(zip(ROWS["label"], IS_THREAT, strict=True))
TEXTS = [
    f"rude{is_rude} threat{is_threat} {text}"
    for text, (is_rude, is_threat) in zip(ROWS["text"], FLAGS, strict=True)
]
LABEL_LISTS = [["rude"] * is_rude + ["threat"] * is_threat for is_rude, is_threat in FLAGS]


def predict_outputs(texts):
    """Return two independent probabilities, of which only "threat" reacts to the cue."""
    return [
        {
            "rude": 0.9 if "rude1" in text else 0.2,
            "threat": 0.9 if "threat1" in text or "zorp" in text else 0.2,
        }
        for text in texts
    ]


ARGUMENTS = {"model": predict_outputs, "texts": TEXTS, "concepts": CUE_CONCEPT}


def test_flip_tests_each_output():
    assert get_verdicts(us.flip(**ARGUMENTS)) == {"rude: cue": "clear", "threat: cue": "shortcut"}
    assert get_verdicts(us.flip(**ARGUMENTS, one_label="threat")) == {"cue": "shortcut"}
    assert get_verdicts(us.flip(**ARGUMENTS, score_of="rude")) == {"cue": "clear"}


def test_audit_and_scan_test_each_output():
    assert list_shortcuts(us.audit(**ARGUMENTS, labels=LABEL_LISTS).table) == ["threat: cue"]
    single_output = us.audit(**ARGUMENTS, labels=IS_THREAT, score_of="threat")
    assert get_verdicts(single_output) == {"cue": "shortcut"}
    with pytest.raises(us.InputError, match="score_of"):
        us.audit(**ARGUMENTS, labels=IS_THREAT)
    result = us.scan(
        model=predict_outputs,
        texts=TEXTS[:400],
        labels=LABEL_LISTS[:400],
        encoder=None,
        budget=4000,
    )
    assert "threat: zorp" in list_shortcuts(result.table)
    assert "rude: zorp" not in list_shortcuts(result.table)


def test_outputs_share_one_significance_level():
    indices = np.arange(400)[:, None]
    labels = indices % 2 == 0
    tags = indices % 4 < 2
    is_correct = np.random.default_rng(0).random((400, 1)) < 0.8
    predictions = (tags & (indices % 40 < 2)) | (labels == is_correct)

    def compute_p_value(output_count):
        return us.audit(
            labels=np.tile(labels, output_count),
            predictions=np.tile(predictions, output_count),
            concepts={"cue": tags[:, 0]},
        ).table["p_adjusted"][0]

    assert compute_p_value(3) == pytest.approx(3 * compute_p_value(1))
