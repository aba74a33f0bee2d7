"""Formatting a version's history, a row's trace and a comparison, as text and as a card."""

import json
from collections.abc import Iterator
from dataclasses import astuple

from unshortcut.data.difference import CHANGES, Difference
from unshortcut.errors import format_count, format_values
from unshortcut.project.lineage.authorship import DecisionRecord
from unshortcut.project.lineage.comparison import VersionComparison
from unshortcut.project.lineage.history import RowOccurrence, VersionHistory
from unshortcut.project.lineage.prediction_comparison import PredictionComparison
from unshortcut.project.tracking.champion import ChampionMove
from unshortcut.report.numbers import format_estimate, format_percent
from unshortcut.report.pages import render
from unshortcut.report.tables import Row, Table, format_tables
from unshortcut.report.text import truncate_text


def describe_version(history: VersionHistory) -> dict[str, str]:
    """Return the properties with which the terminal output and the card start."""
    manifest = history.manifest
    tree_state = "with changes that were not committed (dirty)" if manifest.git.dirty else "clean"
    base = f"{manifest.base_model or 'revision'} at {manifest.base_revision}"
    settings = manifest.params["models"][manifest.model]["settings"]
    origin = {}
    if manifest.kind == "existing":
        origin["External"] = (
            f"unshortcut did not train this model, and does not know its training data. It is a "
            f"copy of {settings['model']}. The datasets below only tested it, and fitted any patch."
        )
    if names := [concept.name for concept in manifest.concepts if concept.accepts_association]:
        origin["Accepted"] = (
            f"`accept_association` is set for {format_values(names, len(names))}, which "
            "exempts Bias@C from the gate."
        )
    return origin | {
        "Candidate": f"{manifest.title or manifest.kind} (id {manifest.run_name})",
        "Aliases": ", ".join(history.aliases) or "none",
        "Promotion": history.promotion or "never considered, since it has not been the winner",
        "Git commit": f"{manifest.git.commit or 'none'}, {tree_state}",
        "Base model": base if manifest.base_revision else "none",
        "Libraries": ", ".join(map(" ".join, manifest.libraries.items())),
        "Labels": f"{format_values(manifest.labels.names, 20)}. {manifest.labels.describe()}",
        "Model params": ", ".join(
            f"{key} {json.dumps(value, ensure_ascii=False)}"
            for key, value in settings.items()
            if value is not None
        ),
    }


def describe_move(move: ChampionMove) -> str:
    """Describe one move of the alias `champion`."""
    replaced = f", in place of version {move.replaced}" if move.replaced else ""
    return (
        f"On {move.timestamp[:10]} at {move.timestamp[11:16]} UTC, {move.user} {move.action} "
        f"it{replaced}. Reason: {move.reason.rstrip('.')}. Gate: {move.gate}"
    )


def _describe_authorship(record: DecisionRecord) -> str:
    attribution = (
        f"Given by {record.answered_by}, and not by a person. " if record.answered_by else ""
    )
    if record.commit is None:
        return f"{attribution}No commit has this answer yet."
    return f"{attribution}Committed by {record.author} on {record.date}, in {record.commit[:10]}."


def render_card(
    history: VersionHistory, failures: list[str], comparison: VersionComparison | None
) -> str:
    """Return the model and data card as an HTML page."""
    return render(
        "card.html.jinja",
        history=history,
        properties=describe_version(history),
        params=json.dumps(history.manifest.params, indent=1, ensure_ascii=False),
        failures=failures,
        moves=list(map(describe_move, history.moves)),
        describe_authorship=_describe_authorship,
        comparison=comparison,
        summary=comparison and _summarize_comparison(comparison),
        metric_rows=_build_metric_table(comparison.same_rows)
        if comparison and comparison.same_rows
        else [],
    )


def format_history(history: VersionHistory) -> Iterator[str]:
    """Yield the terminal lines of `history`."""
    manifest = history.manifest
    yield history.model
    yield from (f"  {name + ':':<14}{value}" for name, value in describe_version(history).items())
    yield "  --json and --card give the params of the whole study."
    if history.moves:
        yield from ("", "As the champion:", *(f"  {describe_move(move)}" for move in history.moves))
    if history.decisions:
        yield from ("", "Answers:")
        yield from (
            f"  {item.concept}: {item.answer}. {_describe_authorship(item)}"
            for item in history.decisions
        )
    for step in history.steps:
        dataset = step.dataset
        yield from ("", f"Dataset {dataset.name}: {dataset.file.path}")
        yield f"  SHA-256 {dataset.file.sha256}"
        yield from (f"  {line}" for line in (*dataset.notes, *step.authors))
        if step.difference:
            yield from _format_difference(step.difference, dataset.schema == "annotated")
    for source in manifest.sources:
        yield from ("", f"Source of {source.role}: {source.url or source.name}")
        yield f"  SHA-256 {source.file.sha256}"
        yield f"  Credit: {source.credit or 'not stated'}"
        yield f"  Licence: {source.licence or 'not stated'}"
    for line in history.missing_files:
        yield from ("", f"Rows not counted: {line}")


