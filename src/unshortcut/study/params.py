"""A study's params, validated. docs/params.md describes every key."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    SerializeAsAny,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from unshortcut.concepts.sources import ConceptSettings
from unshortcut.data.settings import DataSettings
from unshortcut.errors import InputError, suggest
from unshortcut.evidence.gate import ACCURACY_BUDGET
from unshortcut.evidence.settings import AuditSettings
from unshortcut.fixes import supports_method
from unshortcut.fixes.settings import TrainingSetSettings, check_methods
from unshortcut.llm.settings import LlmSettings
from unshortcut.models import KINDS, get_model_class
from unshortcut.models.patched import PATCH
from unshortcut.settings import Name, Settings, Text, parse
from unshortcut.stored import migrations


def _check_seeds(seeds: list[int]) -> list[int]:
    if len(set(seeds)) < len(seeds) or max(seeds) >= 2**32:
        raise ValueError("list each seed once, and keep them below 2**32.")
    return seeds


def _check_percent(minimum: float) -> float:
    if 0 < minimum <= 1:
        raise ValueError(f"give it in percent, as in {100 * minimum:g}.")
    return minimum


Percent = Annotated[float, Field(ge=0, le=100), AfterValidator(_check_percent)]
Seeds = Annotated[list[NonNegativeInt], Field(min_length=1), AfterValidator(_check_seeds)]


class ModelParams(Settings):
    """One entry of `models`: the keys that every model has, and the settings of its kind."""

    kind: str
    concepts: list[Text] | None = None  # train only on the sets made for these
    methods: list[str] | None = None  # and only on those made in these ways
    seeds: Seeds | None = None  # in place of the study's
    bases: list[Name] | None = None  # and only on these base sets, beside original
    folds: Literal[0] | Annotated[int, Field(ge=2, le=10)] | None = None  # to cross-fit on train
    cpus: int = Field(1, ge=1)  # what a run reserves on a cluster
    gpus: float = Field(0, ge=0)
    settings: SerializeAsAny[Settings]  # params.yaml has these beside the keys above

    @field_validator("methods")
    @classmethod
    def _check_methods(cls, methods: list[str] | None) -> list[str] | None:
        return None if methods is None else check_methods(methods)

    @field_validator("settings", mode="before")
    @classmethod
    def _parse_settings(cls, raw_values: Any, info: ValidationInfo) -> Settings:
        return get_model_class(info.data["kind"]).settings.model_validate(raw_values)

    @property
    def uses_llm(self) -> bool:
        """Whether the model queries the LLM endpoint."""
        return bool(getattr(self.settings, "endpoint", False))

    @property
    def paths(self) -> dict[str, str]:
        """The settings that can name a file or a directory, with their values."""
        keys = get_model_class(self.kind).path_settings
        return {key: value for key in keys if (value := getattr(self.settings, key))}


class SelectSettings(Settings):
    """The section `select`."""

    concepts: list[Text] | None = None
    # Both budgets are points of loss against the unfixed model.
    accuracy_budget: float = Field(ACCURACY_BUDGET, ge=0)
    recall_budget: float = Field(10.0, ge=0)
    require_evidence: bool = True  # promote only a model on which a large bias is ruled out
    require_review: bool = True  # promote none while a suspect waits for an answer
    require_approval: bool = False  # leave every promotion to `unshortcut promote`
    min_accuracy: Percent = 0.0
    min_macro_f1: Percent = 0.0
    min_recall: Percent | dict[Text, Percent] = 0.0  # for every label, or by label
    incumbent: Name | None = None  # the model to beat until there is a champion

    def get_min_recall(self, label: str) -> float:
        """Return the minimum recall of `label`, in percent."""
        minimums = self.min_recall
        return minimums.get(label, 0) if isinstance(minimums, dict) else minimums

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, values: Any) -> Any:
        is_mapping = isinstance(values, Mapping)
        return migrations.drop_retired_select_keys(values) if is_mapping else values


class FlipSettings(Settings):
    """The section `flip`."""

    made_pairs: int = Field(0, ge=0)  # for each concept that gets training sets and has none
    edits: int = Field(4000, ge=0)  # perturbed dev texts that each run predicts


class ClusterSettings(Settings):
    """The section `cluster`."""

    address: str | None = None

    @field_validator("address")
    @classmethod
    def _check_address(cls, address: str | None) -> str | None:
        if address is not None and not re.fullmatch(r"([\w.-]+|\[[\d:a-f]+\]):\d{1,5}", address):
            raise ValueError("give the head node as host:6379.")
        return address


class ReportSettings(Settings):
    """The section `report`."""

    label_names: dict[Text, Text] = Field(default_factory=dict)
    upload_texts: bool = False  # whether an MLflow server gets what quotes the rows


class Params(Settings):
    """All sections of params.yaml."""

    study: Name
    data: DataSettings
    concepts: ConceptSettings = ConceptSettings()
    llm: LlmSettings = LlmSettings()
    training_sets: TrainingSetSettings = TrainingSetSettings()
    seeds: Seeds = Field([0])
    models: dict[Name, ModelParams] = Field(min_length=1)
    flip: FlipSettings = FlipSettings()
    audit: AuditSettings = AuditSettings()
    select: SelectSettings = SelectSettings()
    report: ReportSettings = ReportSettings()
    cluster: ClusterSettings = ClusterSettings()

    @classmethod
    def from_sections(cls, sections: Mapping[str, Any]) -> "Params":
        """Return params that have only `sections`. Reading any other raises an AttributeError."""
        params = cls.model_construct(**sections)
        types = get_type_hints(cls)
        vars(params).clear()
        for name, values in sections.items():
            vars(params)[name] = TypeAdapter(types[name]).validate_python(values)
        return params

    @property
    def methods_by_model(self) -> dict[str, list[str]]:
        """The methods that are listed for each model, whether or not they are applicable."""
        methods = self.training_sets.methods
        return {
            name: [method for method in methods if model.methods is None or method in model.methods]
            for name, model in self.models.items()
        }

    @property
    def llm_users(self) -> dict[str, str]:
        """The setting that makes a stage query the LLM, by stage."""
        settings_by_stage = {}
        if self.concepts.tagger == "llm":
            settings_by_stage.update(dict.fromkeys(["discover", "annotate"], "concepts.tagger"))
        if "inject" in self.training_sets.methods:
            settings_by_stage["rebalance"] = "the method inject"
        for name, model in self.models.items():
            if model.uses_llm:
                settings_by_stage[f"train-{name}"] = f"models.{name}.endpoint"
        return settings_by_stage


def parse_params(values: Any, where: str) -> Params:
    """Validate the sections of a params.yaml, or raise an error that names the faulty key."""
    if isinstance(values, Mapping) and isinstance(raw_values := values.get("models"), Mapping):
        models = {name: _parse_model(name, keys, where) for name, keys in raw_values.items()}
        values = {**values, "models": models}
    params = parse(Params, values, where=where)
    if any(
        supports_method(get_model_class(model.kind).capabilities, PATCH)
        for model in params.models.values()
    ):
        methods = tuple(dict.fromkeys([*params.training_sets.methods, PATCH]))
        sets = params.training_sets.model_copy(update={"methods": methods})
        params = params.model_copy(update={"training_sets": sets})
    valid_names = ["original", *params.training_sets.bases]
    for name, model in params.models.items():
        if unknown_names := [base for base in model.bases or () if base not in valid_names]:
            raise InputError(
                f"{where}: models.{name}.bases: there is no base {unknown_names[0]!r}. "
                f"{suggest(unknown_names[0], valid_names)}"
            )
    if (incumbent := params.select.incumbent) and incumbent not in params.models:
        raise InputError(
            f"{where}: select.incumbent: there is no model {incumbent!r}. "
            f"{suggest(incumbent, params.models)}"
        )
    if (settings_by_stage := params.llm_users) and params.llm.base_url is None:
        raise InputError(
            f"{where}: {next(iter(settings_by_stage.values()))} needs an LLM. Set llm.base_url "
            "and llm.model."
        )
    return params


def _parse_model(name: str, raw_values: Any, where: str) -> ModelParams:
    key_path = f"models.{name}"
    if not isinstance(raw_values := raw_values or {}, Mapping):
        raise InputError(f"{where}: {key_path} takes keys with values, such as `kind: linear`.")
    if (kind := str(raw_values.get("kind", name))) not in KINDS:
        raise InputError(
            f"{where}: {key_path}.kind: there is no kind {kind!r}. {suggest(kind, KINDS)}"
        )
    settings_type = get_model_class(kind).settings
    shared_keys = [key for key in ModelParams.model_fields if key != "settings"]
    valid_keys = [*shared_keys, *settings_type.model_fields]
    for key in raw_values:
        if key not in valid_keys:
            raise InputError(
                f"{where}: {key_path}: unknown key {key!r}. {suggest(str(key), valid_keys)}"
            )
    kind_values = {key: value for key, value in raw_values.items() if key not in shared_keys}
    values = {key: value for key, value in raw_values.items() if key in shared_keys}
    values |= {
        "kind": kind,
        "settings": parse(settings_type, kind_values, where=where, under=key_path),
    }
    return parse(ModelParams, values, where=where, under=key_path)
