"""Measure a project from `init` to a served champion, with a scripted review.

Run `python -m benchmarks.fixes.pipeline DIRECTORY [CASE ...]`. It needs UNSHORTCUT_DATA_MIRROR.
"""

import os
import re
import subprocess
import sys
import time
from html import unescape
from pathlib import Path

import mlflow
import polars as pl
import requests

import unshortcut as us
from benchmarks.data import natural as cases
from benchmarks.data.catalog import print_row
from benchmarks.fixes.reviewed import MAX_DECISIONS, compute_accuracy
from unshortcut.concepts.rules import Rule
from unshortcut.project.artifacts import load, read_raw
from unshortcut.project.paths import SCAN
from unshortcut.study.train_scan import TrainScan


def run(project: Path, *command: str) -> str:
    done = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def review(project: Path, case: cases.NaturalCase) -> int:
    """Accept the first suspects that lie inside the artefact. Return the number of decisions."""
    scan = load(project / SCAN, TrainScan).scan
    rules: dict[str, Rule] = {s.name: s.rule for s in [*scan.suspects, *scan.overflow, *scan.apart]}
    server = subprocess.Popen(
        ["unshortcut", "review"], cwd=project, stdout=subprocess.PIPE, text=True
    )
    address = re.search(r"http://\S+", server.stdout.readline())[0]
    count = 0
    while "screen=summary" not in (page := requests.get(address)).url:
        name, version = (
            unescape(re.search(f'name="{field}" value="(.*?)"', page.text)[1])
            for field in ("suspect", "version")
        )
        is_shortcut = count < MAX_DECISIONS and cases.is_artefact(rules[name], case.train)
        action = "shortcut" if is_shortcut else "meaning"
        requests.post(address, {"suspect": name, "action": action, "version": version})
        count += 1
    requests.post(address, {"action": "close"})
    server.communicate()
    return count


def main(directory: str, *names: str) -> None:
    print_row(
        "Case",
        "Answers",
        "Seconds",
        "Decision",
        "Winner",
        "No fix",
        "Champion",
        "Cleaned",
        "% of the gap",
    )
    for name in names or ("religion", "bios", "banking"):
        case = cases.load_natural_case(name)
        project = Path(directory).resolve() / name
        project.mkdir(parents=True)
        case.train.select("text", "label").write_csv(project.with_suffix(".csv"))
        started = time.monotonic()
        run(project, "unshortcut", "init", ".", "--data", str(project.with_suffix(".csv")))
        assert "Needs review" in run(project, "dvc", "repro")
        answers = review(project, case)
        output = run(project, "dvc", "repro")
        project.with_suffix(".log").write_text(output)
        decision = re.findall(r"(?m)^(Ship|Do not ship|Not enough evidence|Needs review)", output)[
            -1
        ]
        winner = re.search(r"Winner: (\S+)\.", output)[1]
        if decision != "Ship" or case.shifted.is_empty():
            print_row(name, answers, time.monotonic() - started, decision, winner)
            continue
        mlflow.set_registry_uri(f"sqlite:///{project}/mlflow.db")
        del os.environ["MLFLOW_REGISTRY_URI"]  # or the next case would publish to this registry
        after = compute_accuracy(
            mlflow.pyfunc.load_model(f"models:/{name}@champion"), *case.shifted["text", "label"]
        )
        seconds = time.monotonic() - started
        low, high = compute_bounds(project, case, winner.partition(".")[0])
        print_row(
            name,
            answers,
            seconds,
            decision,
            winner,
            low,
            after,
            high,
            100 * (after - low) / (high - low),
        )


def compute_bounds(project: Path, case: cases.NaturalCase, kind: str) -> tuple[float, float]:
    """The winner's kind of model on the same split: with no fix, and never seeing the artefact."""
    rows = read_raw(project.joinpath).rows.select("text", "split")
    rows = case.train.select(
        "text", "label", clean=pl.Series(cases.remove_artefacts(case.train))
    ).join(rows.unique("text"), on="text")
    params = {
        "models": {kind: {"folds": 0}},
        "concepts": {"columns": ["any"]},
        "training_sets": {"methods": []},
        "data": {"allow_shared_groups": True},
    }

    def train_model(column: str) -> object:
        study_rows = rows.select("label", "split", text=column, any=pl.int_range(pl.len()) % 2 == 0)
        return us.run_study(study_rows.filter(pl.col("text") != ""), params).model()

    low = compute_accuracy(train_model("text"), *case.shifted["text", "label"])
    return low, compute_accuracy(
        train_model("clean"), cases.remove_artefacts(case.shifted), case.shifted["label"]
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
