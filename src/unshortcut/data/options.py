"""The options that say how to read labels, predictions and scores."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from unshortcut.data.conversion import to_categories
from unshortcut.errors import InputError, format_values

ScoreScale = Literal["probabilities", "percentages", "logits", "log-probabilities"]
_FLAGS = {"prediction_map": "--map", "keep_labels": "--keep-label"}
_MAP_VALUE = r"((?:\\.|[^\\,=])+)"
_MAP_PAIR = f"{_MAP_VALUE}={_MAP_VALUE}"


@dataclass(frozen=True)
class ValueOptions:
    """How to read the values of some rows. Each option is the argument of `audit` of that name.

    Attributes:
        label_order: The labels, lowest first, or "unordered".
        no_label: The values that mean a missing label.
        keep_labels: The classes that look like a missing label or like a list of labels.
        one_label: The label to test, if a row has several.
        prediction_map: The label of each of the model's class names.
        baseline_map: The same for the baseline model.
        score_of: The label that a single column of scores is for, or "predicted".
        score_scale: The scale of the scores.
        independent_rows: Whether rows with equal texts count as independent.
        interface: Where the user sets options, for error messages.
    """

    label_order: Sequence[str] | Literal["unordered"] | None = None
    no_label: Sequence[str] = ()
    keep_labels: Sequence[str] = ()
    one_label: str | None = None
    prediction_map: Mapping[str, str] = field(default_factory=dict)
    baseline_map: Mapping[str, str] = field(default_factory=dict)
    score_of: str | None = None
    score_scale: ScoreScale | None = None
    independent_rows: bool = False
    interface: Literal["command", "python", "params"] = "command"

    @property
    def declared_classes(self) -> list[str]:
        """The values that some option names as a class."""
        order = () if self.label_order == "unordered" else self.label_order or ()
        return [*self.keep_labels, *order, *self.prediction_map.values()]

    def format_option(self, name: str, value: str | list[str] | dict[str, str]) -> str:
        """Return the option `name` with `value`, in the syntax of `interface`."""
        literal = json.dumps(value, ensure_ascii=False)
        if self.interface == "python":
            return f"{name}={literal}"
        if self.interface == "params":
            return f"data.{name}: {literal}"
        if isinstance(value, dict):
            value = ",".join(f"{_escape(key)}={_escape(label)}" for key, label in value.items())
        flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
        items = [value] if isinstance(value, str) else value
        return " ".join(f"{flag} {shlex.quote(item)}" for item in items)


def parse_map(
    items: Sequence[str],
    flag: str,
    usage: str = "PREDICTED=LABEL, such as LABEL_0=negative,LABEL_1=positive",
) -> dict[str, str]:
    """Parse `items` of the form `a=b,c=d`. A backslash escapes a comma or an equals sign."""
    mapping: dict[str, str] = {}
    for item in items:
        if not re.fullmatch(f"{_MAP_PAIR}(,{_MAP_PAIR})*", item):
            raise InputError(
                f"{flag} takes {usage}, and not {format_values([item])}. Put a backslash before a "
                ", or = that is part of a value."
            )
        for pair in re.findall(_MAP_PAIR, item):
            key, value = (re.sub(r"\\(.)", r"\1", part).strip() for part in pair)
            if mapping.setdefault(key, value) != value:
                raise InputError(f"{flag} gives {format_values([key])} two meanings. Keep one.")
    return mapping


def parse_python_options(
    *,
    label_order: Any = None,
    no_label: Any = (),
    keep_labels: Any = (),
    one_label: Any = None,
    prediction_map: Mapping[Any, Any] | None = None,
    baseline_map: Mapping[Any, Any] | None = None,
    score_of: Any = None,
    score_scale: ScoreScale | None = None,
    independent_rows: bool = False,
) -> ValueOptions:
    """Validate the arguments of `audit` that have these names, and convert labels to strings."""
    if not isinstance(label_order, str | None):
        label_order = _convert_labels("label_order", label_order)
    elif label_order not in (None, "unordered"):
        raise InputError('`label_order` takes a list of the labels, lowest first, or "unordered".')
    if score_scale not in (None, *get_args(ScoreScale)):
        raise InputError(f"`score_scale` takes one of {format_values(get_args(ScoreScale))}.")
    return ValueOptions(
        label_order=label_order,
        no_label=_convert_labels("no_label", no_label),
        keep_labels=_convert_labels("keep_labels", keep_labels),
        one_label=next(iter(_convert_labels("one_label", [one_label])), None),
        prediction_map=_convert_map("prediction_map", prediction_map),
        baseline_map=_convert_map("baseline_map", baseline_map),
        score_of=next(iter(_convert_labels("score_of", [score_of])), None),
        score_scale=score_scale,
        independent_rows=independent_rows,
        interface="python",
    )


def _escape(value: str) -> str:
    return re.sub(r"([\\,=])", r"\\\1", value)


def _convert_labels(name: str, values: Any) -> list[str]:
    """Convert one label, or any collection of labels, to strings."""
    is_collection = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return to_categories(name, list(values) if is_collection else [values]).drop_nulls().to_list()


def _convert_map(name: str, mapping: Any) -> dict[str, str]:
    if mapping is None:
        return {}
    if isinstance(mapping, Mapping):
        keys = _convert_labels(name, mapping.keys())
        values = _convert_labels(name, mapping.values())
        if len(keys) == len(values) == len(mapping):
            return dict(zip(keys, values, strict=True))
    raise InputError(f'`{name}` takes a dict like {{"LABEL_0": "negative"}}.')
