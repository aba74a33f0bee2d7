"""`unshortcut audit`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument

from unshortcut.analysis.audit import audit_outputs
from unshortcut.analysis.misclassified import sample_misclassified_rows
from unshortcut.cli.common import check_outputs
from unshortcut.cli.options import (
    ColumnOptions,
    ModelOptions,
    OutputOptions,
    Packs,
    ValueFlags,
    VerdictOptions,
    create_option,
    expand_option_groups,
    split_pack_names,
)
from unshortcut.concepts.concept import Concept, Tags
from unshortcut.concepts.concept_writer import format_concept_file as as_concept_file
from unshortcut.concepts.described import load_concepts, tag_with_encoder
from unshortcut.concepts.languages import AUTO, AutoEncoder
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.concepts.sources import ConceptSettings, OptionNames, check_distinct, tag_rows
from unshortcut.data.row_sources import Need, read_rows
from unshortcut.data.rows import Rows
from unshortcut.errors import InputError
from unshortcut.evidence.gate import ACCURACY_BUDGET, GatePolicy
from unshortcut.evidence.settings import AuditSettings
from unshortcut.files import write_file
from unshortcut.models.predicted_rows import build_rows_by_output
from unshortcut.report.audit import render_audit_page
from unshortcut.report.terminal import print_audit
from unshortcut.search.inputs import scan_outputs
from unshortcut.search.results import Scan
from unshortcut.search.settings import ScanSettings
from unshortcut.settings import parse
from unshortcut.stored.bias import AuditCommandSchema
from unshortcut.stored.mapping import dump_record
from unshortcut.study.tag_checks import (
    DEFAULT_CHECK_COUNT,
    AuditedRows,
    FilledSheet,
    check_new_sheet,
)

_NO_TEXTS_NOTE = (
    "There is no column 'text', so lengths and examples are left out. Name one with --text."
)


@expand_option_groups
def audit(
    file: Annotated[
        Path,
        Argument(help="CSV, TSV, JSON, JSON Lines, Parquet or xlsx; gzipped too.", readable=False),
    ],
    model_options: ModelOptions,
    columns: ColumnOptions,
    values: ValueFlags,
    verdicts: VerdictOptions,
    output: OutputOptions,
    concept_column: Annotated[
        list[str] | None,
        create_option(
            "Concepts", "True or false, or names of concepts. Repeatable.", metavar="COL"
        ),
    ] = None,
    metadata_column: Annotated[
        list[str] | None,
        create_option("Concepts", "A category, such as brand. Repeatable.", metavar="COL"),
    ] = None,
    keywords: Annotated[
        str | None,
        create_option("Concepts", "A YAML or JSON file of keywords per concept.", metavar="FILE"),
    ] = None,
    concepts: Annotated[
        str | None,
        create_option("Concepts", "Names to find in the texts, on this machine.", metavar="A,B"),
    ] = None,
    concept_file: Annotated[
        str | None,
        create_option("Concepts", "A YAML file of descriptions, or a saved scan.", metavar="FILE"),
    ] = None,
    pack: Packs = None,
    encoder: Annotated[
        str,
        create_option(
            "Concepts",
            "The model that finds them. By default, one that suits the language.",
            metavar="NAME",
        ),
    ] = AUTO,
    save_concepts: Annotated[
        Path | None,
        create_option(
            "Concepts",
            "With none of the above a scan finds them. Write them here, to edit.",
            metavar="OUT",
        ),
    ] = None,
    to_check: Annotated[
        Path | None,
        create_option(
            "Checking tags", "Write the rows whose tags matter most, as CSV.", metavar="OUT"
        ),
    ] = None,
    check_rows: Annotated[
        int, create_option("Checking tags", "How many to write.", metavar="N")
    ] = DEFAULT_CHECK_COUNT,
    checked: Annotated[
        Path | None,
        create_option(
            "Checking tags",
            "That file, filled in. It trains the tagger, and corrects the estimates.",
            metavar="FILE",
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        create_option(
            "Baseline",
            "Another model's classes. The gate then lets an old shortcut pass, and fails on a new "
            "or worse one, or if the baseline is clearly more accurate.",
            metavar="COL",
        ),
    ] = None,
    accuracy_budget: Annotated[
        float,
        create_option(
            "Baseline", "Points of accuracy that may be lost against the baseline.", metavar="N"
        ),
    ] = ACCURACY_BUDGET,
    baseline_map: Annotated[
        list[str] | None,
        create_option(
            "Baseline", "As --map, for a baseline with codes of its own.", metavar="A=X,B=Y"
        ),
    ] = None,
) -> None:
    """Test a model, or a file of its predictions, for concept shortcuts."""
    if not 0 <= accuracy_budget <= 100:
        raise InputError("--accuracy-budget takes points of accuracy, from 0 to 100.")
    concept_values = {
        "columns": concept_column or (),
        "metadata": metadata_column or (),
        "keywords": keywords,
        "describe": [] if concepts is None else concepts.split(","),
        "file": concept_file,
        "packs": split_pack_names(pack),
        "encoder": encoder,
    }
    sources = parse(ConceptSettings, concept_values, where="--concepts")
    settings = verdicts.settings
    inputs = [file, *map(Path, filter(None, [keywords, concept_file, checked, *sources.packs]))]
    check_outputs(output.html, save_concepts, inputs)
    if save_concepts and not sources.to_discover:
        raise InputError(
            "--save-concepts writes discovered concepts. Give no other concept option."
        )
    if sources.to_discover and (checked or to_check):
        raise InputError("Name the concepts whose tags are to be checked, as with --concepts.")
    if to_check:
        check_new_sheet(to_check)

    file_concepts = load_concepts(sources, sources.encoder)
    roles = [("--concept-column", name) for name in sources.columns]
    roles += [("--metadata-column", name) for name in sources.metadata]
    needs: list[Need] = ["no outputs" if model_options.model else "outputs"]
    if sources.keywords or file_concepts or sources.to_discover or model_options.model:
        needs.append("texts")
    make_rows = partial(
        read_rows, file, columns.to_file_columns(baseline), needs=needs, other_roles=roles
    )
    budget = parse(ScanSettings, model_options.limit, where="audit").budget
    by_output = build_rows_by_output(
        model_options.load(columns), make_rows, values.to_value_options(baseline_map), budget
    )
    rows = next(iter(by_output.values()))
    if sources.to_discover:
        scan, tags = _scan_for_concepts(by_output, sources, settings)
        summary = scan.audit
        topics = scan.topics
        check_gate = scan.check_gate
        examples = sample_misclassified_rows(rows, summary, tags) if len(by_output) == 1 else {}
    else:
        tags = _tag_concepts(rows, sources, file_concepts, checked)
        topics = []
        completed_audit, examples = audit_outputs(by_output, tags, settings)
        summary = completed_audit.summary
        check_gate = completed_audit.check_gate
    notes = [_NO_TEXTS_NOTE] if rows.texts is None else []
    if to_check:
        sheet = AuditedRows(rows, tags).rows_to_check(check_rows, to_check)
        notes.append(
            f"Wrote {sheet.height:,} rows to {to_check}. Answer yes or no in the empty columns, "
            "from the top, and give it back with --checked."
        )
    result = summary.model_copy(update={"notes": [*summary.notes, *notes]})
    result, examples, topics = values.to_label_names(result.labels).apply(
        (result, examples, topics)
    )
    if save_concepts:
        write_file(save_concepts, as_concept_file(topics))
    gate = verdicts.run_gate(check_gate, accuracy_budget)
    page_gate = gate or check_gate(GatePolicy())
    extras = {"left_out": rows.table.left_out, "topics": topics, "gate": gate}
    output.finish(
        gate,
        result.notes,
        render_page=partial(
            render_audit_page, file.name, page_gate, result, examples, topics, shows_gate=bool(gate)
        ),
        build_json=lambda: dump_record(AuditCommandSchema, result.to_dict(), **extras),
        print_result=partial(print_audit, result, gate),
    )


def _tag_concepts(
    rows: Rows, sources: ConceptSettings, file_concepts: list[Concept], checked: Path | None
) -> list[Tags]:
    table = rows.table
    texts = rows.texts
    tags = tag_rows(table, texts, sources, OptionNames("--concept-column", "--metadata-column"))
    check_distinct(all_concepts := [*(tag.concept for tag in tags), *file_concepts], table.name)
    checkable = [concept.name for concept in all_concepts if concept.can_be_checked]
    sheet = FilledSheet.read(checked, rows, checkable) if checked else None
    if texts is not None:
        tags += tag_by_rules(
            texts, [concept for concept in file_concepts if concept.definition], table
        )
        if described := [concept for concept in file_concepts if not concept.definition]:
            encoder = AutoEncoder(texts, sources.encoder, "--encoder")
            examples = sheet.examples if sheet else None
            tags += tag_with_encoder(encoder, texts, described, examples, held_out=True)
    return sheet.attach(tags) if sheet else tags


def _scan_for_concepts(
    by_output: dict[str, Rows], sources: ConceptSettings, settings: AuditSettings
) -> tuple[Scan, list[Tags]]:
    scan_settings = ScanSettings(**settings.model_dump(), max_suspects=sources.to_discover)
    rows = next(iter(by_output.values()))
    scan = scan_outputs(by_output, scan_settings, sources.encoder)
    if not scan.suspects or rows.texts is None:
        raise InputError(
            f"No concept could be discovered in {len(rows.labels):,} texts. Name some with "
            "--concepts, --concept-column, --metadata-column or --keywords."
        )
    return scan, tag_by_rules(rows.texts, scan.concepts, rows.columns)
