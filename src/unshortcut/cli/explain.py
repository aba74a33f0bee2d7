"""`unshortcut explain`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from unshortcut.analysis.audit import audit_rows
from unshortcut.analysis.results import AuditSummary
from unshortcut.cli.common import check_outputs, handle_input_errors, print_lines
from unshortcut.cli.options import AsJson, Packs, load_concept_entries
from unshortcut.concepts.arguments import tag_concepts
from unshortcut.concepts.rules import Rule
from unshortcut.data.options import ValueOptions
from unshortcut.data.row_sources import FileColumns, read_rows
from unshortcut.errors import InputError
from unshortcut.evidence.settings import AuditSettings
from unshortcut.files import write_file
from unshortcut.models import load_model
from unshortcut.models.contract import Model
from unshortcut.project.paths import find_project_directory
from unshortcut.report.explanation import print_explanation, render_explanation_page
from unshortcut.report.label_names import format_messages
from unshortcut.report.rules import format_rules, render_rules_page
from unshortcut.report.terminal import print_audit
from unshortcut.stored.inspection import ExplainCommandSchema, RulesCommandSchema
from unshortcut.stored.mapping import dump_record

if TYPE_CHECKING:
    from unshortcut.models.tsetlin.text import TsetlinModel


def explain(
    model: Annotated[
        str, Argument(help="models:/name/3, models:/name@alias, or a saved model's directory.")
    ],
    text: Annotated[
        str | None, Argument(help="The text, or - for standard input. Without one, the rules.")
    ] = None,
    strike: Annotated[
        list[str] | None,
        Option(help="A word to take out of the rules. Repeatable.", metavar="WORD"),
    ] = None,
    pack: Packs = None,
    concept_file: Annotated[
        Path | None, Option(help="Concepts to look for in the rules, and to audit.", metavar="FILE")
    ] = None,
    data: Annotated[
        Path | None,
        Option(
            help="Columns text and label, to audit the model on.", metavar="FILE", readable=False
        ),
    ] = None,
    as_json: AsJson = False,
    html: Annotated[Path | None, Option(help="Write a self-contained page.", metavar="OUT")] = None,
) -> None:
    """Show a Tsetlin model's rules, or its votes on a text with each word's weight."""
    with handle_input_errors():
        check_outputs(html, None, [path for path in (data, concept_file) if path])
        if text is not None and (pack or concept_file or data):
            raise InputError("--pack, --concept-file and --data are for the rules. Give no text.")
        loaded_model = original_model = _load_model(model)
        if not loaded_model.explains:
            raise InputError(
                f"{model} has no clauses or attention weights to show. Choose a model of the kind "
                "tsetlin or bilstm; a registered version's description names its kind."
            )
        if strike:
            loaded_model = _require_tsetlin(original_model, model).without(strike)
        if text is None:
            concepts = load_concept_entries(pack, concept_file)
            baseline = original_model if strike else None
            return _print_rules(
                model,
                _require_tsetlin(loaded_model, model),
                baseline,
                concepts,
                data,
                as_json,
                html,
            )
        explanation = loaded_model.explain(_read_text(text))
        if html:
            write_file(html, render_explanation_page(model, explanation))
    if as_json:
        print(json.dumps(dump_record(ExplainCommandSchema, explanation)))
    else:
        print_explanation(explanation)


def _print_rules(
    name: str,
    model: "TsetlinModel",
    baseline: Model | None,
    concepts: dict[str, Any],
    data: Path | None,
    as_json: bool,
    html: Path | None,
) -> None:
    rules = {concept: getattr(entry, "definition", entry) for concept, entry in concepts.items()}
    words = {concept: rule.words for concept, rule in rules.items() if isinstance(rule, Rule)}
    audit = None
    if data:
        if not concepts:
            raise InputError("--data needs concepts to audit. Give --pack or --concept-file.")
        audit = _audit_model(model, baseline, data, concepts)
        words |= {
            finding.concept: [word for word, _ in finding.matched_words]
            for finding in audit.findings
            if finding.concept not in words
        }
    book = model.inspector.build_rule_book(words)
    if html:
        write_file(html, render_rules_page(name, book))
    if as_json:
        audit_values = audit.to_dict() if audit else None
        print(json.dumps(dump_record(RulesCommandSchema, book, audit=audit_values)))
        return
    print_lines(format_rules(book))
    if audit:
        print_lines([""])
        print_audit(audit, None)


def _audit_model(
    model: Model, original_model: Model | None, path: Path, concepts: dict[str, Any]
) -> AuditSummary:
    """Audit `model` on the file at `path`, against any `original_model` from before --strike."""
    rows = read_rows(path, FileColumns("text"), ValueOptions(), needs=["texts", "no outputs"])
    assert rows.texts is not None
    texts = rows.texts.fill_null("")
    rows = rows.with_model(model.predict_batch(texts).labels, None)
    if original_model:
        rows = rows.with_baseline(original_model.predict_batch(texts).labels, "The whole model")
    return format_messages(audit_rows(rows, tag_concepts(concepts, texts), AuditSettings()).summary)


def _require_tsetlin(model: Model, name: str) -> "TsetlinModel":
    from unshortcut.models.tsetlin.text import TsetlinModel

    if not isinstance(model, TsetlinModel):
        raise InputError(f"{name} has no rules. Give a text to explain, and no --strike.")
    return model


def _read_text(text: str) -> str:
    try:
        return (
            sys.stdin.buffer.read().decode("utf-8-sig") if text == "-" else text.encode().decode()
        )
    except UnicodeError:
        raise InputError("The text is not UTF-8. Convert it first.") from None


def _load_model(name: str) -> Model:
    if name.startswith("models:"):
        from unshortcut.project.tracking.registry import open_registry

        with open_registry(find_project_directory()) as registry:
            return registry.find(name).load()
    for directory in (Path(name), Path(name) / "model"):  # the second is in a run's directory
        if (directory / "model.json").is_file():
            return load_model(directory, trusted=())
    raise InputError(
        f"{name} holds no saved model. Give a directory with a model.json, one under "
        "artifacts/models, or a name such as models:/demo/3."
    )
