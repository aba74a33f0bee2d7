"""The Jinja environment of the HTML pages. A report is one file, with no script or request."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

from jinja2 import Environment, PackageLoader, StrictUndefined

from unshortcut.analysis.results import BiasResult
from unshortcut.report import audit_tables, findings, numbers, packs
from unshortcut.report.text import MAX_NAME_COUNT


@dataclass(frozen=True)
class Axis:
    """The scale of an interval plot, from `-limit` to `limit` points."""

    limit: int

    @classmethod
    def from_findings(cls, results: Iterable[BiasResult]) -> Self:
        """Return an axis that covers each Bias@C, confidence interval and tolerance."""
        return cls.from_values(
            value
            for result in results
            for value in (result.bias, result.ci_low, result.ci_high, result.tolerance)
        )

    @classmethod
    def from_values(cls, values: Iterable[float | None]) -> Self:
        """Return an axis that covers `values` up to 100, so that no outlier hides the others."""
        max_value = max((abs(value) for value in values if value is not None), default=5)
        return cls(min(10 * math.ceil(max_value / 10), 100))

    def locate(self, value: float) -> float:
        """Return the distance of `value` from the left edge, in percent."""
        return round(min(max(50 + 50 * value / self.limit, 0), 100), 2)


def get_label_color(index: int, label_count: int, is_ordered: bool) -> str:
    """Return a CSS color. Ordered labels run from orange to blue, which is colorblind-safe."""
    if not is_ordered:
        return f"hsl({round(210 + 137.5 * index) % 360} 50% {62 + 12 * (index % 2)}%)"
    position = 2 * index / max(label_count - 1, 1) - 1
    hue = 28 if position < 0 else 210
    return f"hsl({hue} {round(70 * abs(position))}% {round(86 - 22 * abs(position))}%)"


def get_weight_color(weight: float) -> str:
    """Return a CSS color for a word's `weight`, which is from -1 to 1."""
    return f"hsl({28 if weight < 0 else 210} 80% 60% / {abs(weight):.2f})"


def render(template: str, **values: Any) -> str:
    """Return the HTML of `template` with `values`, which are escaped."""
    return _create_environment().get_template(template).render(**values)


def remove_quotes(page: str) -> str:
    """Return `page` without the texts of rows, which pages show only in a blockquote."""
    note = '<p class="soft">The text is left out. The report in the project has it.</p>'
    return re.sub(r"(?s)<blockquote.*?</blockquote>", note, page)


@cache
def _create_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("unshortcut.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        audit_tables=audit_tables,
        findings=findings,
        numbers=numbers,
        packs=packs,
        Axis=Axis,
        get_label_color=get_label_color,
        get_weight_color=get_weight_color,
        max_effect_count=MAX_NAME_COUNT,
    )
    environment.filters.update(
        signed=numbers.format_signed,
        decimal=numbers.format_decimal,
        p_value=numbers.format_p_value,
        thousands="{:,}".format,
    )
    return environment
