"""The exports of annotation tools, each read by its tool's rules."""

import json
import re
from dataclasses import replace
from typing import Any

import polars as pl

from unshortcut.data.conversion import convert_scalar
from unshortcut.data.json_cells import SKIPPED, parse_cell
from unshortcut.data.reader import layout
from unshortcut.data.table import Table
from unshortcut.errors import InputError, format_count

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+) ?")
_STATUS_SUFFIX = ".status"


def is_fasttext(data: bytes) -> bool:
    """Return whether `data` starts with a fastText label."""
    return re.match(rb"\s*__label__\S+ ", data) is not None


def read_fasttext(name: str, data: bytes) -> Table:
    """Read fastText's lines as the columns `label` and `text`."""
    lines = [line.decode() for line in data.splitlines()]
    label_lists = (_FASTTEXT_LABEL.findall(line) for line in lines)
    columns = {
        "label": [json.dumps(labels) if labels[1:] else "".join(labels) for labels in label_lists],
        "text": [_FASTTEXT_LABEL.sub("", line) for line in lines],
    }
    return layout.build_table(name, pl.DataFrame(columns), range(1, len(lines) + 1), "line")


def flatten_label_studio_task(record: dict[str, Any]) -> dict[str, Any]:
    """Turn a Label Studio task's fields into keys such as `data.text`, or return `record`.

    A task has no label unless all annotations that were not cancelled agree.
    """
    if not isinstance(record.get("data"), dict) or not isinstance(record.get("annotations"), list):
        return record
    annotations = [
        annotation
        for annotation in record["annotations"]
        if isinstance(annotation, dict) and not annotation.get("was_cancelled")
    ]
    distinct_results = {
        json.dumps([part.get("value") for part in annotation.get("result", ())], sort_keys=True)
        for annotation in annotations
    }
    fields = {f"data.{name}": value for name, value in record["data"].items()}
    other_fields = {name: value for name, value in record.items() if name != "data"}
    return (
        other_fields
        | fields
        | {"annotations": annotations[:1] if len(distinct_results) == 1 else SKIPPED}
    )


def apply_export_rules(table: Table) -> Table:
    """Apply the rules of Prodigy or Argilla, if `table` has the columns of their exports."""
    headers = table.frame.columns
    if {"answer", "_input_hash"} <= set(headers):
        return _apply_prodigy_rules(table)
    for header in headers:
        if header.endswith(".responses") and header + _STATUS_SUFFIX in headers:
            table = _apply_argilla_rules(table, header)
    return table


def _apply_prodigy_rules(table: Table) -> Table:
    """Exclude ignored and rejected rows. If all offer one label, a rejection is its negation."""
    decisions = table.frame["answer"]
    offered_labels = (
        table.frame.get_column("label", default=decisions.clear()).drop_nulls().unique()
    )
    if len(offered_labels) == 1:  # one question about every text, to which a rejection is a no
        is_rejected = pl.col("answer") == "reject"
        label = pl.when(is_rejected).then("not " + pl.col("label")).otherwise("label")
        table = replace(table, frame=table.frame.with_columns(label=label))
        table = table.with_notes(
            [f"A row that Prodigy has as rejected is labelled 'not {offered_labels[0]}'."]
        )
    excluded_decisions = ["ignore"] if len(offered_labels) == 1 else ["ignore", "reject"]
    table = table.exclude_rows(
        decisions.is_in(excluded_decisions).fill_null(False),
        "that Prodigy has as rejected or ignored",
    )
    if table.frame.is_empty():
        raise InputError(f"{table.name} is a Prodigy export with no accepted row. Annotate some.")
    return table


def _apply_argilla_rules(table: Table, header: str) -> Table:
    """Keep the submitted response of each row. Responses that disagree give no label."""
    labels = []
    for cell, states in table.frame.select(header, header + _STATUS_SUFFIX).iter_rows():
        states = re.findall(r"\w+", states or "")
        parsed_cell = parse_cell(cell or "")
        responses = (
            list(parsed_cell) if isinstance(parsed_cell, list | tuple) else (cell or "").split(", ")
        )
        if len(states) == 1 and len(responses) > 1:  # one response, which has commas of its own
            responses = [cell]
        response_states = zip(responses, states, strict=False)
        submitted = {
            _format_response(response)
            for response, state in response_states
            if state == "submitted"
        }
        labels.append(submitted.pop() if len(submitted) == 1 else SKIPPED)
    note = (
        f"In {header!r}, {format_count(labels.count(SKIPPED), 'row')} had no submitted response, "
        "or responses that disagree."
    )
    table = replace(table, frame=table.frame.with_columns(pl.Series(header, labels)))
    return table.with_notes([note] if SKIPPED in labels else [])


def _format_response(response: Any) -> str | None:
    if isinstance(response, list):
        return json.dumps(sorted(response, key=repr))
    return json.dumps(response) if isinstance(response, dict) else convert_scalar(response)
