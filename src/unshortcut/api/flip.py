"""`unshortcut.flip`: test on edited texts whether a concept causes a model's predictions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic import PrivateAttr

from unshortcut.analysis.flip import tag_flip_concepts
from unshortcut.analysis.results import FlipSummary, RelianceResult
from unshortcut.api.displayed import Displayed
from unshortcut.concepts.arguments import label_columns, resolve_entries
from unshortcut.data.conversion import check_indexes, to_group_ids, to_texts
from unshortcut.edits.planning import DEFAULT_QUERY_BUDGET
from unshortcut.evidence.gate import GateResult
from unshortcut.models.adapters.output_kinds import Outputs
from unshortcut.models.predicted_rows import run_model_flip_test
from unshortcut.project.named_models import open_model
from unshortcut.report.flips import STRICT_POLICY, describe_flip, rank_flips, render_flip_page
from unshortcut.report.label_names import LabelNames
from unshortcut.report.messages import format_message
from unshortcut.report.pack_flips import build_flip_tables
from unshortcut.report.plots import PlotInterval, plot_intervals
from unshortcut.report.tables import format_tables
from unshortcut.search.settings import ScanSettings
from unshortcut.settings import parse
from unshortcut.stored.findings import IntervalSchema
from unshortcut.stored.mapping import dump_record, get_stored_value
from unshortcut.stored.reliance import FlipDocumentSchema

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCHEMA = {
    "concept": pl.String,
    "pairs": pl.Int64,
    **dict.fromkeys(["changed", "effect", "ci_low", "ci_high", "p_adjusted"], pl.Float64),
    **dict.fromkeys(["favours", "verdict"], pl.String),
}
_PART_SCHEMA = dict.fromkeys(["test", "level", "evidence"], pl.String) | dict.fromkeys(
    ["score_with", "score_without"], pl.Float64
)


class FlipResult(FlipSummary, Displayed):
    """How far edits of each concept move a model's predictions."""

    _strict_gate: GateResult = PrivateAttr()

    @property
    def table(self) -> pl.DataFrame:
        """A row per concept. `changed` is in percent of the pairs, and `effect` in points."""
        return _build_table(self.flips)

    @property
    def pack_table(self) -> pl.DataFrame:
        """A row for each test of each pack, group and member, with the model's mean scores."""
        rows = [[get_stored_value(part, key) for key in _PART_SCHEMA] for part in self.parts]
        table = _build_table([part.flip for part in self.parts]).hstack(
            pl.DataFrame(rows, _PART_SCHEMA, orient="row")
        )
        return table.select("concept", "test", "level", pl.exclude("concept", "test", "level"))

    def to_dict(self) -> dict[str, Any]:
        """Return JSON values. `concepts` holds the rows of the table, and `flips` the detail."""
        return dump_record(FlipDocumentSchema, self, concepts=self.table.to_dicts())

    def plot(self) -> "Figure":
        """Plot how far each concept moves the predictions, with its confidence interval."""
        columns = self.table.select("concept", "effect", "ci_low", "ci_high", "verdict")
        return plot_intervals(
            [PlotInterval(*row) for row in columns.rows()], "Predictions moved, in points"
        )

    def __repr__(self) -> str:
        lines = [
            f"{flip.concept!r}: {flip.verdict}. {describe_flip(flip, self.parts)}"
            for flip in rank_flips(self.flips)
        ]
        tables = format_tables(build_flip_tables(self.parts))
        return "\n".join(filter(None, [*lines, tables, *map(format_message, self.notes)]))

    __str__ = __repr__

    def _render_page(self) -> str:
        return render_flip_page("your model", self, self._strict_gate)


def _build_table(flips: Sequence[RelianceResult]) -> pl.DataFrame:
    rows = []
    for flip in flips:
        interval = (
            dump_record(IntervalSchema, flip.decisive.size).values()
            if flip.decisive
            else [None] * 3
        )
        test_values = (
            flip.p_adjusted,
            flip.towards if flip.moves and flip.verdict != "clear" else None,
            flip.verdict,
        )
        rows.append([flip.concept, flip.pairs, flip.changed, *interval, *test_values])
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def flip(
    *,
    model: Any,
    texts: Iterable[str | None] = (),
    concepts: Any,
    groups: Iterable[Any] | None = None,
    budget: int = DEFAULT_QUERY_BUDGET,
    tolerance: float = 5.0,
    tolerances: Mapping[str, float] | None = None,
    expected: Sequence[str] = (),
    outputs: Outputs | None = None,
    one_label: str | None = None,
    score_of: str | None = None,
    label_names: Mapping[Any, str] | None = None,
) -> FlipResult:
    """Insert, delete and swap each concept's words in the texts, and compare the predictions.

    Each edit is compared with one of the same size that uses control words. No labels are needed.
    A pack, such as "identity", fills its templates and swaps its members for one another.

    Args:
        model: Any form of model that `scan` takes.
        texts: Texts like those that the model is used on. A pack's templates need none.
        concepts: Any form that `audit` takes. For a Boolean column, the words that go with it in
            these texts are edited.
        groups: An id shared by texts that depend on each other.
        budget: How many texts the model may be given in all.
        tolerance: The share of predictions, in points, that a concept may move.
        tolerances: Exceptions to `tolerance`, by concept.
        expected: Concepts that should affect the label. They are measured but not judged.
        outputs: What the model's numbers are, if they leave doubt: "classes", of which one applies,
            "independent" labels, of which any can, or a "score" such as a rating.
        one_label: Of independent outputs, the one to test. By default, all are.
        score_of: The same as `one_label`.
        label_names: What the result calls each of the model's answers, such as {1: "toxic"}.

    Raises:
        InputError: A ValueError that names the argument at fault.
    """
    raw_settings = {"tolerance": tolerance, "tolerances": tolerances or {}, "expected": expected}
    settings = parse(ScanSettings, raw_settings | {"budget": budget}, where="flip()")
    entries = resolve_entries(concepts)
    check_indexes({"texts": texts, "groups": groups, **label_columns(entries)})
    column = to_texts("texts", texts, None)
    if groups is not None:
        groups = to_group_ids(groups, ("texts", len(column)))
    names = LabelNames(label_names, None, "`label_names`")
    concept_tags = tag_flip_concepts(entries, column, settings)
    adapted_model = open_model(model, outputs)
    output = one_label or score_of
    test = run_model_flip_test(
        adapted_model, column, groups, concept_tags, settings, settings.budget, output
    )
    result = FlipResult(**dict(names.apply(test.summary)))
    result._strict_gate = test.check_gate(STRICT_POLICY)
    return result
