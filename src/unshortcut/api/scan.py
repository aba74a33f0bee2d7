"""`unshortcut.scan`: find the shortcuts that nobody has named."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import polars as pl

from unshortcut.analysis.results import AUDIT_TABLE_SCHEMA
from unshortcut.api.displayed import Displayed
from unshortcut.concepts.concept import Concept, ConceptDecision
from unshortcut.concepts.concept_file import read_decisions
from unshortcut.concepts.concept_writer import format_concept_file
from unshortcut.concepts.languages import AUTO
from unshortcut.concepts.rule_tags import tag_by_rules
from unshortcut.data.conversion import collect_iterators, to_column_dict, to_texts
from unshortcut.data.options import ScoreScale, ValueOptions, parse_python_options
from unshortcut.data.row_sources import build_rows
from unshortcut.data.rows import Rows
from unshortcut.data.table import normalize_name
from unshortcut.data.text_pairs import PAIR_SEPARATOR, SEGMENTS, has_pairs
from unshortcut.edits.planning import DEFAULT_QUERY_BUDGET
from unshortcut.errors import InputError, format_values
from unshortcut.files import write_file
from unshortcut.llm.settings import LlmSettings
from unshortcut.models.adapters.output_kinds import Outputs
from unshortcut.project.named_models import open_model
from unshortcut.report.label_names import LabelNames
from unshortcut.report.plots import plot_bars
from unshortcut.report.scan import format_scan, render_scan_page
from unshortcut.report.summary import Bar
from unshortcut.report.suspects import describe_status
from unshortcut.search.decisions import ReviewDecision, apply_decisions, find_suspects
from unshortcut.search.inputs import scan_source
from unshortcut.search.results import Scan
from unshortcut.search.settings import ScanSettings
from unshortcut.search.suspects import COVERED, Suspect
from unshortcut.settings import parse
from unshortcut.stored.bias import AuditDocumentSchema
from unshortcut.stored.mapping import dump_record, get_stored_value
from unshortcut.stored.scan import ScanDocumentSchema

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCHEMA: dict[str, Any] = {
    "concept": pl.String,
    "kind": pl.String,
    "rows": pl.Int64,
    "evidence": pl.String,
    "claim": pl.String,
    "reliance": pl.Float64,
    "harm": pl.Float64,
    "answer": pl.String,
    "words": pl.List(pl.String),
    "accuracy_cost": pl.Float64,
}
_SPANS = pl.Schema({"row": pl.Int64, "concept": pl.String, "start": pl.Int64, "end": pl.Int64})


@dataclass(frozen=True, repr=False)
class ScanResult(Scan, Displayed):
    """What a scan found.

    Attributes:
        suspects: The suspects, with those that the model relies on most first. Each has a `name`,
            a `kind`, a `verdict`, a `reliance` and `words`.
        apart: The suspects that look like the label's own meaning. They need an answer too.
    """

    @property
    def table(self) -> pl.DataFrame:
        """A row per suspect: an audit's columns, then its kind, evidence and reliance.

        `verdict`, `p_adjusted` and `favours` are those of the test that `evidence` names.
        `accuracy_cost` is the points of accuracy lost when the cue is deleted from every text.
        """
        rows = [
            {name: get_stored_value(finding, name) for name in AUDIT_TABLE_SCHEMA}
            | _describe_suspect(suspect, finding.rows_c)
            for suspect, finding in zip(self.suspects, self.audit.findings, strict=True)
        ]
        return pl.DataFrame(rows, AUDIT_TABLE_SCHEMA | _SCHEMA)

    def tag(self, texts: Iterable[str | None]) -> pl.DataFrame:
        """Return a Boolean column per suspect. That of a metadata value is all null."""
        tagged = tag_by_rules(to_texts("texts", texts, None), self.concepts)
        return pl.DataFrame([tags.present.rename(tags.concept.name) for tags in tagged])

    def spans(self, texts: Iterable[str | None]) -> pl.DataFrame:
        """Return each suspect's spans: row, concept, start and exclusive end, in characters.

        For pairs, the offsets are in the joined text, and the column `half` names the segment.
        """
        column = to_texts("texts", texts, None)
        rows = [
            (row, suspect.name, *span)
            for suspect in self.suspects
            if suspect.rule.has_spans
            for row, spans in enumerate(suspect.rule.find_spans(column))
            for span in spans
        ]
        spans = pl.DataFrame(rows, _SPANS, orient="row").sort("row", "start", maintain_order=True)
        if not has_pairs(column):
            return spans
        separator_counts = (
            column.gather(spans["row"]).str.head(spans["start"]).str.count_matches(PAIR_SEPARATOR)
        )
        return spans.with_columns(half=pl.Series([*SEGMENTS, "context"]).gather(separator_counts))

    def answer(
        self,
        answers: Mapping[str, ConceptDecision],
        words: Mapping[str, Sequence[str]] | None = None,
        *,
        default: ConceptDecision | None = None,
    ) -> Self:
        """Return a new result, in which each named suspect is a "shortcut" or "meaning".

        Args:
            answers: By a suspect's name, or by a word, which answers every suspect that has it.
            words: For some of the same keys, the words that the suspect should have instead.
            default: The answer for every other pending suspect, including those in `apart`.
        """
        if unknown_names := (words := words or {}).keys() - answers.keys():
            raise InputError(
                f"`words` has {format_values(unknown_names)}, and `answers` has not. Add it."
            )
        if any(isinstance(word_list, str) for word_list in words.values()):
            raise InputError('`words` takes a list for each suspect, like {"said": ["said"]}.')
        decisions = {
            suspect.name: ReviewDecision(answer, words.get(name))
            for name, answer in answers.items()
            for suspect in find_suspects(self, str(name))
        }
        return apply_decisions(self, decisions, default)

    def ask_llm(self, task: str, *, cache: str | PathLike[str] = ".cache/llm", **llm: Any) -> Self:
        """Return a new result with an LLM's answers to the pending suspects, attributed to it.

        Args:
            task: A sentence about what the classifier is for.
            cache: The directory that caches the responses.
            llm: The keys of `llm` in params.yaml, such as `base_url` and `model`. The endpoint is
                sent each suspect's examples.
        """
        from unshortcut.llm.client import Client
        from unshortcut.search.llm import request_decisions

        settings = parse(LlmSettings, llm, where="ask_llm()")
        client = Client(settings, Path(cache))
        return apply_decisions(self, request_decisions(self, client, str(settings.model), task))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a concept file with the answers. It tags any texts exactly as `tag` does."""
        write_file(path, format_concept_file(self.topics))

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values. `concepts` holds the rows of the table, and `suspects` the detail."""
        keys = ScanDocumentSchema.model_fields.keys() - AuditDocumentSchema.model_fields.keys()
        scan_values = {key: get_stored_value(self, key) for key in keys}
        scan_values["halves"] = list(self.segment_baselines)
        scan_values["pending"] = [suspect.name for suspect in self.pending]
        rows = self.table.to_dicts()
        return dump_record(ScanDocumentSchema, self.audit, concepts=rows, **scan_values)

    def plot(self) -> "Figure":
        """Plot the model's reliance on each suspect."""
        bars = [
            Bar(suspect.name, suspect.reliance, describe_status(suspect))
            for suspect in self.suspects
        ]
        return plot_bars(bars, "Reliance: points by which it shifts the output")

    def __repr__(self) -> str:
        return "\n".join(format_scan(self, None))

    def _render_page(self) -> str:
        return render_scan_page("your rows", self, None)


