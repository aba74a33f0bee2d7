"""`unshortcut scan`."""

import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from unshortcut.api.scan import ScanResult
from unshortcut.cli.common import check_outputs, print_lines
from unshortcut.cli.options import (
    ColumnOptions,
    ModelOptions,
    OutputOptions,
    ValueFlags,
    VerdictOptions,
    create_option,
    expand_option_groups,
)
from unshortcut.concepts.concept_file import read_decisions
from unshortcut.concepts.languages import AUTO
from unshortcut.data.row_sources import Need, read_rows
from unshortcut.models.adapters.user_model import UserModel
from unshortcut.models.predicted_rows import MakeRows
from unshortcut.project.params import read_study_name
from unshortcut.project.paths import find_project_directory
from unshortcut.report.scan import format_scan, render_scan_page
from unshortcut.search.drift import Drift
from unshortcut.search.inputs import scan_source
from unshortcut.search.settings import ScanSettings
from unshortcut.settings import parse
from unshortcut.stored.mapping import dump_record
from unshortcut.stored.scan import ScanCommandSchema

RowsFile = Annotated[
    Path, Argument(help="Texts, with labels unless there is a --model.", readable=False)
]


@dataclass(frozen=True)
class SearchOptions:
    """The options of the search for suspects."""

    train: Annotated[
        Path | None,
        create_option("Model", "The rows that the model was trained on.", metavar="FILE"),
    ] = None
    max_suspects: Annotated[int, create_option("Search", "How many to report.", metavar="N")] = 10
    encoder: Annotated[
        str, create_option("Search", "The model that embeds words, or `none`.", metavar="NAME")
    ] = AUTO

    def scan(
        self,
        make_rows: MakeRows,
        model: UserModel | None,
        columns: ColumnOptions,
        values: ValueFlags,
        settings: dict[str, Any],
        decisions_path: Path | None,
    ) -> ScanResult:
        """Run the scan, with any decisions from the concept file at `decisions_path`."""
        train_columns = replace(columns.to_file_columns(), prediction=None, scores=(), group=None)
        needs: list[Need] = ["texts", "no outputs"]
        result = scan_source(
            make_rows,
            values.to_value_options(),
            parse(ScanSettings, settings | {"max_suspects": self.max_suspects}, where="scan"),
            None if self.encoder.lower() == "none" else self.encoder,
            model,
            partial(read_rows, self.train, train_columns, needs=needs) if self.train else None,
            read_decisions(decisions_path) if decisions_path else (),
        )
        return ScanResult(**vars(values.to_label_names(result.audit.labels).apply(result)))


def create_row_reader(file: Path, columns: ColumnOptions, model_options: ModelOptions) -> MakeRows:
    """Return a function that reads `file`. With a model, it needs no labels."""
    needs: list[Need] = ["texts", "no outputs", "any labels"] if model_options.model else ["texts"]
    return partial(read_rows, file, columns.to_file_columns(), needs=needs)


@expand_option_groups
def scan(
    file: RowsFile,
    model_options: ModelOptions,
    search: SearchOptions,
    columns: ColumnOptions,
    values: ValueFlags,
    verdicts: VerdictOptions,
    output: OutputOptions,
    concept_file: Annotated[
        Path | None,
        create_option("Search", "The answers from `unshortcut review`.", metavar="PATH"),
    ] = None,
    details: Annotated[
        bool, create_option("Output", "Print each suspect's evidence and examples.", "--details")
    ] = False,
    save_concepts: Annotated[
        Path | None, create_option("Output", "Write the suspects as a concept file.", metavar="OUT")
    ] = None,
) -> None:
    """Find the shortcuts of a model, or those that a model would learn from some rows."""
    check_outputs(output.html, save_concepts, [file, *filter(None, [search.train, concept_file])])
    settings = verdicts.settings.model_dump() | model_options.limit
    rows = create_row_reader(file, columns, model_options)
    result = search.scan(rows, model_options.load(columns), columns, values, settings, concept_file)
    if save_concepts:
        result.save(save_concepts)
    if result.drifts is not None and model_options.model and search.train:
        _log_in_project(model_options.model, file, search.train, result.drifts)
    gate = verdicts.run_gate(result.check_gate)
    output.finish(
        gate,
        result.audit.notes,
        render_page=partial(render_scan_page, file.name, result, gate),
        build_json=lambda: dump_record(
            ScanCommandSchema, result.to_dict(), left_out=result.left_out, gate=gate
        ),
        print_result=lambda: print_lines(format_scan(result, gate, has_details=details)),
    )


def _log_in_project(model: str, file: Path, train: Path, drifts: list[Drift]) -> None:
    if not model.startswith("models:") or not (study := read_study_name(find_project_directory())):
        return
    from unshortcut.project.tracking.traffic import log_traffic

    experiment = log_traffic(find_project_directory(), study, model, file, train, drifts)
    print_lines([f"The cues' frequencies are in the MLflow experiment {experiment!r}."], sys.stderr)