def format_trace(occurrences: list[RowOccurrence]) -> Iterator[str]:
    """Yield the terminal lines of a traced row."""
    for occurrence in occurrences:
        yield f"Dataset {occurrence.dataset}{'' if occurrence.row else ': the row is not in it.'}"
        row = occurrence.row or {}
        for name, value in row.items():
            first, *rest = str(value).split("\n")
            yield from (f"  {name}: {first}", *(f"    | {line}" for line in rest))
        if row.get("origin") == "generated" and "prompt" not in row:
            yield "  No prompt is recorded: the pipeline's LLM did not write this text."
        yield from (f"  A row made from it: {child}" for child in occurrence.children)


def format_comparison(comparison: VersionComparison) -> Iterator[str]:
    """Yield the terminal lines of `comparison`."""
    yield f"From {comparison.against} to {comparison.model}"
    yield from (
        f"  {name + ':':<13}{description}"
        for name, description in _summarize_comparison(comparison).items()
    )
    if predictions := comparison.same_rows:
        yield from ("", *_format_table(_build_metric_table(predictions), 1), "")
        for item in predictions.examples:
            yield f"  Labelled {item.label!r}, from {item.before!r} to {item.after!r}:"
            yield f"    {truncate_text(item.text)} (id {item.id})"
    yield from ("", "Settings:" if comparison.settings else "Settings: the same.")
    for name, (before, after) in comparison.settings.items():
        yield f"  {name}: {json.dumps(before)} -> {json.dumps(after)}"
    for name, difference in comparison.datasets.items():
        yield from ("", f"{name.capitalize()}:{'' if difference else ' the same file.'}")
        if difference:
            yield from _format_difference(difference)


def _summarize_comparison(comparison: VersionComparison) -> dict[str, str]:
    """Return one line each on the changed rows, concepts and predictions."""
    raw = comparison.datasets["raw"]
    predictions = comparison.same_rows
    redefined = (f"{item.concept!r} {item.change}." for item in comparison.definitions)
    summary = {
        "Rows": raw.describe() if raw else "The same.",
        "Concepts": " ".join(redefined) or "No definition has changed.",
        "Predictions": f"Not compared. {comparison.not_compared}",
    }
    if predictions:
        summary["Predictions"] = (
            f"On {format_count(predictions.row_count, 'test row')} that neither trained on, "
            f"{predictions.changed_count:,} changed: {predictions.corrected_count:,} are now "
            f"right, and {predictions.regressed_count:,} now wrong."
        )
        if predictions.excluded_count:
            summary["Predictions"] += f" {predictions.excluded_count:,} more were left out."
    return summary


def _build_metric_table(predictions: PredictionComparison) -> list[tuple[str, ...]]:
    accuracy = predictions.accuracy
    return [
        ("In points, with intervals", "before", "after", "change in size", ""),
        (
            "accuracy",
            format_percent(accuracy.before),
            format_percent(accuracy.after),
            format_estimate(accuracy.change),
            "",
        ),
        *(
            (
                f"bias on {bias.name}",
                *map(format_estimate, (bias.before, bias.after, bias.change)),
                bias.outcome,
            )
            for bias in predictions.biases
        ),
    ]


def _format_table(lines: list[tuple[str, ...]], text_column_count: int) -> list[str]:
    """Return the indented table whose header is the first of `lines`."""
    table = Table(lines[0], list(map(Row, lines[1:])), text_column_count=text_column_count)
    return [f"    {line}" for line in format_tables([table]).split("\n")]


def _format_difference(difference: Difference, should_show_table: bool = False) -> Iterator[str]:
    changes = ", ".join(f"{getattr(difference.total, kind):,} {kind}" for kind in CHANGES)
    yield f"  {format_count(difference.total.rows, 'row')}: {changes}."
    if not difference.examples and not should_show_table:
        return
    table = [("concept", "label", "rows", *CHANGES)] + [
        (tally.concept or "(all rows)", str(tally.label), *map("{:,}".format, astuple(tally)[2:]))
        for tally in difference.tallies
    ]
    yield from _format_table(table, 2)
    for kind, ids in difference.examples.items():
        yield f"  For --row, some {kind}: {'  '.join(ids)}"
