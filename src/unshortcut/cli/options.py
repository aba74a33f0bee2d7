"""The option groups that several commands share."""

import inspect
import json
import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from unshortcut.cli.common import FAILED, handle_input_errors, print_lines
from unshortcut.concepts.arguments import resolve_entries
from unshortcut.concepts.packs import load_packs
from unshortcut.data.options import ScoreScale, ValueOptions, parse_map
from unshortcut.data.row_sources import FileColumns
from unshortcut.edits.planning import DEFAULT_QUERY_BUDGET
from unshortcut.errors import InputError
from unshortcut.evidence.gate import ACCURACY_BUDGET, GatePolicy, GateResult
from unshortcut.evidence.settings import AuditSettings
from unshortcut.files import write_file
from unshortcut.models.adapters.libraries import adapt
from unshortcut.models.adapters.output_kinds import Outputs
from unshortcut.models.adapters.user_model import UserModel
from unshortcut.project import named_models
from unshortcut.reasons import Message
from unshortcut.report.label_names import LabelNames, format_messages
from unshortcut.report.messages import format_message
from unshortcut.settings import parse

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
Encoding = Annotated[
    str | None,
    typer.Option(help="Of the file, such as windows-1250. By default, detected.", metavar="NAME"),
]


def create_option(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    """Return a Typer option with the help `text`, in the help section `panel`."""
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


LabelNamesOption = Annotated[
    list[str] | None,
    create_option(
        "Values", "What to call the labels in the results.", metavar="0=harmless,1=toxic"
    ),
]
Packs = Annotated[
    list[str] | None,
    create_option(
        "Concepts", "identity, names, places, format, or a file. Repeatable.", metavar="NAME"
    ),
]


def split_pack_names(values: list[str] | None) -> list[str]:
    """Return the pack names in `values`, each of which can be a list such as "identity,names"."""
    return [name for item in values or [] for name in ([item] if "." in item else item.split(","))]


def load_concept_entries(packs: list[str] | None, concept_file: Path | None) -> dict[str, Any]:
    """Return the concepts of --concept-file and --pack, by name."""
    entries = resolve_entries(concept_file) if concept_file else {}
    return entries | {pack.name: pack for pack in load_packs(split_pack_names(packs))}


def parse_label_names(values: list[str] | None) -> dict[str, str]:
    """Return the display name of each label, from the values of --label-names."""
    return parse_map(values or (), "--label-names", "LABEL=NAME, such as 0=harmless,1=toxic")


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let `command` take each dataclass of options as one argument, which Typer cannot do."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if is_dataclass(parameter.annotation)
    }
    flat_parameters = [
        item.replace(kind=item.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for item in (
            inspect.signature(groups[name]).parameters.values() if name in groups else [parameter]
        )
    ]

    @wraps(command)
    def run(**arguments: Any) -> None:
        with handle_input_errors():
            for name, group in groups.items():
                arguments[name] = group(
                    **{item.name: arguments.pop(item.name) for item in fields(group)}
                )
            command(**arguments)

    run.__annotations__ = {item.name: item.annotation for item in flat_parameters}
    vars(run)["__signature__"] = inspect.Signature(flat_parameters)
    return run


@dataclass(frozen=True)
class ColumnOptions:
    """The options that name a file's columns."""

    text: Annotated[
        str | None,
        create_option(
            "Columns", "The texts (text), or A,B for pairs, or A,B,CONTEXT.", metavar="COL"
        ),
    ] = None
    label: Annotated[str | None, create_option("Columns", "The true classes.", metavar="COL")] = (
        None
    )
    prediction: Annotated[
        str | None,
        create_option("Columns", "The model's classes. By default: prediction.", metavar="COL"),
    ] = None
    scores: Annotated[
        list[str] | None,
        create_option(
            "Columns",
            "Probabilities or logits: one column, or one per class. Repeatable, or a,b,c.",
            metavar="COL",
        ),
    ] = None
    group: Annotated[
        str | None,
        create_option("Columns", "An id shared by rows that depend on each other.", metavar="COL"),
    ] = None
    no_header: Annotated[
        bool,
        create_option("Columns", "There is no header: the columns are 1, 2, 3...", "--no-header"),
    ] = False
    encoding: Encoding = None

    def to_file_columns(self, baseline: str | None = None) -> FileColumns:
        """Return the column names, with that of any `baseline`."""
        return FileColumns(
            self.text,
            self.label or "label",
            self.prediction,
            baseline,
            self.group,
            not self.no_header,
            self.scores or (),
            self.encoding,
        )


@dataclass(frozen=True)
class ValueFlags:
    """The options that say how to read labels, predictions and scores."""

    label_order: Annotated[
        str | None, create_option("Values", "The labels, lowest first.", metavar="A,B,C")
    ] = None
    unordered: Annotated[
        bool, create_option("Values", "The labels have no order.", "--unordered")
    ] = False
    no_label: Annotated[
        list[str] | None,
        create_option(
            "Values", "A value that means no label, such as -1. Repeatable.", metavar="VALUE"
        ),
    ] = None
    keep_label: Annotated[
        list[str] | None,
        create_option(
            "Values",
            "A real class that looks like no label, such as NA. Repeatable.",
            metavar="VALUE",
        ),
    ] = None
    one_label: Annotated[
        str | None,
        create_option("Values", "Of several labels or outputs, the one to test.", metavar="LABEL"),
    ] = None
    map: Annotated[
        list[str] | None,
        create_option("Values", "The label that each prediction stands for.", metavar="A=X,B=Y"),
    ] = None
    score_of: Annotated[
        str | None,
        create_option("Values", "Whose probability a single score is.", metavar="LABEL|predicted"),
    ] = None
    score_scale: Annotated[
        ScoreScale | None, create_option("Values", "What the scores are. By default, detected.")
    ] = None
    independent_rows: Annotated[
        bool,
        create_option("Values", "Count equal texts as separate evidence.", "--independent-rows"),
    ] = False
    label_names: LabelNamesOption = None

    @property
    def order(self) -> list[str] | Literal["unordered"] | None:
        """The labels in order, "unordered", or None to infer it."""
        if self.label_order is None:
            return "unordered" if self.unordered else None
        if self.unordered:
            raise InputError("--label-order and --unordered contradict each other. Give one.")
        return self.label_order.split(",")

    def to_value_options(self, baseline_map: list[str] | None = None) -> ValueOptions:
        """Return the parsed options, with any values of --baseline-map."""
        return ValueOptions(
            self.order,
            self.no_label or (),
            self.keep_label or (),
            self.one_label,
            parse_map(self.map or (), "--map"),
            parse_map(baseline_map or (), "--baseline-map"),
            self.score_of,
            self.score_scale,
            self.independent_rows,
        )

    def to_label_names(self, labels: Iterable[str] | None) -> LabelNames:
        """Return the display names, checked against `labels` if they are known."""
        return LabelNames(parse_label_names(self.label_names), labels, "--label-names")


@dataclass(frozen=True)
class ModelOptions:
    """The options that name a model and limit its queries."""

    model: Annotated[
        str | None,
        create_option(
            "Model",
            "A hub name, a directory, an MLflow URI or a prompt's YAML file.",
            metavar="NAME",
        ),
    ] = None
    outputs: Annotated[
        Outputs | None, create_option("Model", "What its numbers are, if that is ambiguous.")
    ] = None
    classes: Annotated[
        str | None,
        create_option("Model", "For a zero-shot model, what it chooses from.", metavar="A,B"),
    ] = None
    trust: Annotated[
        list[str] | None,
        create_option(
            "Model", "Code that a saved estimator may run. Repeatable.", metavar="MODULE.NAME"
        ),
    ] = None
    budget: Annotated[
        int | None,
        create_option(
            "Model", f"How many texts it may be given ({DEFAULT_QUERY_BUDGET:,}).", metavar="N"
        ),
    ] = None

    @property
    def limit(self) -> dict[str, int]:
        """The query budget as a setting, if one was given."""
        return {} if self.budget is None else {"budget": self.budget}

    def load(self, columns: "ColumnOptions") -> UserModel | None:
        """Load the model, or return None if there is no --model."""
        if not self.model:
            reject_unused("--model", self, used_names=["budget"])
            return None
        if columns.prediction or columns.scores:
            raise InputError(
                "--model makes its own predictions. Leave out --prediction and --scores."
            )
        if self.trust and not (Path(self.model) / "model.json").is_file():
            raise InputError("--trust is for a saved model. Name its directory with --model.")
        classes = self.classes.split(",") if self.classes else ()
        return adapt(
            named_models.load_model_by_name(self.model, classes, self.trust or ()), self.outputs
        )


@dataclass(frozen=True)
class VerdictOptions:
    """The options for verdicts and the gate."""

    expected: Annotated[
        list[str] | None,
        create_option(
            "Verdicts", "A concept that should affect the label. Repeatable.", metavar="NAME"
        ),
    ] = None
    tolerance: Annotated[
        list[str] | None,
        create_option(
            "Verdicts",
            "Points of an effect that do not matter (5), for all concepts or one. Repeatable.",
            metavar="N|NAME=N",
        ),
    ] = None
    gate: Annotated[
        bool,
        create_option(
            "Verdicts",
            "Exit with 1 on a shortcut, on a model no better than chance, or unless a bias of "
            "three times the tolerance is ruled out.",
            "--gate",
        ),
    ] = False
    accept_weak: Annotated[
        bool,
        create_option(
            "Verdicts",
            "As --gate, but pass even if a large bias is not ruled out.",
            "--accept-weak",
        ),
    ] = False
    fail_on_inconclusive: Annotated[
        bool,
        create_option(
            "Verdicts", "As --gate, and fail on inconclusive too.", "--fail-on-inconclusive"
        ),
    ] = False

    @property
    def settings(self) -> AuditSettings:
        """The tolerances and the expected concepts."""
        values: dict[str, Any] = {"expected": self.expected or (), "tolerances": {}}
        for item in self.tolerance or ():
            name, _, points = item.rpartition("=")
            if name:
                values["tolerances"][name] = points
            else:
                values["tolerance"] = points
        return parse(AuditSettings, values, where="--tolerance")

    @property
    def is_gate_requested(self) -> bool:
        """Whether any option asks for a gate."""
        return self.gate or self.accept_weak or self.fail_on_inconclusive

    def run_gate(
        self,
        check_gate: Callable[[GatePolicy], GateResult],
        accuracy_budget: float = ACCURACY_BUDGET,
    ) -> GateResult | None:
        """Apply `check_gate` under these options, or return None if no gate was requested."""
        if not self.is_gate_requested:
            return None
        policy = GatePolicy(self.fail_on_inconclusive, self.accept_weak, accuracy_budget)
        return format_messages(check_gate(policy))


@dataclass(frozen=True)
class OutputOptions:
    """The options that select the form of the output."""

    as_json: Annotated[
        bool, create_option("Output", "Print only JSON on standard output.", "--json")
    ] = False
    html: Annotated[
        Path | None, create_option("Output", "Write a self-contained page.", metavar="OUT")
    ] = None

    def finish(
        self,
        gate: GateResult | None,
        notes: Iterable[Message],
        render_page: Callable[[], str],
        build_json: Callable[[], dict[str, Any]],
        print_result: Callable[[], None],
    ) -> None:
        """Write any page, print the JSON values or the result, and exit with 1 if `gate` failed."""
        if self.html:
            write_file(self.html, render_page())
        if self.as_json:
            print(json.dumps(build_json(), allow_nan=False))
            print_lines(map(format_message, notes), sys.stderr)
        else:
            print_result()
        if self.html:
            print_lines([f"Report: {self.html}"], sys.stderr)
        if gate and not gate.passed:
            raise typer.Exit(FAILED)


def reject_unused(
    required_option: str, *groups: Any, used_names: Collection[str] = (), **other_options: Any
) -> None:
    """Raise an InputError for any option that has no effect without `required_option`."""
    defaults = {field.name: field.default for group in groups for field in fields(group)}
    group_options = {name: value for group in groups for name, value in vars(group).items()}
    for name, value in (other_options | group_options).items():
        if value and name not in used_names and value != defaults.get(name):
            flag = "--" + name.replace("_", "-")
            raise InputError(
                f"{flag} has no effect without {required_option}. Give both, or neither."
            )
