"""Migrations of data that an older release stored.

Each function takes plain data as it was read, and returns it in the layout that this release
writes. It modifies no argument, and returns current data unchanged.
"""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl


def migrate_run_audit(audit: dict[str, Any]) -> dict[str, Any]:
    """Add `scrutiny` and its `gate` to an audit in `findings.json`.

    Releases without `scrutiny` selected on the dev audit.
    """
    recalls = audit.get("stratum_recalls", {})
    evaluation = audit.get("scrutiny")
    if evaluation is None:
        evaluation = {"result": audit.get("results", {}).get("dev"), "stratum_recalls": recalls}
        audit = {**audit, "scrutiny": evaluation}
    if not isinstance(evaluation, dict) or "gate" in evaluation:
        return audit
    try:
        return {**audit, "scrutiny": {**evaluation, "gate": _restore_gate(evaluation)}}
    except (AttributeError, KeyError, TypeError):
        return audit  # its schema reports the invalid key


def _restore_gate(evaluation: dict[str, Any]) -> dict[str, Any]:
    """Return the gate result that an older release derived from the verdicts on each reading."""
    result = evaluation["result"]
    findings = [*result["findings"], *evaluation.get("edits", {}).values()]
    gated = [finding for finding in findings if finding["verdict"] != "expected"]
    names = {repr(item["concept"]): None for item in gated if item["verdict"] == "shortcut"}
    reasons = []
    if not result["beats_chance"]:
        reasons.append("The model is not clearly better than chance.")
    if names:
        reasons.append(f"Shortcut: {', '.join(names)}.")
    if not reasons and all(finding.get("detectable") is None for finding in gated):
        reasons.append("No concept could be tested.")
    return {"passed": not reasons, "reasons": reasons, "detectable": None}


def drop_retired_select_keys(section: Mapping[str, Any]) -> dict[str, Any]:
    """Drop `weigh` and `gate_first`, which have no effect, from the params section `select`."""
    return {key: value for key, value in section.items() if key not in ("weigh", "gate_first")}


def add_linear_learner(state: dict[str, Any]) -> dict[str, Any]:
    """Mark a linear model's missing `learner` as unknown. Such a model has no probabilities."""
    return {"learner": None, **state}


def add_tsetlin_word_pairs(state: dict[str, Any]) -> dict[str, Any]:
    """Disable `features.word_pairs` in a Tsetlin model that predates the option."""
    return _add_nested_default(state, "features", "word_pairs", False)


def add_tsetlin_rule(state: dict[str, Any]) -> dict[str, Any]:
    """Set `rule` to `exact` in a Tsetlin estimator that predates fuzzy clauses."""
    return {"rule": "exact", **state} if "params" in state else state


def add_estimator_container(state: dict[str, Any]) -> dict[str, Any]:
    """Set the input type to a list in an estimator model that has no `container`."""
    return {"container": {"columns": [], "is_series": False}, **state}


def add_icl_options(state: dict[str, Any]) -> dict[str, Any]:
    """Disable scores, chat turns and a named key in an in-context model that predates them."""
    return {"scores": False, "earlier_turns": [], "key_is_named": False, **state}


def clear_default_key_variable(state: dict[str, Any]) -> dict[str, Any]:
    """Clear an in-context model's `endpoint.key_variable` if it is the former default.

    Older releases stored `OPENAI_API_KEY` even if the params named no variable. Keeping it would
    send that key to a server other than OpenAI's.
    """
    endpoint = state.get("endpoint")
    if state.get("key_is_named") or not isinstance(endpoint, dict):
        return state
    if endpoint.get("key_variable") != "OPENAI_API_KEY":
        return state
    return {**state, "endpoint": {**endpoint, "key_variable": None}}


def add_reply_first_tokens(entry: dict[str, Any]) -> dict[str, Any]:
    """Set `reply.first_tokens` to None in an LLM cache entry that predates scores."""
    return _add_nested_default(entry, "reply", "first_tokens", None)


def migrate_edits(edits: pl.DataFrame) -> pl.DataFrame:
    """Split each row of an edits dataset that has a column `control` into a pair per comparison."""
    if "control" not in edits.columns:
        return edits
    if "word" not in edits.columns:
        edits = edits.with_columns(word=pl.lit(None, pl.String))
    is_counterfactual = pl.col("test") == "moved"
    has_two_controls = pl.col("text_second_control").is_not_null()
    member_path = pl.format("{}/{}", "concept", "member")

    def select_pairs(sides: tuple[str, str], operation: str, is_control: bool) -> list[pl.Expr]:
        return [
            pl.col("concept", "test", "group"),
            pl.when(is_counterfactual).then(pl.lit(operation)).alias("operation"),
            pl.col("row").cast(pl.Int64),
            pl.lit(None, pl.String).alias("subgroup"),
            member_path.alias("member"),
            pl.format("{}/{}", member_path, "word").alias("word"),
            pl.when(~is_counterfactual)
            .then(pl.format("{}/{}", "concept", "other"))
            .alias("partner"),
            pl.when(is_counterfactual).then("other").alias("source_label"),
            pl.lit(None, pl.String).alias("swapped_label"),
            pl.when(pl.col("text_control").is_not_null()).then(is_control).alias("is_control"),
            pl.col(f"text_{sides[0]}").alias("text_with"),
            pl.col(f"text_{sides[1]}").alias("text_without"),
            pl.col(sides[0]).alias("prediction_with"),
            pl.col(sides[1]).alias("prediction_without"),
        ]

    edits = edits.with_row_index("row")
    tables = [
        edits.select(select_pairs(("with", "without"), "erased", False)),
        edits.filter(~has_two_controls).select(
            select_pairs(("with", "control"), "transplanted", True)
        ),
        edits.filter(has_two_controls).select(
            select_pairs(("control", "second_control"), "transplanted", True)
        ),
    ]
    return pl.concat(tables).drop_nulls(["text_with", "text_without"])


def add_quote_cues(quotes: list[Any]) -> list[Any]:
    """Append an empty cue to each quote in `opening.json` that has only a text and a note."""
    return [
        [*quote, ""] if isinstance(quote, list) and len(quote) == 2 else quote for quote in quotes
    ]


def add_discovery_origin(
    origin: dict[str, Any] | None, current_origin: dict[str, Any]
) -> dict[str, Any]:
    """Attribute a concept list without `discovery` to the current study, with unknown inputs."""
    return {**current_origin, "inputs": ""} if origin is None else origin


def add_split_assignments(
    assignments: pl.DataFrame | None,
    rows: pl.DataFrame,
    compute_assignments: Callable[[pl.DataFrame], pl.DataFrame],
) -> pl.DataFrame:
    """Derive the split assignments from `rows` for a raw dataset that stored none."""
    return compute_assignments(rows) if assignments is None else assignments


def add_promotion_tags(tags: Mapping[str, Any]) -> dict[str, Any]:
    """Add the promotion tags that an older model version lacks.

    The gate result defaults to the promotion reason. The other tags default to an empty string.
    """
    return {
        "unshortcut.advice": "",
        "unshortcut.champion_fault": "",
        **tags,
        "unshortcut.gate": tags.get("unshortcut.gate") or tags.get("promotion_reason", ""),
    }


def _add_nested_default(
    document: dict[str, Any], section: str, key: str, default: Any
) -> dict[str, Any]:
    """Add `key` to `document[section]`. An invalid section is left for its schema to report."""
    if not isinstance(document.get(section), dict):
        return document
    return {**document, section: {key: default, **document[section]}}
