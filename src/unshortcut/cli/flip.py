"""`unshortcut flip`: the flip test, on a file of predicted pairs or on a model."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Argument

from unshortcut.analysis.audit import audit_outputs
from unshortcut.analysis.flip import FlipTest, tag_flip_concepts
from unshortcut.analysis.results import AuditSummary, FlipSummary
from unshortcut.cli.common import check_outputs, print_lines
from unshortcut.cli.flip_file import evaluate_pair_file
from unshortcut.cli.options import (
    ColumnOptions,
    ModelOptions,
    OutputOptions,
    Packs,
    ValueFlags,
    VerdictOptions,
    create_option,
    expand_option_groups,
    load_concept_entries,
    reject_unused,
)
from unshortcut.concepts.arguments import tag_concepts
from unshortcut.data import columns as table_columns
from unshortcut.data.row_sources import read_rows
from unshortcut.errors import InputError
from unshortcut.evidence.gate import GateResult
from unshortcut.models.predicted_rows import build_rows_by_output, run_model_flip_test
from unshortcut.report.findings import describe_gate
from unshortcut.report.flips import STRICT_POLICY, describe_flip, render_flip_page
from unshortcut.report.messages import format_message
from unshortcut.report.pack_flips import build_flip_tables
from unshortcut.report.tables import print_tables
from unshortcut.report.terminal import print_audit
from unshortcut.search.settings import ScanSettings
from unshortcut.settings import parse
from unshortcut.stored.mapping import dump_record
from unshortcut.stored.reliance import FlipFileCommandSchema, FlipModelCommandSchema


@expand_option_groups
def flip(
    *,
    file: Annotated[
        Path | None,
        Argument(help="Pairs with a column of predictions, or texts for --model.", readable=False),
    ] = None,
    model_options: ModelOptions,
    pack: Packs = None,
    concept_file: Annotated[
        Path | None,
        create_option("Concepts", "Concepts to edit, such as a saved scan.", metavar="FILE"),
    ] = None,
    columns: ColumnOptions,
    baseline: Annotated[
        str | None, create_option("Columns", "Another model's classes, to compare.", metavar="COL")
    ] = None,
    values: ValueFlags,
    verdicts: VerdictOptions,
    output: OutputOptions,
) -> None:
    """Measure how far predictions shift when only a concept changes."""
    check_outputs(
        output.html, None, [Path(path) for path in (file, concept_file, *(pack or ())) if path]
    )
    if columns.scores:
        raise InputError("The flip test reads no column of scores. Leave out --scores.")
    names = values.to_label_names(None)
    audit = None
    if model_options.model:
        if baseline or columns.prediction:
            raise InputError(
                "--model makes its own predictions. Leave out --prediction and --baseline."
            )
        setting_values = verdicts.settings.model_dump() | model_options.limit
        settings = parse(ScanSettings, setting_values, where="flip")
        test, audit = _test_model(
            model_options, _load_concepts(pack, concept_file), file, columns, values, settings
        )
    else:
        used_names = ("prediction", "encoding", "label_order", "unordered", "label_names")
        other_options = {"pack": pack, "concept_file": concept_file}
        reject_unused(
            "--model", model_options, columns, values, used_names=used_names, **other_options
        )
        if file is None:
            raise InputError("Name a file of pairs, or give --model with --pack.")
        prediction = columns.prediction or "prediction"
        test = evaluate_pair_file(
            file, prediction, baseline, values.order, columns.encoding, verdicts.settings
        )
    result, audit = names.apply((test.summary, audit))
    gate = verdicts.run_gate(test.check_gate)
    title = model_options.model or Path(file or "").name
    output.finish(
        gate,
        result.notes,
        render_page=partial(
            render_flip_page, title, result, test.check_gate(STRICT_POLICY), gate, audit
        ),
        build_json=partial(_build_json, result, audit, gate, bool(model_options.model)),
        print_result=partial(_print_result, result, audit, gate),
    )


def _load_concepts(packs: list[str] | None, concept_file: Path | None) -> dict[str, Any]:
    if not (packs or concept_file):
        raise InputError("--model needs either --pack or --concept-file, to say what to edit.")
    return load_concept_entries(packs, concept_file)


def _test_model(
    model_options: ModelOptions,
    concepts: dict[str, Any],
    path: Path | None,
    columns: ColumnOptions,
    values: ValueFlags,
    settings: ScanSettings,
) -> tuple[FlipTest, AuditSummary | None]:
    """Run the flip test. With labels, half of the budget goes to an audit of the errors."""
    if not columns.label:
        reject_unused("--label", values, used_names=("score_of", "one_label", "label_names"))
    texts = pl.Series([], dtype=pl.String)
    groups = None
    notes = []
    if path is None:
        packs = [getattr(entry, "substitutes", None) for entry in concepts.values()]
        if any(vars(columns).values()) or not all(pack and pack.templates for pack in packs):
            raise InputError("Name a file of texts. Only a pack's templates need none.")
    else:
        table = replace(columns.to_file_columns(), label=columns.label or "").read(path)
        text = columns.text or "text"
        table = table_columns.exclude_rows_without_text(table, text, "--text")
        texts = table.get_column(text, "--text")
        notes = table.describe_reading()
        groups = (
            table_columns.read_groups(table, columns.group, "--group") if columns.group else None
        )
    tagged = tag_flip_concepts(concepts, texts, settings)
    model = model_options.load(columns)
    audit = None
    output = values.one_label or values.score_of
    assert model
    if path and columns.label:
        make_rows = partial(
            read_rows, path, columns.to_file_columns(), needs=["texts", "no outputs"]
        )
        by_output = build_rows_by_output(
            model, make_rows, values.to_value_options(), settings.budget // 2
        )
        tags = tag_concepts(concepts, next(iter(by_output.values())).texts)
        audit = audit_outputs(by_output, tags, settings)[0].summary
        notes = []
    test = run_model_flip_test(model, texts, groups, tagged, settings, settings.budget, output)
    return test.with_summary_values(notes=[*notes, *test.summary.notes]), audit


def _build_json(
    test: FlipSummary, audit: AuditSummary | None, gate: GateResult | None, has_model: bool
) -> dict[str, Any]:
    """Return the values that `--json` prints."""
    if not has_model:
        return dump_record(FlipFileCommandSchema, test, concepts=test.flips, gate=gate)
    audit_values = audit.to_dict() if audit else None
    return dump_record(
        FlipModelCommandSchema, test, concepts=test.flips, audit=audit_values, gate=gate
    )


def _print_result(test: FlipSummary, audit: AuditSummary | None, gate: GateResult | None) -> None:
    if audit:
        print_lines(["Errors on the labelled rows:"])
        print_audit(audit, None)
        print_lines(["", "Predictions on edited texts:"])
    print_lines(map(format_message, test.notes))
    print_lines(
        f"{flip.concept}: {flip.verdict}. {describe_flip(flip, test.parts)}" for flip in test.flips
    )
    print_tables(build_flip_tables(test.parts))
    if gate:
        print_lines([describe_gate(gate)])
