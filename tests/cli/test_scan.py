import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.search.cases import generate_rows, insert_cue
from tests.support import predict_with_food_bias, run_command


def scan(*arguments):
    return run_command("scan", *arguments, "--encoder", "none")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    insert_cue(generate_rows()).select("text", "label", "prediction", "unbiased").write_csv(
        "rows.csv"
    )


@pytest.mark.slow
def test_a_terminal_that_knows_only_ascii_gets_the_whole_scan(corpus, tmp_path):
    predict_with_food_bias(corpus).select("text", "label", "prediction").write_csv(
        tmp_path / "rows.csv"
    )
    program = Path(sys.executable).with_name("unshortcut")
    output = subprocess.check_output(
        [program, "scan", tmp_path / "rows.csv", "--encoder", "none", "--details"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert rb"\u201cpositive\u201d" in output
