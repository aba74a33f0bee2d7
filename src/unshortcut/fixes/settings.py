"""The params section `training_sets`, which says which training sets a study builds."""

import hashlib
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import Field, field_validator, model_validator

from unshortcut.data.names import CONCEPT
from unshortcut.data.table import normalize_name
from unshortcut.errors import InputError, suggest
from unshortcut.fixes import FIXES, get_fix, list_default_methods
from unshortcut.fixes.contract import JOINT_SUFFIX, MethodSettings, Strength
from unshortcut.fixes.support import MIN_ROW_COUNT, has_low_support
from unshortcut.settings import Name, Text

_SKEW_ALPHA = 0.01


class TrainingSetSettings(MethodSettings):
    """The section `training_sets`. docs/params.md describes each key."""

    methods: tuple[str, ...] = Field(default_factory=list_default_methods)
    concepts: list[str] | Literal["skewed", "all"] = "skewed"
    offset_strengths: tuple[Strength, ...] = Field((0.7, 0.85, 1.0, 1.3, 2.0), min_length=1)
    bases: dict[Name, Annotated[list[Text], Field(min_length=1)]] = Field(default_factory=dict)

    @field_validator("bases")
    @classmethod
    def _check_base_names(cls, bases: dict[str, list[str]]) -> dict[str, list[str]]:
        if bases and "original" not in bases:
            raise ValueError("name one of them original: the one that the methods are applied to.")
        if conflicting_names := [
            name
            for name in bases
            if re.split(r"-|_at_", name)[0].removesuffix(JOINT_SUFFIX) in FIXES
        ]:
            raise ValueError(
                f"{conflicting_names[0]!r} starts with the name of a method. Rename it."
            )
        return bases

    @field_validator("methods")
    @classmethod
    def _check_methods(cls, methods: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(check_methods(methods))

    @model_validator(mode="after")
    def _check_skew(self) -> Self:
        if "skewed" in self.methods and not self.skew:
            raise ValueError(
                "the method skewed needs skew, the share of rows to drop, such as 0.9."
            )
        return self

    @field_validator("concepts", mode="before")
    @classmethod
    def _parse_concepts(cls, value: Any) -> Any:
        if isinstance(value, list):
            return [str(name) for name in value]
        if value not in ("skewed", "all"):
            raise ValueError("give a list of concepts in square brackets, or skewed, or all.")
        return value


def check_methods(methods: Sequence[str]) -> list[str]:
    """Return the distinct `methods` after the baseline `original`, or raise a ValueError."""
    valid_methods = ["original", *FIXES]
    for method in methods:
        if method != "original" and method.removesuffix(JOINT_SUFFIX) not in FIXES:
            raise ValueError(f"there is no method {method!r}. {suggest(method, valid_methods)}")
    return list(dict.fromkeys(["original", *methods]))


def list_variants(method: str, settings: TrainingSetSettings) -> dict[str, float]:
    """Return each strength of `method`, by the prefix of its training set's name."""
    strengths = settings.offset_strengths if get_fix(method).has_strength else [1.0]
    return {
        method if strength == 1 else f"{method}_at_{strength:g}".replace(".", "_"): strength
        for strength in strengths
    }


def resolve_concept_names(
    names: Sequence[str], valid_names: Sequence[str], setting: str
) -> list[str]:
    """Return the normalized `names`, or raise an InputError that names `setting`."""
    for name in names:
        if normalize_name(name) not in valid_names:
            raise InputError(
                f"{setting}: there is no concept {name!r}. {suggest(name, valid_names)}"
            )
    return list(dict.fromkeys(map(normalize_name, names)))


def find_skewed_concepts(train: pl.DataFrame, concepts: Sequence[str]) -> list[str]:
    """Return the `concepts` that are associated with the label (chi-squared, Bonferroni)."""
    from scipy.stats import chi2_contingency
    from scipy.stats.contingency import crosstab

    skewed_names = []
    for concept in concepts:
        tagged_rows = train.select(CONCEPT + concept, "label").drop_nulls()
        if tagged_rows.height:
            counts = crosstab(*(column.rank("dense").to_numpy() for column in tagged_rows)).count
            # The chi-squared approximation is invalid for a label with few rows.
            sizes = counts.sum(axis=0)
            is_supported = [
                not has_low_support(size, sizes.max(), 2 * MIN_ROW_COUNT) for size in sizes
            ]
            if sum(is_supported) > 1:
                counts = counts[:, is_supported]
            counts = counts[counts.any(axis=1)]
            if chi2_contingency(counts).pvalue < _SKEW_ALPHA / len(concepts):
                skewed_names.append(concept)
    return skewed_names


def to_slug(name: str) -> str:
    """Return a file name for the concept `name`, distinct from that of every other concept."""
    safe_name = re.sub(r"[^a-z0-9_]+", "-", name)[:40].strip("-")
    if safe_name == name:
        return name
    return f"{safe_name}-{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("-")
