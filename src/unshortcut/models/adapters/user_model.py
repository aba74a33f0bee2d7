"""Querying a user's model: each text once, with a count for the budget and a consistency check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import polars as pl

from unshortcut.data.model_output import ModelOutput
from unshortcut.errors import InputError, format_values, suggest
from unshortcut.models.adapters.output_kinds import SINGLE_OUTPUT, Outputs, decode_replies
from unshortcut.models.adapters.replies import TEXT
from unshortcut.progress import create_progress_bar

_BATCH_SIZE = 256
_RECHECKS_PER_LABEL = 4
RECHECK_COUNT = 3 * _RECHECKS_PER_LABEL  # texts that are queried again after each call


@dataclass
class UserModel:
    """A user's model, with a cache of its replies.

    Attributes:
        call: Returns the replies for a batch of texts, as `read_reply` does.
        outputs: The declared kind of output, or None if the replies must show it.
        classes: The model's class names, if it lists them.
        query_count: The number of texts that it has been given.
    """

    call: Callable[[list[str]], pl.DataFrame]
    outputs: Outputs | None = None
    classes: Sequence[str] = ()
    query_count: int = 0
    _replies: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={TEXT: pl.String}))

    def predict_outputs(self, texts: Sequence[str] | pl.Series) -> dict[str, ModelOutput]:
        """Return the output for `texts` by name. A single output has the name `SINGLE_OUTPUT`."""
        texts = pl.Series(TEXT, texts, pl.String)
        new_texts = sorted(
            set(texts).difference(self._replies[TEXT]), key=lambda text: (len(text), text)
        )
        replies = [self._replies]
        with create_progress_bar("querying the model", len(new_texts), "text") as bar:
            for start in range(0, len(new_texts), _BATCH_SIZE):
                replies.append(self._query(batch := new_texts[start : start + _BATCH_SIZE]))
                bar.update(len(batch))
        self._replies = pl.concat(replies, how="diagonal")
        if self._replies.is_empty():
            return {SINGLE_OUTPUT: ModelOutput(texts, None)}
        if new_texts and self.query_count > min(len(new_texts), _BATCH_SIZE):
            self._check_consistency()
        indices = texts.cast(pl.Enum(self._replies[TEXT])).to_physical().to_numpy()
        all_outputs = decode_replies(self._replies, self.outputs)
        return {name: output.select_rows(indices) for name, output in all_outputs.items()}

    def predict_batch(
        self, texts: Sequence[str] | pl.Series, output: str | None = None
    ) -> ModelOutput:
        """Return the output for `texts`. `output` selects one of several."""
        return select_output(self.predict_outputs(texts), output or SINGLE_OUTPUT)

    def _query(self, texts: list[str]) -> pl.DataFrame:
        self.query_count += len(texts)
        try:
            return self.call(texts)
        except InputError:
            raise
        except Exception as error:  # the user's code can fail in any way
            reason = str(error).strip().split("\n")[0][:300]
            raise InputError(
                f"The model failed on a list of {len(texts)} texts, with {type(error).__name__}: "
                f"{reason}\nIt must be fitted, and take raw texts."
            ) from error

    def _check_consistency(self) -> None:
        """Query some texts again, and raise an InputError if a label has vanished.

        A failing service can return an error text or a fallback, which looks like a label.
        """
        replies = self._replies.with_columns(prediction=self._get_labels(self._replies))
        early_labels = (
            replies["prediction"]
            .head(_BATCH_SIZE)
            .value_counts()
            .sort("count", "prediction")["prediction"]
        )
        # A failure hides the labels that were common at first, or brings one of its own.
        watched_labels = [
            *early_labels.tail(2),
            replies["prediction"].unique(maintain_order=True)[-1],
        ]
        sample = replies.filter(pl.col("prediction").is_in(watched_labels))
        sample = sample.group_by("prediction", maintain_order=True).head(_RECHECKS_PER_LABEL)
        all_replies = pl.concat(
            [self._replies, self._query(sample[TEXT].to_list())], how="diagonal"
        )
        sample = sample.select("prediction", now=self._get_labels(all_replies).tail(sample.height))
        changed_rows = sample.filter(pl.col("prediction") != pl.col("now"))
        vanished_rows = sample.filter(
            pl.len().over("prediction") == _RECHECKS_PER_LABEL,
            ~pl.col("prediction").is_in(sample["now"].implode()),
        )
        if vanished_rows.height:
            raise InputError(
                f"The model answered {vanished_rows['prediction'][0]!r} for some texts, and "
                f"{format_values(changed_rows['now'].unique(maintain_order=True))} when it was "
                "given the same texts again. It seems to fail at times. Make it raise an error "
                "or retry when it does, and run again."
            )

    def _get_labels(self, replies: pl.DataFrame) -> pl.Series:
        return next(iter(decode_replies(replies, self.outputs).values())).labels


def select_output(outputs_by_name: dict[str, ModelOutput], output: str) -> ModelOutput:
    """Return the output named `output`, or the only one."""
    if output in outputs_by_name or SINGLE_OUTPUT in outputs_by_name:
        return outputs_by_name.get(output) or outputs_by_name[SINGLE_OUTPUT]
    if output == SINGLE_OUTPUT:
        raise InputError(
            f"The model has the independent outputs {format_values(outputs_by_name, 8)}, and one "
            "is needed here. Choose it with `score_of` (--score-of)."
        )
    raise InputError(f"The model has no output {output!r}. {suggest(output, outputs_by_name)}")
