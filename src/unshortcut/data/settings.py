"""The section `data` of the params: the files that a study reads, and how it splits them."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from unshortcut.data.catalog import CATALOG, get_entry
from unshortcut.data.decoding import Encoding
from unshortcut.errors import suggest
from unshortcut.settings import Name, Settings, Text


class LabeledFile(Settings):
    """A further file of labelled rows."""

    path: str
    encoding: Encoding | None = None
    text: Text = "text"
    label: Text = "label"
    labels: dict[Text, Text] = Field(default_factory=dict)  # what each of its labels stands for


class ExtraFile(LabeledFile):
    """A file whose rows form a part of train that a training set can select."""

    optional: bool = False
    rows: int | None = Field(None, ge=1)
    credit: str | None = None
    licence: str | None = None


class _PathShorthand(Settings):
    """Settings that can be written as the value of their `path` alone."""

    @model_validator(mode="before")
    @classmethod
    def _expand_path(cls, values: Any) -> Any:
        return {"path": values} if isinstance(values, str) else values


class TargetFile(LabeledFile, _PathShorthand):
    """Labelled rows from the source that the model will serve. Every training set includes them."""

    labeled_by: Text | None = None  # for the rows that have no value in the column `labeled_by`


class UpdateFile(_PathShorthand):
    """A later file that adds rows to the first, or corrects them."""

    path: str
    encoding: Encoding | None = None


class DataSettings(Settings):
    """The keys under `data`. docs/params.md describes each."""

    path: str | None = None
    updates: list[UpdateFile] = Field(default_factory=list)  # later files, the oldest first
    catalog: str | None = None
    header: bool = True
    encoding: Encoding | None = None
    text: Text = "text"
    label: Text = "label"
    # Left unset, each of these three uses the column of its own name if the file has one.
    id: Text | None = None
    group: Text | None = None
    split: Text | None = None
    label_order: list[Text] | Literal["unordered"] | None = None
    no_label: list[Text] = Field(default_factory=list)
    keep_labels: list[Text] = Field(default_factory=list)
    one_label: Text | None = None
    dev_share: float = Field(0.15, gt=0, lt=1)
    test_share: float = Field(0.25, gt=0, lt=1)
    split_seed: int = 0
    stratify: bool = False  # the first split, which then depends on the whole file
    counterfactuals: str | None = None
    counterfactuals_of: str | None = None  # a catalog entry, for rows that come from elsewhere
    max_rows: dict[str, PositiveInt] = Field(default_factory=dict)  # by split
    pairs: str | None = None
    allow_shared_groups: bool = False
    word_labels: str | None = None
    target_data: TargetFile | None = None
    extra: dict[Name, ExtraFile] = Field(default_factory=dict)
    credit: str | None = None
    licence: str | None = None

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if (self.path is None) == (self.catalog is None):
            raise ValueError("set either path (your own file) or catalog, and the other to null.")
        for name in (self.catalog, self.counterfactuals_of):
            if name is not None and name not in CATALOG:
                raise ValueError(f"the catalog has no {name!r}. {suggest(name, CATALOG)}")
        if self.counterfactuals_of and self.counterfactuals:
            raise ValueError("set either counterfactuals (a file) or counterfactuals_of, not both.")
        if self.counterfactuals_of and not get_entry(self.counterfactuals_of).counterfactuals:
            raise ValueError(
                f"the catalog's {self.counterfactuals_of!r} has no counterfactuals. Remove "
                "counterfactuals_of, or name a file as counterfactuals."
            )
        if self.dev_share + self.test_share >= 1:
            raise ValueError("dev_share and test_share leave no rows for training. Lower them.")
        return self

    @property
    def split_rule(self) -> dict[str, float]:
        """The settings of the splits. Rows keep their splits while these are unchanged."""
        return {name: getattr(self, name) for name in ("dev_share", "test_share", "split_seed")}
