"""A finished study's test figures as Markdown tables, read back from MLflow.

Run `python -m benchmarks.papers.study_table STUDY [bias|methods|cells]` in the project directory.
Each cell's latest run counts, so cells that the study no longer has are listed too.
"""

import os
import sys
from typing import Any

import polars as pl

from benchmarks.data.catalog import print_row

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")


def list_latest_runs(study: str, run_type: str) -> list[Any]:
    from mlflow import MlflowClient

    client = MlflowClient(os.environ.get("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db"))
    experiment = client.get_experiment_by_name(study).experiment_id
    query = f"tags.run_type = '{run_type}'"
    runs = client.search_runs([experiment], query, max_results=50_000, order_by=["start_time"])
    key_tags = ("cell", "concept", "test_set")
    return list({tuple(map(run.data.tags.get, key_tags)): run.data for run in runs}.values())


def list_evaluations(study: str) -> list[Any]:
    """Each model on the concepts that its training set was made for."""
    runs = sorted(list_latest_runs(study, "evaluation"), key=lambda run: run.tags["concept"])
    return [r for r in runs if r.tags["target_concept"] in (r.tags["concept"], "none", "all")]


def print_bias(study: str) -> None:
    metrics = "Bias@C", "95% interval", "Acc@C", "Acc@NoC", "Accuracy"
    print_row("Concept", "Model", "Training set", *metrics, "Verdict")
    print_row(*["---"] * 9)
    for run in list_evaluations(study):
        if "ci_low" in (m := run.metrics):
            print_row(
                *(run.tags[name] for name in ("concept", "model", "training_set")),
                f"{m['bias_at_c']:+.1f}",
                f"{m['ci_low']:+.1f} to {m['ci_high']:+.1f}",
                *(m[name] for name in ("acc_c", "acc_noc", "accuracy")),
                run.tags["verdict_detail"],
            )


def print_methods(study: str) -> None:
    table = group_by_training_set([{**run.metrics, **run.tags} for run in list_evaluations(study)])
    for line in (table.columns, ["---"] * table.width, *table.rows()):
        print_row(*line)


def group_by_training_set(records: list[dict[str, Any]]) -> pl.DataFrame:
    """Bias@C and its margin as means over the seeds, and accuracy in brackets.

    A star marks a change in the bias's size from the baseline whose paired interval excludes zero.
    One method can make several sets, from skewed rows and from others, and each gets a column.
    """
    runs = pl.DataFrame(records, infer_schema_length=None).with_columns(
        pl.col("training_set").str.strip_suffix("-" + pl.col("concept"))
    )
    means = runs.group_by("concept", "model", "training_set", maintain_order=True).agg(
        pl.col("bias_at_c", "accuracy").mean(),
        margin=(pl.col("ci_high") - pl.col("ci_low")).mean() / 2,
        changed=(pl.col("bias_change_low") * pl.col("bias_change_high") > 0).any(),
    )
    entries = [
        f"{bias:+.1f}{'*' * changed} ±{margin:.1f} ({accuracy:.1f})"
        for *_, bias, accuracy, margin, changed in means.iter_rows()
    ]
    table = means.with_columns(entry=pl.Series(entries)).pivot(
        "training_set", index=["concept", "model"], values="entry"
    )
    return table.sort("concept", "model")


def print_runs(study: str) -> None:
    runs = list_latest_runs(study, "training")
    names = sorted({name for run in runs for name in run.metrics if "unlabelled" not in name})
    print_row("Cell", *names)
    print_row(*["---"] * (len(names) + 1))
    for run in runs:
        print_row(run.tags["cell"], *map(run.metrics.get, names))


PARTS = {"bias": print_bias, "methods": print_methods, "cells": print_runs}

if __name__ == "__main__":
    PARTS[sys.argv[2] if len(sys.argv) > 2 else "bias"](sys.argv[1])
