"""The requests and the cost of a run, and the limits on them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from unshortcut import files
from unshortcut.errors import InputError, format_count
from unshortcut.llm.messages import Prompt, estimate_tokens
from unshortcut.llm.settings import LlmSettings


class BudgetError(InputError):
    """The run has stopped at a limit or in a dry run. All replies so far are cached."""


class Budget:
    """Allows a request only if the limits would still hold after its longest reply."""

    def __init__(self, settings: LlmSettings, usage_log_path: Path | None) -> None:
        """Continue from the totals at `usage_log_path`, which a run's earlier stages wrote."""
        self._settings = settings
        self._usage_log_path = usage_log_path
        self._lock = threading.Lock()
        totals = (
            files.read_document(usage_log_path)
            if usage_log_path and usage_log_path.exists()
            else {}
        )
        self.requests: int = totals.get("requests", 0)
        self.cost: float = totals.get("cost", 0.0)

    @contextmanager
    def record_attempt(self, prompt: Prompt) -> Iterator[list[tuple[int, int]]]:
        """Reserve the maximum cost of one attempt.

        The caller appends the input and output token counts to the yielded list if it learns them,
        and the cost is then corrected.
        """
        settings = self._settings
        reserved = settings.compute_cost(*self._count_max_tokens([prompt]))
        with self._lock:
            if settings.max_requests is not None and self.requests >= settings.max_requests:
                raise self._create_limit_error("max_requests")
            if settings.max_cost is not None and self.cost + reserved > settings.max_cost:
                raise self._create_limit_error("max_cost")
            self.requests += 1
            self.cost += reserved
        token_counts: list[tuple[int, int]] = []
        try:
            yield token_counts
        finally:
            with self._lock:
                self.cost += sum(
                    settings.compute_cost(*tokens) - reserved for tokens in token_counts
                )
                if self._usage_log_path:
                    files.write_document(
                        self._usage_log_path, {"requests": self.requests, "cost": self.cost}
                    )

    def describe_cost(self, prompts: Sequence[Prompt]) -> str:
        """Return the number of requests, the tokens and the maximum cost of `prompts`."""
        input_count, output_count = self._count_max_tokens(prompts)
        has_prices = None not in (self._settings.input_price, self._settings.output_price)
        cost = (
            f"at most about {self._settings.compute_cost(input_count, output_count):.4f} in the "
            "currency of your prices"
        )
        return (
            f"{format_count(len(prompts), 'request')}, about {input_count:,} tokens in and at most "
            f"{output_count:,} out; "
            + (cost if has_prices else "set llm.input_price and llm.output_price for a cost")
        )

    def _count_max_tokens(self, prompts: Sequence[Prompt]) -> tuple[int, int]:
        input_count = sum(estimate_tokens(prompt.text) for prompt in prompts)
        limits = (self._settings.compute_output_limit(prompt.max_tokens) for prompt in prompts)
        return input_count, sum(limits)

    def _create_limit_error(self, limit: str) -> BudgetError:
        return BudgetError(
            f"Stopped at llm.{limit} after {format_count(self.requests, 'request')}. Every reply "
            f"is cached: run again, with the same llm.{limit} or a higher one, to continue."
        )
