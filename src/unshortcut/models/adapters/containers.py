"""Wrapping texts in the container that a model takes: a list, a pandas Series or a frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from unshortcut.data.text_pairs import split_segments
from unshortcut.errors import InputError, format_values

InputT = TypeVar("InputT")
ResultT = TypeVar("ResultT")


@dataclass(frozen=True)
class Container:
    """A kind of input. A frame has `columns`: one for texts, or two for the segments of pairs."""

    columns: tuple[str, ...] = ()
    is_series: bool = False

    @classmethod
    def list_for_estimator(cls, estimator: Any) -> list["Container"]:
        """Return the containers to try. An estimator records only a frame's columns."""
        columns = tuple(getattr(estimator, "feature_names_in_", ()))
        return [cls(columns)] if columns else [cls(), cls(is_series=True)]

    @classmethod
    def list_for_input(cls, inputs: Any) -> list["Container"]:
        """Return the containers to try for an estimator that the user would fit on `inputs`."""
        if columns := tuple(getattr(inputs, "columns", ())):
            return [cls(), cls(columns)]
        return [cls(), cls(is_series=True)]

    def wrap(self, texts: Sequence[str]) -> Any:
        """Return `texts` in this container."""
        if not (self.columns or self.is_series):
            return list(texts)
        import pandas

        if len(self.columns) < 2:
            series = pandas.Series(list(texts), dtype=str)
            return series.to_frame(self.columns[0]) if self.columns else series
        pairs = list(map(split_segments, texts))
        if len(self.columns) > 2 or None in pairs:
            raise InputError(
                f"The model takes the columns {format_values(self.columns)}, but there is one "
                "text for each row. For two columns of text, give pairs. Otherwise wrap the "
                "model in a function that takes a list of texts and fills in the other columns."
            )
        return pandas.DataFrame(pairs, columns=list(self.columns))


def bind_first_container(
    containers: list[Container], call_model: Callable[[Container, InputT], ResultT]
) -> Callable[[InputT], ResultT]:
    """Return a function that calls `call_model` with the first container that works.

    A container that fails is removed from `containers`, unless it is the last.
    """

    def call(inputs: InputT) -> ResultT:
        while len(containers) > 1:
            try:
                result = call_model(containers[0], inputs)
            except (AttributeError, TypeError, ValueError, KeyError, IndexError):
                del containers[0]
            else:
                del containers[1:]
                return result
        return call_model(containers[0], inputs)

    return call
