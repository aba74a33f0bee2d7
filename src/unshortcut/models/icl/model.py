"""In-context learning as a model kind, through an endpoint or on a local causal model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import override

from unshortcut.data.table import normalize_name
from unshortcut.data.values import is_number, to_value_key
from unshortcut.errors import InputError, format_values
from unshortcut.files import hash_path
from unshortcut.llm import grammars
from unshortcut.llm.client import Client
from unshortcut.llm.messages import Prompt, Reply, estimate_tokens
from unshortcut.llm.prompts import Prompts, to_single_line
from unshortcut.llm.settings import LlmSettings
from unshortcut.models.contract import NO_SERVICES, Examples, Model, Services
from unshortcut.models.icl.exemplars import choose_exemplars
from unshortcut.models.icl.local import generate_first_lines, open_language_model
from unshortcut.pretrained import resolve_revision
from unshortcut.settings import Settings, Text
from unshortcut.stored import migrations
from unshortcut.stored.models import InContextState, StoredEndpoint

UNPARSEABLE = "(unparseable)"  # no row has this label, so the audit counts it, and as wrong
_PLACEHOLDER = "\n\0text\0\n"  # exemplars are single lines, so none can hold it
_TRUE_FALSE = {"0": "no", "1": "yes"}
_STORED_IF_SET = {"constrain", "custom_headers"}


class InContextSettings(Settings):
    """The settings of the kind `icl`. docs/params.md describes them."""

    endpoint: bool = False  # true: the study's `llm`; false: `pretrained`, on this machine
    pretrained: str = "HuggingFaceTB/SmolLM2-360M-Instruct"
    revision: str | None = None
    exemplars: int = Field(8, ge=2)
    task: Literal["auto", "label", "rating", "question"] = "auto"
    answers: dict[Text, Text] = Field(default_factory=dict)  # the word for each label
    max_characters: int = Field(1500, ge=20)
    prompts: str | None = None
    scores: bool = False
    turns: bool = False  # each exemplar is a turn of a chat, which small models follow better

    @model_validator(mode="after")
    def _check_endpoint_options(self) -> Self:
        for name in ("scores", "turns"):
            if getattr(self, name) and not self.endpoint:
                raise ValueError(f"{name} need an endpoint. Set endpoint: true, or remove them.")
        return self


@dataclass(frozen=True)
class InContextModel(Model):
    """A prompt with exemplars, and the language model that completes it."""

    settings = InContextSettings
    libraries = ("numpy", "jinja2", "openai", "torch", "transformers", "tokenizers")
    prediction_libraries = libraries
    path_settings = ("pretrained", "prompts")
    sees_concept = True

    answers: dict[str, str]  # by label
    prompt: list[str]  # what stands before the text, and what after
    max_characters: int
    endpoint: dict[str, Any] | None = None  # never the key, only the name of its variable
    local: tuple[str, str | None] | None = None  # a name and a revision
    client: Client | None = field(default=None, compare=False)  # the run's; never stored
    scores: bool = False
    earlier_turns: list[str] = field(default_factory=list)
    has_key_variable: bool = False  # whether the params set `llm.key_variable`

    @classmethod
    @override
    def resolve_base_revision(cls, settings: InContextSettings, services: Services) -> str:
        Prompts(settings.prompts)  # validates the directory
        templates = f", prompts {hash_path(Path(settings.prompts))}" if settings.prompts else ""
        if settings.endpoint:
            llm = _get_client(services).settings
            return f"{llm.model} at {llm.base_url}{templates}"
        return resolve_revision(settings.pretrained, settings.revision) + templates

    @classmethod
    @override
    def fit(
        cls,
        examples: Examples,
        settings: InContextSettings,
        seed: int,
        services: Services = NO_SERVICES,
    ) -> Self:
        classes, _ = examples.encode_labels()
        is_numeric = all(is_number(to_value_key(label)) for label in classes)
        if is_numeric:
            classes.sort(key=lambda label: float(to_value_key(label)))
        task = settings.task
        if task == "auto":
            task = "rating" if is_numeric and len(classes) > 2 else "label"
        words = {
            **(_TRUE_FALSE if task == "question" else {}),
            **{to_value_key(key): value for key, value in settings.answers.items()},
        }
        answers = {label: words.get(to_value_key(label), label) for label in classes}
        if len(set(map(normalize_name, answers.values()))) < len(answers):
            raise InputError(
                f"The answers {format_values(answers.values())} repeat a word. Give each label "
                "its own."
            )
        rows = choose_exemplars(examples, settings.exemplars, np.random.default_rng(seed))
        exemplars = [
            (
                to_single_line(examples.texts[row], settings.max_characters),
                answers[examples.labels[row]],
            )
            for row in rows
        ]
        prompt = Prompts(settings.prompts).render(
            "in_context",
            task=task,
            answers=list(answers.values()),
            exemplars=[] if settings.turns else exemplars,
            text=_PLACEHOLDER,
        )
        if prompt.count(_PLACEHOLDER) != 1:
            raise InputError(
                f"in_context.jinja in {settings.prompts} must use {{{{ text }}}} once, as it is."
            )
        model = cls(
            answers, prompt.split(_PLACEHOLDER), settings.max_characters, client=services.llm
        )
        if settings.endpoint:
            stored = {"base_url", "model", "key_variable", "reasoning_tokens"}
            llm = _get_client(services).settings
            endpoint = llm.model_dump(include=stored | (llm.model_fields_set & _STORED_IF_SET))
            pairs = exemplars if settings.turns else []
            turns = [turn for text, answer in pairs for turn in (text.join(model.prompt), answer)]
            model = replace(model, endpoint=endpoint, has_key_variable=bool(llm.key_variable))
            return replace(model, scores=settings.scores, earlier_turns=turns)
        name = settings.pretrained
        revision = None if Path(name).is_dir() else resolve_revision(name, settings.revision)
        open_language_model(name, revision)  # refuses one that cannot answer, before it is stored
        return replace(model, local=(name, revision))

    @override
    def with_services(self, services: Services) -> Self:
        return replace(self, client=services.llm)

    @override
    def predict(self, texts: Sequence[str]) -> list[str]:
        return self.predict_with_scores(texts)[0]

    @property
    @override
    def has_probabilities(self) -> bool:
        return self.scores

    @property
    def classes(self) -> list[str]:  # type: ignore[override]
        """The labels, sorted."""
        return sorted(self.answers)

    @override
    def predict_proba(self, texts: Sequence[str]) -> np.ndarray:
        scores = self.predict_with_scores(texts)[1] if self.scores else None
        return super().predict_proba(texts) if scores is None else scores

    @override
    def predict_with_scores(self, texts: Sequence[str]) -> tuple[list[str], np.ndarray | None]:
        prompts = [to_single_line(text, self.max_characters).join(self.prompt) for text in texts]
        max_tokens = max(map(estimate_tokens, self.answers.values()))
        if self.local:
            lines = generate_first_lines(*self.local, prompts, max_tokens) if prompts else []
            return list(map(self.parse, lines)), None
        client = self.client or Client(LlmSettings(**self.endpoint or {}))
        # A chat model often capitalizes its first word.
        spellings = (
            spelling for word in self.answers.values() for spelling in (word, word.capitalize())
        )
        grammar = grammars.build_choice(dict.fromkeys(spellings))
        options: dict[str, Any] = {"grammar": grammar, "scored": self.scores}
        requests = [
            Prompt("\n".join(chat), max_tokens, **options, turns=chat if chat[1:] else ())
            for chat in ((*self.earlier_turns, text) for text in prompts)
        ]
        replies = client.request_replies(requests, "in-context learning")
        labels = [self.parse(reply.text) for reply in replies]
        if not self.scores:
            return labels, None
        probabilities = list(map(self._compute_probabilities, replies, labels))
        return labels, np.reshape(probabilities, (len(labels), len(self.answers)))

    def _compute_probabilities(self, reply: Reply, prediction: str) -> np.ndarray:
        """Return the probability of each class from the first tokens of `reply`.

        A token counts for the labels whose answers start with it, or only for `prediction` if that
        is among them. An unparseable reply gives a uniform distribution.
        """
        classes = self.classes
        probabilities = np.zeros(len(self.answers))
        if prediction == UNPARSEABLE:
            return probabilities + 1 / len(probabilities)
        for token, log_probability in reply.first_tokens or ():
            prefix = normalize_name(token.strip())
            matching_labels = [
                label
                for label in classes
                if prefix and normalize_name(self.answers[label]).startswith(prefix)
            ]
            for label in (
                matching_labels := [prediction]
                if prediction in matching_labels
                else matching_labels
            ):
                probabilities[classes.index(label)] += np.exp(log_probability) / len(
                    matching_labels
                )
        predicted_index = classes.index(prediction)
        probabilities[predicted_index] = max(
            probabilities[predicted_index],
            1.001 * probabilities.max() * (probabilities.argmax() != predicted_index),
            1e-30,
        )
        return np.asarray(probabilities / probabilities.sum())

    def parse(self, reply: str) -> str:
        """Return the label that `reply` starts with, or `UNPARSEABLE`."""
        return parse_label(reply, self.answers)

    @override
    def save(self, directory: Path) -> dict[str, Any]:
        return InContextState(
            answers=self.answers,
            prompt=self.prompt,
            max_characters=self.max_characters,
            endpoint=StoredEndpoint(**self.endpoint) if self.endpoint else None,
            local=self.local,
            scores=self.scores,
            earlier_turns=self.earlier_turns,
            key_is_named=self.has_key_variable,
        ).dump()

    @classmethod
    @override
    def load(cls, directory: Path, state: dict[str, Any]) -> Self:
        state = migrations.clear_default_key_variable(migrations.add_icl_options(state))
        stored = InContextState.parse(state, directory)
        return cls(
            answers=stored.answers,
            prompt=stored.prompt,
            max_characters=stored.max_characters,
            endpoint=stored.endpoint.model_dump(exclude_unset=True) if stored.endpoint else None,
            local=stored.local,
            scores=stored.scores,
            earlier_turns=stored.earlier_turns,
            has_key_variable=stored.key_is_named,
        )


def parse_label(reply: str, answers: Mapping[str, str]) -> str:
    """Return the label whose answer starts `reply`. `4.5`, `3-4` and `yes or no` match none."""
    line = normalize_name(reply.strip().split("\n")[0])
    line = re.sub(r"^[\s*\"'`]*((the )?(label|answer|rating)( is\b|:))?[\s*\"'`:]*", "", line)
    for label, answer in sorted(answers.items(), key=lambda item: -len(item[1])):
        if re.match(
            rf"{re.escape(normalize_name(answer))}(?!\w|[.,-]\d| ?/ ?\D| or | to \d)", line
        ):
            return label
    return UNPARSEABLE


def _get_client(services: Services) -> Client:
    return services.llm or Client(LlmSettings())  # raises an error that names the settings


MODEL = InContextModel
