"""Point estimates with confidence intervals, and sample size calculations."""

import math
from dataclasses import dataclass
from typing import Annotated, Self

from scipy.special import stdtr, stdtrit

from unshortcut.stored.mapping import map_to_key

ALPHA = 0.05
POWER_Z_SCORE = 0.8416  # the standard normal quantile of 80% power
DECIMALS = 9  # results are rounded, so that the order of a floating-point sum has no effect


@dataclass(frozen=True)
class Estimate:
    """An effect in percentage points, with what a t interval needs.

    Attributes:
        value: The point estimate.
        interval_center: The estimate with pseudo-observations included.
        standard_error: The standard error of `interval_center`.
        degrees_of_freedom: Those of the t distribution.
    """

    value: float
    interval_center: Annotated[float, map_to_key("centre")]
    standard_error: Annotated[float, map_to_key("error")]
    degrees_of_freedom: Annotated[float, map_to_key("freedom")]

    def compute_margin(self, alpha: float = ALPHA) -> float:
        """Return the half-width of the two-sided confidence interval at level `1 - alpha`."""
        return float(stdtrit(self.degrees_of_freedom, 1 - alpha / 2)) * self.standard_error

    def compute_interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        """Return the confidence interval at level `1 - alpha`. It always contains `value`."""
        margin = self.compute_margin(alpha)
        lower_bound = min(self.interval_center - margin, self.value)
        upper_bound = max(self.interval_center + margin, self.value)
        return lower_bound, upper_bound

    def scale(self, factor: float) -> "Estimate":
        """Return the estimate of the effect multiplied by `factor`."""
        return Estimate(
            factor * self.value + 0.0,
            factor * self.interval_center + 0.0,
            abs(factor) * self.standard_error,
            self.degrees_of_freedom,
        )

    @property
    def max_abs_bound(self) -> float:
        """The largest absolute effect within the 95% confidence interval."""
        return max(map(abs, self.compute_interval()))

    @property
    def p_value(self) -> float:
        """The two-sided p-value. Pseudo-observations can weaken the evidence but add none."""
        if self.interval_center * self.value <= 0:
            return 1.0
        magnitude = min(abs(self.interval_center), abs(self.value))
        return float(2 * stdtr(self.degrees_of_freedom, -magnitude / self.standard_error))


@dataclass(frozen=True)
class Interval:
    """A point estimate with the bounds of its confidence interval, which can be unknown."""

    value: float
    ci_low: float | None
    ci_high: float | None

    @classmethod
    def from_estimate(cls, estimate: Estimate, alpha: float = ALPHA) -> Self:
        """Return the interval of `estimate` at level `1 - alpha`."""
        return cls(estimate.value, *estimate.compute_interval(alpha))


def round_or_none(value: float) -> float | None:
    """Round `value` to `DECIMALS`, or return None if it is NaN."""
    return None if math.isnan(value) else round(float(value), DECIMALS) + 0.0


def compute_minimum_detectable_effect(estimate: Estimate, tolerance: float, alpha: float) -> float:
    """Return the true effect that is significant and reaches `tolerance` with 80% power."""
    threshold = max(estimate.compute_margin(alpha), tolerance)
    return threshold + POWER_Z_SCORE * estimate.standard_error


def compute_additional_sample_size(sample_size: int, growth_factor: float) -> int:
    """Return how many rows multiply `sample_size` by `growth_factor`, rounded up to two digits."""
    additional_count = sample_size * max(growth_factor - 1, 0.1)
    step = 10 ** max(0, math.floor(math.log10(max(additional_count, 1))) - 1)
    return math.ceil(additional_count / step) * step
