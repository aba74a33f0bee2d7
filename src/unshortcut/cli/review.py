"""`unshortcut review` and `unshortcut answer`."""

import sys
import webbrowser
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import polars as pl
from typer import Argument

from unshortcut.cli.common import print_lines
from unshortcut.cli.next_steps import build_file_steps, build_project_steps
from unshortcut.cli.options import (
    ColumnOptions,
    ModelOptions,
    ValueFlags,
    create_option,
    expand_option_groups,
    reject_unused,
)
from unshortcut.cli.scan import SearchOptions, create_row_reader
from unshortcut.concepts.concept_writer import check_writable
from unshortcut.data.columns import read_texts
from unshortcut.data.multi_label import build_rows_by_label
from unshortcut.data.options import ValueOptions
from unshortcut.data.row_sources import FileColumns, build_rows
from unshortcut.edits.planning import DEFAULT_QUERY_BUDGET
from unshortcut.errors import InputError, format_count, format_values
from unshortcut.llm.settings import LlmSettings
from unshortcut.models.predicted_rows import predict_rows
from unshortcut.project.git import get_current_user
from unshortcut.project.params import read_params, read_study_name
from unshortcut.project.paths import CONCEPT_FILE, find_project_directory
from unshortcut.search.decisions import ReviewDecision
from unshortcut.search.results import Scan
from unshortcut.settings import parse

if TYPE_CHECKING:
    from unshortcut.review.app import ReviewApp
    from unshortcut.review.decisions import Review

# The parts of the query budget for the estimate on the last screen, and for the examples.
_PREVIEW_PROPORTION = 0.08
_EXAMPLE_PROPORTION = 0.02
_MAX_COMPARED_TEXTS = 3_000

ConceptFile = Annotated[
    Path | None,
    create_option("Review", "Where the decisions are saved (concepts.yaml).", metavar="PATH"),
]


@dataclass(frozen=True)
class ProposalOptions:
    """The options that ask an LLM for a proposal on each suspect."""

    task: Annotated[
        str | None,
        create_option("Proposals", "A sentence about what the labels are for.", metavar="TEXT"),
    ] = None
    llm_url: Annotated[
        str | None,
        create_option(
            "Proposals", "An LLM's endpoint. It is sent each suspect's examples.", metavar="URL"
        ),
    ] = None
    llm_model: Annotated[
        str | None, create_option("Proposals", "The model to ask at that endpoint.", metavar="NAME")
    ] = None

    def __post_init__(self) -> None:
        values = vars(self).values()
        if any(values) and not all(values):
            raise InputError("--task, --llm-url and --llm-model go together. Give all three.")

    def request(self, scan: Scan | None) -> dict[str, ReviewDecision]:
        """Return the LLM's decision on each pending suspect of `scan`, if these options are set."""
        if not (scan and self.task and self.llm_model):
            return {}
        from unshortcut.llm.client import Client
        from unshortcut.search.llm import request_decisions

        values = {"base_url": self.llm_url, "model": self.llm_model}
        client = Client(parse(LlmSettings, values, where="--llm-url"), Path(".cache/llm"))
        return request_decisions(scan, client, self.llm_model, self.task)


@expand_option_groups
def review(
    model_options: ModelOptions,
    search: SearchOptions,
    columns: ColumnOptions,
    values: ValueFlags,
    proposals: ProposalOptions,
    file: Annotated[
        Path | None,
        Argument(
            help="Texts, with labels unless there is a --model. In a project, none.", readable=False
        ),
    ] = None,
    concept_file: ConceptFile = None,
    traffic: Annotated[
        Path | None,
        create_option(
            "Review", "Unlabelled texts from a new source, to label 50 of.", metavar="FILE"
        ),
    ] = None,
    port: Annotated[
        int,
        create_option("Review", "The port on 127.0.0.1. With 0, a free one is taken.", metavar="N"),
    ] = 0,
) -> None:
    """Scan, and decide on a local page which suspects are shortcuts."""
    traffic = traffic and traffic.absolute()
    with chdir(Path.cwd() if file else find_project_directory()):
        app = _open_review(file, concept_file, traffic, model_options, search, columns, values)
        app.proposals = proposals.request(app.review.read_state().scan)
        _serve(app, port)


@expand_option_groups
def answer(
    name: Annotated[str, Argument(help="A suspect's name, or one of its words.")],
    decision: Annotated[
        Literal["shortcut", "meaning"], Argument(help="shortcut or meaning.", metavar="DECISION")
    ],
    model_options: ModelOptions,
    search: SearchOptions,
    columns: ColumnOptions,
    values: ValueFlags,
    default: Annotated[
        Literal["shortcut", "meaning"] | None,
        create_option("Review", "The decision for every other pending suspect."),
    ] = None,
    data: Annotated[
        Path | None,
        create_option("Review", "The texts to scan, outside a project.", metavar="FILE"),
    ] = None,
    concept_file: ConceptFile = None,
) -> None:
    """Decide a suspect without a browser: of a project, of a file, or of a saved scan."""
    from unshortcut.review.decisions import Edit, Review

    is_project = not data and not concept_file and bool(read_study_name(find_project_directory()))
    with chdir(find_project_directory() if is_project else Path.cwd()):
        if data or is_project:
            app = _open_review(data, concept_file, None, model_options, search, columns, values)
            decisions = app.review
        else:
            reject_unused("--data", model_options, search, columns, values)
            path = concept_file or CONCEPT_FILE
            if not path.is_file():
                raise InputError(
                    f"There is no {path} and no project here. Name a file with --data."
                )
            decisions = Review(path, None, pl.Series(dtype=pl.String))
        edits = [Edit(item.name, decision) for item in decisions.read_state().search(name)]
        decisions.decide(edits)
        if default and (pending := decisions.read_state().pending):
            default_edits = [Edit(item.name, default) for item in pending]
            decisions.decide(default_edits)
            edits += default_edits
        print_lines(f"{edit.decision}: {edit.name}" for edit in edits)
        _print_status(decisions)


