"""Number formats for the terminal and the pages. A missing value is a hyphen."""

from unshortcut.evidence.estimates import Interval
from unshortcut.stored.findings import IntervalSchema

MISSING = "-"


def format_signed(value: float | None) -> str:
    """Return `value` with its sign and one decimal. Zero is always positive."""
    return MISSING if value is None else f"{round(value, 1) + 0.0:+.1f}"


def format_decimal(value: float | None) -> str:
    """Return `value` with one decimal."""
    return MISSING if value is None else f"{value:.1f}"


def format_range(low: float | None, high: float | None) -> str:
    """Return the bounds of a confidence interval."""
    return MISSING if low is None else f"{format_signed(low)} to {format_signed(high)}"


def format_p_value(value: float | None) -> str:
    """Return `value` with three decimals."""
    if value is None:
        return MISSING
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def format_with_range(
    value: float | None, low: float | None, high: float | None, separator: str = " "
) -> str:
    """Return `value`, and after `separator` its confidence interval if it has one."""
    if value is None or low is None:
        return format_signed(value)
    return f"{format_signed(value)}{separator}({format_range(low, high)})"


def format_estimate(interval: Interval | IntervalSchema | None, separator: str = " ") -> str:
    """Return an effect with its confidence interval."""
    if interval is None:
        return MISSING
    return format_with_range(interval.value, interval.ci_low, interval.ci_high, separator)


def format_percent(rate: Interval | IntervalSchema | None, unit: str = "") -> str:
    """Return a rate with its confidence interval."""
    if rate is None:
        return MISSING
    bounds = f"{format_decimal(rate.ci_low)} to {format_decimal(rate.ci_high)}"
    return f"{rate.value:.1f}{unit} ({bounds})"
