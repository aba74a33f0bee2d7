"""From a user's rows and model to a scan, in the same way for a file and for a Python call."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

import polars as pl

from unshortcut.concepts.concept import Concept, format_output_name
from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.concepts.languages import AutoEncoder
from unshortcut.data.multi_label import build_rows_by_label
from unshortcut.data.options import ValueOptions
from unshortcut.data.rows import Rows
from unshortcut.errors import InputError, format_values
from unshortcut.evidence.outcomes import LabeledPredictions, encode_rows
from unshortcut.models.adapters.user_model import RECHECK_COUNT, UserModel
from unshortcut.models.contract import Classifier
from unshortcut.models.predicted_rows import MakeRows, predict_rows
from unshortcut.reasons import Message, Reason
from unshortcut.search.flow import run_scan
from unshortcut.search.results import Scan, merge_scans
from unshortcut.search.rows import ScanRows
from unshortcut.search.settings import ScanSettings

MODEL_CALL_COUNT = 9  # two for edits, one for drift, and two for each pack


def scan_source(
    make_rows: MakeRows,
    options: ValueOptions,
    settings: ScanSettings,
    encoder_name: str | None,
    model: UserModel | None = None,
    make_train_rows: MakeRows | None = None,
    decided_concepts: Sequence[Concept] = (),
) -> Scan:
    """Read the rows, predict them if there is a `model`, and scan each of its outputs."""
    if model is None:
        rows_by_output = build_rows_by_label(make_rows, options)
        return scan_outputs(
            rows_by_output, settings, encoder_name, {}, make_train_rows, decided_concepts
        )
    models = predict_rows(model, make_rows, options, settings.budget // 2)
    budget = (settings.budget - model.query_count) // len(models) - RECHECK_COUNT * MODEL_CALL_COUNT
    rows_by_output = {output: output_model.rows for output, output_model in models.items()}
    settings = settings.model_copy(update={"budget": budget})
    scan = scan_outputs(
        rows_by_output, settings, encoder_name, models, make_train_rows, decided_concepts
    )
    return replace(scan, query_count=model.query_count)


def scan_outputs(
    rows_by_output: Mapping[str, Rows],
    settings: ScanSettings,
    encoder_name: str | None,
    models: Mapping[str, Classifier] = MappingProxyType({}),
    make_train_rows: MakeRows | None = None,
    decided_concepts: Sequence[Concept] = (),
) -> Scan:
    """Scan each output with the query budget `settings.budget`, and merge the results."""
    first_rows = next(iter(rows_by_output.values()))
    encoder = None
    if encoder_name is not None:
        option_name = "`encoder`" if first_rows.options.interface == "python" else "--encoder"
        encoder = AutoEncoder(_get_texts(first_rows), encoder_name, option_name)
    settings = settings.model_copy(update={"output_count": len(rows_by_output)})
    scans = {
        output: _scan_output(
            rows,
            settings,
            encoder,
            models.get(output),
            make_train_rows(rows.options) if make_train_rows else None,
            _select_concepts(output, rows_by_output, decided_concepts),
        )
        for output, rows in rows_by_output.items()
    }
    return merge_scans(scans, settings.max_suspects)


def _scan_output(
    rows: Rows,
    settings: ScanSettings,
    encoder: SentenceEncoder | None,
    model: Classifier | None,
    train_rows: Rows | None,
    decided_concepts: Sequence[Concept],
) -> Scan:
    if rows.predictions is None:  # then no metric can use a row without a text
        rows = rows.exclude_rows(_get_texts(rows).is_null(), "with no text")
    scan_rows, baseline = _encode_rows(rows)
    encoded_train_rows = None
    notes: list[Message] = []
    if train_rows is not None:
        if not scan_rows.has_model:
            raise InputError(
                "Training rows are of use only beside a model, predictions or scores. To see what "
                "a model would learn from them, scan them alone."
            )
        encoded_train_rows, _ = _encode_rows(_align_labels(train_rows, rows))
        notes += [Reason("of train", note=note) for note in encoded_train_rows.outputs.notes[:-1]]
    notes += encoder.notes if encoder else []
    scan = run_scan(
        scan_rows,
        settings,
        encoder,
        train_rows=encoded_train_rows,
        model=model,
        baseline=baseline,
        decided_concepts=decided_concepts,
    )
    audit = scan.audit.model_copy(update={"notes": [*scan.audit.notes, *notes]})
    return replace(scan, audit=audit, left_out=rows.table.left_out)


def _select_concepts(
    output: str, outputs: Iterable[str], concepts: Sequence[Concept]
) -> list[Concept]:
    """Return the `concepts` whose name has the prefix of `output` or of no output, without it."""
    other_prefixes = tuple(format_output_name(other, "") for other in outputs if other != output)
    return [
        replace(concept, name=concept.name.removeprefix(format_output_name(output, "")))
        for concept in concepts
        if not concept.name.startswith(other_prefixes)
    ]


def _get_texts(rows: Rows) -> pl.Series:
    if rows.texts is None or not rows.texts.count():
        raise InputError("A scan needs texts, and no row has one.")
    if rows.labels.filter(rows.texts.is_not_null()).n_unique() < 2:
        raise InputError("A scan needs texts of two labels, and only one has any. Add the others.")
    return rows.texts


def _encode_rows(rows: Rows) -> tuple[ScanRows, LabeledPredictions | None]:
    """Return the rows with the model's predictions, and those of the baseline if there is one."""
    has_model = rows.predictions is not None
    outputs, baseline = encode_rows(rows if has_model else replace(rows, predictions=rows.labels))
    return ScanRows(_get_texts(rows), outputs, has_model, rows.columns, rows.has_labels), baseline


def _align_labels(train_rows: Rows, rows: Rows) -> Rows:
    """Return `train_rows` with the classes of `rows`, which may lack a rare label."""
    indices = rows.classes.encode(train_rows.labels)
    if 2 * indices.null_count() > len(indices) or indices.drop_nulls().n_unique() < 2:
        raise InputError(
            f"The training rows have the labels {format_values(train_rows.classes.names)}, but the "
            f"others have {format_values(rows.classes.names)}. Write both the same way."
        )
    train_rows = train_rows.exclude_rows(
        indices.is_null(), "with a label that the scanned rows lack"
    )
    labels = pl.Series(rows.classes.names).gather(indices.drop_nulls())
    return replace(train_rows, classes=rows.classes, labels=labels, predictions=None, scores=None)