def _describe_suspect(suspect: Suspect, rows: int) -> dict[str, Any]:
    names = ("kind", "evidence", "claim", "reliance", "harm", "answer", "words", "accuracy_cost")
    values = {name: get_stored_value(suspect, name) for name in (*names, "verdict", "p_adjusted")}
    return values | {"rows": rows, "favours": suspect.target_label}


def scan(  # noqa: D417 (`audit` documents the shared arguments)
    *,
    texts: Iterable[str | None],
    labels: Iterable[Any] | None = None,
    predictions: Iterable[Any] | None = None,
    scores: Any = None,
    model: Any = None,
    outputs: Outputs | None = None,
    train_texts: Iterable[str | None] | None = None,
    train_labels: Iterable[Any] | None = None,
    groups: Iterable[Any] | None = None,
    metadata: Mapping[str, Iterable[Any]] | pl.DataFrame | None = None,
    answers: ScanResult | str | PathLike[str] | None = None,
    budget: int = DEFAULT_QUERY_BUDGET,
    max_suspects: int = 10,
    tolerance: float = 5.0,
    expected: Sequence[str] = (),
    encoder: str | None = AUTO,
    independent_rows: bool = False,
    label_order: Sequence[Any] | Literal["unordered"] | None = None,
    no_label: Iterable[Any] = (),
    keep_labels: Iterable[Any] = (),
    one_label: Any = None,
    prediction_map: Mapping[Any, Any] | None = None,
    score_of: Any = None,
    score_scale: ScoreScale | None = None,
    label_names: Mapping[Any, str] | None = None,
) -> ScanResult:
    """Search texts for the words, topics, styles and forms that a classifier relies on.

    With no predictions, scores or model, it reports what a surrogate model learns from these rows.
    The arguments that are not listed below are those of `audit`.

    Args:
        texts: The texts, which the model should not have been trained on.
        labels: The true class of each. With a model, they are optional.
        model: A function from a list of texts to labels or probabilities, a fitted scikit-learn
            estimator, a transformers pipeline, a hub name or an MLflow model URI. It is given
            edited texts, which can show that a suspect is the cause.
        train_texts: What the model was trained on. Whatever predicts a label there is a suspect.
        train_labels: Their labels.
        metadata: Other columns of the same rows, such as the source, to search as well.
        answers: An answered scan or its concept file. Those suspects are measured, and not asked
            about again.
        budget: How many texts the model may be given in all.
        max_suspects: How many to display. The gate also sees the others.
        expected: Suspects that should affect the label, by name. They are listed apart.
        encoder: The sentence encoder that tells what words mean. With None nothing is downloaded,
            but no families of words are found, and none is listed apart as the label's meaning.

    Raises:
        InputError: A ValueError that names the argument at fault.
    """
    raw_settings = {"tolerance": tolerance, "expected": expected, "budget": budget}
    settings = parse(ScanSettings, raw_settings | {"max_suspects": max_suspects}, where="scan()")
    options = parse_python_options(
        label_order=label_order,
        no_label=no_label,
        keep_labels=keep_labels,
        one_label=one_label,
        prediction_map=prediction_map,
        score_of=score_of,
        score_scale=score_scale,
        independent_rows=independent_rows,
    )
    if model is not None and not (predictions is None and scores is None):
        raise InputError("Give either a model, or its predictions and scores, but not both.")
    if labels is None and model is None:
        raise InputError("Give `labels`, a `model` or both.")
    if (train_texts is None) != (train_labels is None):
        raise InputError("`train_texts` and `train_labels` go together. Give both.")
    columns = {"labels": labels, "predictions": predictions, "scores": scores, "texts": texts}
    columns = collect_iterators(columns | {"groups": groups, "metadata": _read_metadata(metadata)})
    train = collect_iterators({"labels": train_labels, "texts": train_texts})
    result = scan_source(
        partial(build_rows, **columns),
        options,
        settings,
        encoder,
        None if model is None else open_model(model, outputs),
        None if train_texts is None else partial(_read_training_rows, **train),
        _read_reviewed_concepts(answers),
    )
    names = LabelNames(label_names, result.audit.labels, "`label_names`")
    return ScanResult(**vars(names.apply(result)))


def _read_reviewed_concepts(answers: Scan | str | PathLike[str] | None) -> list[Concept]:
    if not isinstance(answers, Scan):
        return [] if answers is None else read_decisions(Path(answers))
    concepts = (
        suspect.concept
        for suspect in answers.all_suspects
        if suspect.decision and suspect.apart != COVERED
    )
    return [replace(concept, name=normalize_name(concept.name)) for concept in concepts]


def _read_training_rows(options: ValueOptions, **columns: Any) -> Rows:
    try:
        return build_rows(options, **columns)
    except InputError as error:
        raise InputError(f"In `train_texts` and `train_labels`: {error}") from None


def _read_metadata(metadata: Any) -> dict[str, Any]:
    metadata = to_column_dict(metadata)
    if metadata is not None and (
        not hasattr(metadata, "items") or getattr(metadata, "ndim", 2) < 2
    ):
        raise InputError('`metadata` takes a frame, or a dict like {"source": ["web", "app"]}.')
    return {} if metadata is None else {str(name): values for name, values in metadata.items()}
