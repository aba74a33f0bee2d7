"""Building a study's training sets: the base sets, and then each method for each concept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from unshortcut.data.names import OFFSET, PART, TARGET_ORIGIN
from unshortcut.data.table import normalize_name
from unshortcut.errors import InputError, format_values, suggest
from unshortcut.fixes import get_fix
from unshortcut.fixes.contract import (
    JOINT_SUFFIX,
    FixTask,
    NotApplicableError,
    TrainingSet,
    build_original_set,
)
from unshortcut.fixes.offset import scale_offsets
from unshortcut.fixes.settings import (
    TrainingSetSettings,
    find_skewed_concepts,
    list_variants,
    resolve_concept_names,
    to_slug,
)
from unshortcut.reasons import Reason
from unshortcut.study.pairs import build_flip_pairs
from unshortcut.study.params import Params
from unshortcut.study.profiles import build_inspection_input, compute_concept_profiles
from unshortcut.study.records import (
    ORIGINAL_SET,
    AnnotatedData,
    RawData,
    TrainingSetInfo,
    TrainingSetList,
    TrainingSets,
)
from unshortcut.study.resources import Resources

DEFAULT_PART = "main"  # the part of a row that names none


class TrainingSetBuilder:
    """Collects training sets. No fix sees the target rows, and every set ends with them.

    Attributes:
        sets: Every set so far, including those that could not be built.
        rows: The rows of each set that was built, by name.
        failures: Why a set could not be built, by name.
    """

    def __init__(self, settings: TrainingSetSettings, target_rows: pl.DataFrame | None) -> None:
        self._settings = settings
        self._target_rows = target_rows
        self.sets: list[TrainingSetInfo] = []
        self.rows: dict[str, pl.DataFrame] = {}
        self.failures: dict[str, str] = {}

    def get_source_rows(self, name: str) -> pl.DataFrame:
        """Return the rows of the set `name`, without the target rows."""
        return self.rows[name].filter(pl.col("origin") != TARGET_ORIGIN)

    def add(self, info: TrainingSetInfo, training_set: TrainingSet) -> None:
        """Record `training_set` under `info`, with the counts of what changed."""
        rows = training_set.rows
        if self._target_rows is not None:
            # An offset describes the skew of the training source only.
            rows = pl.concat([rows, self._target_rows], how="diagonal")
            rows = rows.with_columns(pl.selectors.starts_with(OFFSET).fill_null(0))
        self.rows[info.name] = rows
        added_count = int((rows["origin"] == "generated").sum())
        baseline_count = self.rows[info.baseline or info.name].height
        info = replace(
            info,
            note=training_set.note,
            partial=training_set.partial,
            details=training_set.details,
            options=training_set.options,
            rows=rows.height,
            added=added_count,
            changed=int((rows["origin"] == "changed").sum()),
            dropped=baseline_count + added_count - rows.height,
        )
        self.sets.append(info)

    def skip(self, info: TrainingSetInfo, error: NotApplicableError) -> None:
        """Record that the set `info` could not be built."""
        self.failures[info.name] = str(error)
        self.sets.append(replace(info, built=False, note=Reason("not possible", why=str(error))))

    def apply(
        self,
        method: str,
        concept: str | None,
        baseline: str,
        task: FixTask,
        strength: float | None = None,
    ) -> list[TrainingSetInfo]:
        """Apply `method` to the set `baseline`, and return the new sets.

        Args:
            method: The method.
            concept: The concept that the sets are named after, or None if they treat all.
            baseline: The name of the set to start from.
            task: The concepts to treat.
            strength: The strength of any offsets. By default there is a set for each of
                `offset_strengths`.
        """
        fix = get_fix(method)
        is_on_skew = baseline != "original"
        suffix = ("-skewed" if is_on_skew else "") + (f"-{to_slug(concept)}" if concept else "")
        variants = {method: strength} if strength else list_variants(method, self._settings)
        info = TrainingSetInfo(
            method + suffix,
            method,
            concept,
            fix.plants_shortcut,
            "",
            baseline=baseline,
            on_skew=is_on_skew,
            targets=[] if concept else list(task.concepts),
        )
        start_index = len(self.sets)
        try:
            training_set = fix.apply(self.get_source_rows(baseline), task)
        except NotApplicableError as error:
            self.skip(info, error)
        else:
            for variant, scale in variants.items():
                self.add(replace(info, name=variant + suffix), scale_offsets(training_set, scale))
        return self.sets[start_index:]


def build_training_sets(
    raw: RawData, annotated: AnnotatedData, params: Params, resources: Resources
) -> TrainingSets:
    """Build every set that `params.training_sets` lists, and the pairs of the flip test."""
    settings = params.training_sets
    builder = _build_base_sets(raw, annotated, settings)
    train_rows = builder.get_source_rows("original")
    target_names = _select_targets(train_rows, annotated, params, resources)
    indices = annotated.rows["id"].is_in(train_rows["id"].implode()).arg_true()
    task = FixTask.from_tags(
        [tags.select_rows(indices) for tags in annotated.tags if tags.name in target_names],
        annotated.rows["text"].gather(indices),
        annotated.info.labels,
        settings,
        raw.counterfactuals,
        resources.load_encoder(params.concepts.encoder, raw.rows["text"]),
        resources.create_llm_client(params.llm) if "inject" in settings.methods else None,
    )
    if task.concepts:
        _apply_methods(builder, task, settings)
    pairs = build_flip_pairs(raw, annotated, train_rows, task, params.flip, resources)
    for info in builder.sets:
        code = "partial set" if info.partial else "set"
        code = code if info.built else "set not built"
        resources.log_progress(Reason(code, name=info.name, rows=info.rows, note=info.note))
    profiles = compute_concept_profiles(train_rows, annotated.info.labels)
    inspection_input = build_inspection_input(train_rows, annotated, profiles, raw.info.word_labels)
    set_list = TrainingSetList(builder.sets, profiles, inspection_input)
    return TrainingSets(set_list, builder.rows.__getitem__, pairs)


def build_base_set(
    train_rows: pl.DataFrame,
    parts_by_id: Mapping[str, str | None],
    part_names: Sequence[str],
    absent_parts: Sequence[str],
) -> TrainingSet:
    """Return the `train_rows` of `part_names`. `absent_parts` have a missing optional file."""
    row_parts = pl.Series(
        [normalize_name(parts_by_id.get(key) or DEFAULT_PART) for key in train_rows["id"]]
    )
    valid_names = sorted(set(row_parts))
    for name in map(normalize_name, part_names):
        if name in absent_parts:
            raise NotApplicableError(f"the file of data.extra.{name} is not there")
        if name not in valid_names:
            raise InputError(
                f"training_sets.bases: no train row has the {PART} {name!r}. "
                f"{suggest(name, valid_names)}"
            )
    rows = train_rows.filter(row_parts.is_in([normalize_name(name) for name in part_names]))
    if lost_labels := sorted(set(train_rows["label"]) - set(rows["label"])):
        raise NotApplicableError(f"these parts have no row labelled {format_values(lost_labels)}")
    return TrainingSet(rows, Reason("base set", parts=list(part_names)))


def _apply_methods(
    builder: TrainingSetBuilder, task: FixTask, settings: TrainingSetSettings
) -> None:
    fixes = {method: get_fix(method) for method in settings.methods if method != "original"}
    methods = [method for method, fix in fixes.items() if not fix.plants_shortcut]
    joint_methods = [
        method
        for method in methods
        if method.endswith(JOINT_SUFFIX) or not fixes[method].is_per_concept
    ]
    for concept_task in task.split_by_concept():
        concept = concept_task.concept
        if "biased" in settings.methods:
            builder.apply("biased", concept, "original", concept_task)
        baseline = "original"
        if settings.skew:
            (skewed_set,) = builder.apply("skewed", concept, "original", concept_task)
            if not skewed_set.built:
                continue
            baseline = skewed_set.name
        for method in methods:
            if method not in joint_methods:
                builder.apply(method, concept, baseline, concept_task)
            elif settings.skew:  # each concept has its own skew, and so its own joint set
                builder.apply(method, concept, baseline, task)
    if not settings.skew:
        for method in joint_methods:
            builder.apply(method, None, "original", task)


def _build_base_sets(
    raw: RawData, annotated: AnnotatedData, settings: TrainingSetSettings
) -> TrainingSetBuilder:
    original_set = build_original_set(annotated.rows)
    is_target = original_set.rows["origin"] == TARGET_ORIGIN
    builder = TrainingSetBuilder(settings, original_set.rows.filter(is_target))
    train_rows = original_set.rows.filter(~is_target)
    if not settings.bases:
        builder.add(ORIGINAL_SET, replace(original_set, rows=train_rows))
        return builder
    columns = raw.other_columns
    header = columns.find(PART)
    parts = dict(zip(raw.rows["id"], columns.frame[header], strict=True)) if header else {}
    for name in dict.fromkeys(["original", *settings.bases]):
        info = replace(ORIGINAL_SET, name=name, base=name)
        try:
            builder.add(
                info, build_base_set(train_rows, parts, settings.bases[name], raw.info.absent_parts)
            )
        except NotApplicableError as error:
            if name == "original":
                raise InputError(f"training_sets.bases.original: {error}. Change it.") from None
            builder.skip(info, error)
    return builder


def _select_targets(
    train_rows: pl.DataFrame, annotated: AnnotatedData, params: Params, resources: Resources
) -> list[str]:
    settings = params.training_sets
    concepts = annotated.info.concepts
    names = [concept.name for concept in concepts]
    params.audit.check_names(concepts)
    resolve_concept_names(list(settings.biased_keeps), names, "training_sets.biased_keeps")
    selected_names = set(names)
    if settings.concepts == "skewed":
        # Every text can have a header, whose content can still reveal the label.
        selected_names = {*find_skewed_concepts(train_rows, names), *annotated.span_only_names}
        if omitted_count := len(names) - len(selected_names):
            resources.log_progress(Reason("not skewed", count=omitted_count, of=len(names)))
    elif settings.concepts != "all":
        selected_names = set(
            resolve_concept_names(settings.concepts, names, "training_sets.concepts")
        )
    return [
        concept.name
        for concept in concepts
        if concept.name in selected_names and not params.audit.is_expected(concept)
    ]
