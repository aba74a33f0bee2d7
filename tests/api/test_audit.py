import subprocess
import sys

import numpy as np
import pytest

import unshortcut as us
from tests.support import make_exact_rows


def test_an_accuracy_gap_is_a_finding_of_its_own():
    finding = make_exact_rows([[0.9, 0.9], [0.7, 0.7]], 4000).findings[0]
    assert (finding.verdict, finding.has_gap, finding.accuracy_gap.value) == ("clear", True, -20)


@pytest.mark.parametrize(
    ("accuracy", "verdict"),
    [([[0.8, 0.8], [0.8, 0.8]], "clear"), ([[0.8, 0.8], [0.76, 0.84]], "shortcut")],
)
def test_the_rows_said_to_be_needed_are_about_enough(accuracy, verdict):
    finding = make_exact_rows(accuracy, 100).findings[0]
    enough = 100 + finding.rows_needed // 4
    assert (
        finding.verdict
        == make_exact_rows(accuracy, enough * 3 // 4).findings[0].verdict
        == "inconclusive"
    )
    assert make_exact_rows(accuracy, enough * 5 // 4).findings[0].verdict == verdict


def test_a_class_that_no_row_has_is_wrong_and_noted():
    result = us.audit(
        labels=["a", "b"] * 5,
        predictions=["a", "b"] * 4 + ["other"] * 2,
        concepts={"c": [True] * 10},
    )
    assert (result.accuracy, result.labels) == (80, ["a", "b"])
    assert "'other'" in result.notes[-1]


def test_hundreds_of_classes():
    accuracy = np.full((2, 300), 0.5)
    accuracy[1, 123] = 1
    finding = make_exact_rows(accuracy, 80, label_order="unordered").findings[0]
    assert (finding.verdict, finding.favours, finding.bias) == ("shortcut", "123", 50)


def test_importing_and_asking_for_help_load_no_heavy_library():
    program = (
        "import sys, unshortcut, unshortcut.cli\n"
        "unshortcut.cli.app(['--help'], standalone_mode=False)\n"
        "assert callable(unshortcut.audit)\n"
        "print(sorted({'torch', 'jax', 'mlflow', 'openai', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("[]\n")


@pytest.mark.parametrize(
    ("label_order", "metric_name"), [(None, "Bias@C"), ("unordered", "One-vs-rest bias")]
)
def test_the_plot_names_its_metric(label_order, metric_name):
    labels = [0, 1, 2] * 40
    concepts = {"c": [True, False] * 60}
    result = us.audit(labels=labels, predictions=labels, concepts=concepts, label_order=label_order)
    assert result.plot().axes[0].get_xlabel().startswith(metric_name)
