"""The commands that follow a review. They carry every option that describes its rows."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from unshortcut.cli.options import ColumnOptions, ModelOptions, ValueFlags
from unshortcut.concepts.rules import Rule

if TYPE_CHECKING:
    from unshortcut.review.traffic import TrafficLabeling

NextStep = tuple[str, str]  # a purpose, and its command


def build_project_steps(rules: Sequence[Rule], *, concept_file: Path) -> list[NextStep]:
    """Return the step that commits a project's decisions and trains with them."""
    if not concept_file.exists():
        return []
    commands = [
        shlex.join(["git", "add", str(concept_file), "params.yaml"]),
        "git commit -m 'Decide the suspects'",
        "dvc repro",
    ]
    return [("To record the decisions, and train with them:", "\n".join(commands))]


def build_file_steps(
    rules: Sequence[Rule],
    *,
    file: Path,
    train_file: Path | None,
    concept_file: Path,
    model_options: ModelOptions,
    columns: ColumnOptions,
    values: ValueFlags,
    has_labels: bool,
    traffic: "TrafficLabeling | None",
) -> list[NextStep]:
    """Return the steps that fix the shortcuts `rules`: a patch of the model, and a project."""
    steps = []
    if rules and model_options.model:
        call = _format_patch_call(rules, concept_file, model_options, values)
        steps.append(("To fix the model with no training, run this in Python:", call))
    has_target_rows = traffic and any(row.label is not None for row in traffic.read_rows())
    if has_labels and (rules or has_target_rows):
        options = {
            "--data": train_file or file,
            "--concept-file": concept_file if concept_file.exists() else None,
            "--target-data": traffic.path if traffic and has_target_rows else None,
            "--text": columns.text,
            "--label": columns.label,
            "--group": None if train_file else columns.group,
            "--encoding": columns.encoding,
            "--one-label": values.one_label,
            "--label-order": "unordered" if values.unordered else values.label_order,
        }
        repeatable_options = {
            "--no-label": values.no_label,
            "--keep-label": values.keep_label,
            "--label-names": values.label_names,
        }
        words = ["unshortcut", "init", "fixed", *(["--no-header"] if columns.no_header else [])]
        for flag, value in options.items():
            words += [flag, str(value)] if value else []
        for flag, items in repeatable_options.items():
            words += [word for item in items or () for word in (flag, item)]
        command = f"{shlex.join(words)}\ncd fixed\ndvc repro"
        steps.append(("To train a fixed model, and compare the fixes:", command))
    return steps


def _format_patch_call(
    rules: Sequence[Rule], concept_file: Path, model_options: ModelOptions, values: ValueFlags
) -> str:
    model = repr(model_options.model)
    if model_options.classes:
        labels = model_options.classes.split(",")
        task = "zero-shot-classification"
        model = f"transformers.pipeline({task!r}, {model}, candidate_labels={labels!r})"
    arguments = [model, f"concepts={str(concept_file)!r}"]
    if not all(rule.has_spans for rule in rules):
        arguments.append("texts=dev_texts, labels=dev_labels")
    options = {"outputs": model_options.outputs, "score_of": values.score_of or values.one_label}
    arguments += [f"{name}={value!r}" for name, value in options.items() if value]
    return f"unshortcut.patch({', '.join(arguments)}).save('patched')"