def _open_review(
    file: Path | None,
    concept_file: Path | None,
    traffic: Path | None,
    model_options: ModelOptions,
    search: SearchOptions,
    columns: ColumnOptions,
    values: ValueFlags,
) -> "ReviewApp":
    if file is None:
        reject_unused("a FILE", model_options, search, columns, values)
        if concept_file:
            raise InputError("In a project, `concepts.file` in params.yaml names the concept file.")
        return _open_project_review(traffic)
    from unshortcut.project.review_inputs import TRAFFIC_LABELS
    from unshortcut.review.app import ReviewApp
    from unshortcut.review.decisions import Review
    from unshortcut.review.traffic import TrafficLabeling
    from unshortcut.study.preview import MAX_TEXT_COUNT, QUERIES_PER_TEXT, Preview

    path = concept_file or CONCEPT_FILE
    check_writable(path)
    traffic_texts = _read_traffic(traffic, columns.to_file_columns()) if traffic else None
    make_rows = create_row_reader(file, columns, model_options)
    model = model_options.load(columns)
    budget = model_options.budget or DEFAULT_QUERY_BUDGET
    scan_budget = round(budget * (1 - _PREVIEW_PROPORTION - _EXAMPLE_PROPORTION))
    scan = search.scan(make_rows, model, columns, values, {"budget": scan_budget}, None)
    if model is None:
        rows, *_ = build_rows_by_label(make_rows, values.to_value_options()).values()
        preview = Preview(rows, None)
    else:
        output, *_ = predict_rows(
            model, make_rows, values.to_value_options(), scan_budget // 2
        ).values()
        text_count = min(int(budget * _PREVIEW_PROPORTION) // QUERIES_PER_TEXT, MAX_TEXT_COUNT)
        preview = Preview(output.rows, output, text_count)
    labeling = None
    if traffic_texts is not None:
        labels_path = path.with_name(TRAFFIC_LABELS.name)
        labeling = TrafficLabeling(
            traffic_texts, labels_path, preview, get_current_user(Path.cwd())
        )
    build_steps = partial(
        build_file_steps,
        file=file,
        train_file=search.train,
        concept_file=path,
        model_options=model_options,
        columns=columns,
        values=values,
        has_labels=scan.has_labels or bool(search.train),
        traffic=labeling,
    )
    decisions = Review(path, scan, preview.sample["text"].head(_MAX_COMPARED_TEXTS))
    return ReviewApp(decisions, preview, values.to_label_names(None), build_steps, traffic=labeling)


def _open_project_review(traffic: Path | None) -> "ReviewApp":
    from unshortcut.project import review_inputs
    from unshortcut.review.app import ReviewApp
    from unshortcut.review.decisions import Review
    from unshortcut.review.traffic import TrafficLabeling
    from unshortcut.study.preview import Preview

    project = review_inputs.ProjectReview.from_last_run()
    check_writable(project.path)
    texts, labels, groups = project.train.select("text", "label", "group")
    # Ingestion has validated these labels, so each is a class.
    options = ValueOptions(keep_labels=labels.unique().to_list())
    preview = Preview(build_rows(options, texts=texts, labels=labels, groups=groups), None)
    labeling = None
    if traffic:
        data = read_params().data
        labeling = TrafficLabeling(
            _read_traffic(traffic, FileColumns(data.text, header=data.header)),
            review_inputs.get_traffic_labels_path(),
            preview,
            get_current_user(Path.cwd()),
            review_inputs.register_traffic_labels,
        )
    decisions = Review(
        project.path,
        project.scan,
        texts,
        project.packs,
        project.blocking_names,
        project.register_concept_file,
    )
    build_steps = partial(build_project_steps, concept_file=project.path)
    return ReviewApp(decisions, preview, project.label_names, build_steps, traffic=labeling)


def _read_traffic(path: Path, names: FileColumns) -> pl.Series:
    return read_texts(names.read(path), names.text or "text", "--text").drop_nulls()


def _serve(app: "ReviewApp", port: int) -> None:
    from unshortcut.review.server import serve

    def print_url(url: str) -> None:
        pending = format_count(len(app.review.read_state().pending), "suspect")
        print_lines([f"{pending} to decide. Ctrl+C ends the review. Open {url}"])
        sys.stdout.flush()
        if sys.stdout.isatty():
            webbrowser.open(url)

    serve(app, port, print_url)
    _print_status(app.review)
    for purpose, command in app.list_next_steps():
        print_lines([purpose, *(f"  {line}" for line in command.split("\n"))])


def _print_status(decisions: "Review") -> None:
    state = decisions.read_state()
    lines = [f"{decisions.path} has {format_count(len(state.decided), 'decision')}."]
    if names := [candidate.name for candidate in state.pending]:
        lines.append(f"Still pending: {format_values(names, 10)}.")
    print_lines(lines)
