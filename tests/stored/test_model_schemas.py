"""The keys of `model.json`, the concept file and the LLM cache, independent of internal names."""

import dataclasses
import json
import operator

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import unshortcut as us
from tests.support import save_tiny_network
from unshortcut.concepts.concept_file import read_decisions
from unshortcut.concepts.concept_writer import format_concept_file
from unshortcut.concepts.rules import KeywordRule, LengthRule, LinearRule, RegexRule
from unshortcut.concepts.topics import Topic
from unshortcut.llm.cache import ReplyCache
from unshortcut.llm.client import Client
from unshortcut.llm.messages import Prompt, Reply
from unshortcut.llm.settings import LlmSettings
from unshortcut.models import KINDS, get_model_class, load_model, save_model
from unshortcut.models.contract import Examples, Services
from unshortcut.models.patched import Patch, PatchedModel, Shift
from unshortcut.stored import migrations

TEXTS = ["good pizza", "good soup", "bad pizza", "bad soup"] * 10
LABELS = ["up", "up", "down", "down"] * 10
EXAMPLES = Examples(TEXTS, LABELS, [1.0] * len(TEXTS))
# No test sends a request.
LLM_SETTINGS = LlmSettings(base_url="http://127.0.0.1:1/v1", model="unused", dry_run=True)

# The keys after `format_version` and `kind`, in order. A dot separates nested keys.
STORED_KEYS = {
    "linear": "classes vocabulary.terms vocabulary.ngrams learner",
    "tsetlin": "classes features.terms features.negation features.neighbours features.word_pairs",
    "estimator": "classes ignored container.columns container.is_series types",
    "existing": (
        "classes given.model given.outputs given.classes given.score_of given.prediction_map "
        "given.trust own_classes"
    ),
    "icl": (
        "answers.down answers.up prompt max_characters endpoint.base_url endpoint.model "
        "endpoint.key_variable endpoint.reasoning_tokens local scores earlier_turns key_is_named"
    ),
    "bilstm": "classes terms max_tokens width",
    "encoder": "classes max_tokens",
    "lora": "classes max_tokens",
}
TORCH_KINDS = ("bilstm", "encoder", "lora")
STORED_RULES = [
    {"keywords": ["pizza"], "half": "first"},
    {"pattern": "^a", "half": "second"},
    {"weights": {"soup": 0.5}, "cut": 0.25},
    {"longer_than": 10},
    {"shorter_than": 20},
    {"column": "city", "value": "Oslo"},
    {
        "groups": {"food": {"tea": ["tea"]}},
        "ambiguous": ["tea"],
        "contexts": ["hot _"],
        "ignore": ["tea party"],
    },
    {"longer": "second"},
    {"overlap": 0.5},
    {"inside": "first"},
    {"order": ["a", "b"]},
]
PATCH = Patch(
    [KeywordRule(["pizza"]), RegexRule("^a")],
    [Shift("long", LengthRule("over", 8), [0.5, -0.5])],
    True,
    ["down", "up"],
)


def build_pipeline():
    return make_pipeline(TfidfVectorizer(), LogisticRegression())


def fit_model(kind, directory):
    """Fit the smallest model of `kind`. Files that it depends on go into `directory`."""
    settings = {}
    if kind == "tsetlin":
        settings = {"clauses": 4, "epochs": 1, "encoder": None}
    elif kind == "estimator":
        settings = {"estimator": f"{__name__}:build_pipeline"}
    elif kind == "existing":
        save_model(fit_model("linear", directory), "linear", directory / "source")
        settings = {"model": str(directory / "source")}
    elif kind == "icl":
        settings = {"endpoint": True, "exemplars": 2}
    elif kind == "bilstm":
        settings = {"epochs": 1, "width": 4}
    elif kind in TORCH_KINDS:
        save_tiny_network(directory / "network", kind, TEXTS)
        settings = {"epochs": 1, "pretrained": str(directory / "network")}
    model_type = get_model_class(kind)
    return model_type.fit(
        EXAMPLES, model_type.settings(**settings), 0, Services(Client(LLM_SETTINGS))
    )


def read_state(directory):
    return json.loads((directory / "model.json").read_text("utf-8"))


def write_state(directory, state):
    (directory / "model.json").write_text(json.dumps(state), "utf-8")


def list_keys(state):
    keys = []
    for key, value in state.items():
        is_nested = isinstance(value, dict)
        keys += [f"{key}.{nested_key}" for nested_key in value] if is_nested else [key]
    return keys


def rename_fields(value):
    """Copy `value` with the prefix `renamed_` on every field of every dataclass in it.

    A property keeps each old name readable, which stands for the update of explicit references
    that a rename includes. Serialization by `asdict`, `vars` or `TypeAdapter` sees the new names.
    """
    if isinstance(value, list):
        return [rename_fields(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    old_type = type(value)
    names = [field.name for field in dataclasses.fields(value)]
    namespace = {}
    for base in filter(dataclasses.is_dataclass, reversed(old_type.__mro__)):
        namespace |= {name: item for name, item in vars(base).items() if not name.startswith("__")}
    namespace |= {name: property(operator.attrgetter(f"renamed_{name}")) for name in names}
    new_type = dataclasses.make_dataclass(
        old_type.__name__,
        [f"renamed_{name}" for name in names],
        bases=tuple(base for base in old_type.__mro__ if not dataclasses.is_dataclass(base)),
        namespace=namespace,
    )
    return new_type(*(rename_fields(getattr(value, name)) for name in names))


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(kind, marks=[pytest.mark.slow] if kind in TORCH_KINDS else [])
        for kind in KINDS
    ],
)
def saved_model(request, tmp_path_factory):
    """The kind, the fitted model and its directory."""
    directory = tmp_path_factory.mktemp(request.param)
    model = fit_model(request.param, directory)
    save_model(model, request.param, directory / "model")
    return request.param, model, directory / "model"


def test_each_kind_stores_its_keys(saved_model):
    kind, _, directory = saved_model
    expected = ["format_version", "kind", *STORED_KEYS[kind].split()]
    assert list_keys(read_state(directory)) == expected


def test_loaded_model_saves_the_same_state(saved_model, tmp_path):
    kind, _, directory = saved_model
    save_model(load_model(directory), kind, tmp_path)
    assert read_state(tmp_path) == read_state(directory)


def test_renamed_fields_do_not_change_model_json(saved_model, tmp_path):
    kind, model, directory = saved_model
    save_model(rename_fields(model), kind, tmp_path)
    assert (tmp_path / "model.json").read_bytes() == (directory / "model.json").read_bytes()


def test_invalid_value_raises_an_error_that_names_its_key(saved_model, tmp_path):
    _, _, directory = saved_model
    state = read_state(directory)
    for key in state.keys() - {"format_version"}:
        write_state(tmp_path, {**state, key: 0.5})
        with pytest.raises(us.InputError, match=rf"model\.json is damaged \({key}: "):
            load_model(tmp_path)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("{", "missing or damaged"),
        ("[]", "missing or damaged"),
        ("null", "missing or damaged"),
        ('{"format_version": "1"}', "missing or damaged"),
        ('{"format_version": 1}', "kind: Field required"),
        ('{"format_version": 1, "kind": "linear"}', "classes: Field required"),
        (
            '{"format_version": 1, "kind": "linear", "patch": {"shifts": [{"concept": "a"}]}}',
            "patch.shifts.0.rule: Field required",
        ),
    ],
)
def test_damaged_model_json_raises_input_error(content, expected, tmp_path):
    (tmp_path / "model.json").write_text(content)
    with pytest.raises(us.InputError, match=rf"model\.json is .*{expected}"):
        load_model(tmp_path)


@pytest.mark.parametrize("patch", [PATCH, rename_fields(PATCH)], ids=["original", "renamed"])
def test_patch_stores_its_rules_and_shifts(patch, tmp_path):
    model = PatchedModel(fit_model("linear", tmp_path), PATCH)
    model.patch = patch
    save_model(model, "linear", tmp_path)
    assert read_state(tmp_path)["patch"] == {
        "erase": [{"keywords": ["pizza"]}, {"pattern": "^a"}],
        "shifts": [{"concept": "long", "rule": {"longer_than": 8}, "logits": [0.5, -0.5]}],
        "is_trained_on": True,
        "order": ["down", "up"],
    }
    assert load_model(tmp_path).patch == PATCH


def test_every_rule_type_keeps_its_stored_keys():
    patch = Patch.read({"erase": STORED_RULES})
    assert json.dumps(patch.values) == json.dumps({"erase": STORED_RULES})
    assert len({type(rule) for rule in patch.erase}) == 10


@pytest.mark.parametrize("is_model_stored", [True, False])
def test_saved_patch_stores_its_keys(is_model_stored, tmp_path):
    pipeline = build_pipeline().fit(TEXTS, LABELS)
    model = pipeline if is_model_stored else lambda texts: pipeline.predict(texts)
    us.patch(model, concepts={"food": ["pizza"]}).save(tmp_path)
    state = read_state(tmp_path)
    assert state == {
        "format_version": 1,
        "kind": "adapted",
        "outputs": None,
        "output": None,
        "classes": ["up", "down"] if is_model_stored else [],
        "stored_as": "estimator.skops" if is_model_stored else None,
        **({"types": []} if is_model_stored else {}),
        "patch": {"erase": [{"keywords": ["pizza"]}]},
    }
    for missing_key in state.keys() - {"format_version", "kind"}:
        write_state(tmp_path, {key: state[key] for key in state if key != missing_key})
        with pytest.raises(us.InputError, match=rf"is damaged \(.*{missing_key}"):
            us.PatchedClassifier.load(tmp_path, model)


def test_tsetlin_estimators_store_their_keys(tmp_path):
    us.TsetlinClassifier(clauses=4, epochs=1, encoder=None).fit(TEXTS, LABELS).save(tmp_path)
    common_keys = ["format_version", "kind", "params", "labels", "rule"]
    assert list(read_state(tmp_path)) == [*common_keys, "classes", "features"]

    us.TsetlinMachine(clauses=4, epochs=1).fit(np.eye(4, dtype=bool), [0, 0, 1, 1]).save(tmp_path)
    state = read_state(tmp_path)
    assert list(state) == [*common_keys, "columns"]
    assert json.dumps(state["labels"]) == "[0, 1]"
    write_state(tmp_path, {key: state[key] for key in state if key != "rule"})  # an older file
    assert us.TsetlinMachine.load(tmp_path).clauses == 4
    write_state(tmp_path, {**state, "params": {"unknown": 1}})
    with pytest.raises(us.InputError, match="damaged"):
        us.TsetlinMachine.load(tmp_path)


@pytest.mark.parametrize("is_renamed", [False, True])
def test_concept_file_stores_the_decision_and_the_rule(is_renamed, tmp_path):
    rule = LinearRule(weights={"soup": 0.5}, threshold=0.25)
    topic = Topic("food", [], [], 0.5, definition=rule, decision="shortcut", decided_by="an-llm")
    text = format_concept_file([rename_fields(topic) if is_renamed else topic])
    assert [line for line in text.splitlines() if line and not line.startswith("#")] == [
        "format_version: 1",
        '"food":',
        '  answer: "shortcut"',
        '  answered_by: "an-llm"',
        '  weights: {"soup": 0.5}',
        "  cut: 0.25",
    ]
    (tmp_path / "concepts.yaml").write_text(text)
    (concept,) = read_decisions(tmp_path / "concepts.yaml")
    assert concept.rule == rule


@pytest.mark.parametrize("is_renamed", [False, True])
def test_llm_cache_stores_the_request_and_the_reply(is_renamed, tmp_path):
    cache = ReplyCache(tmp_path, LLM_SETTINGS.model_copy(update={"constrain": False}))
    prompt = Prompt("a\nb\nc", 5, turns=("a", "b", "c"))
    reply = Reply("yes", None, 7, 1, [("yes", -0.5)])
    cache.put(*(rename_fields([prompt, reply]) if is_renamed else [prompt, reply]))
    (path,) = tmp_path.glob("*/*.json")
    assert path.stem == "cd54d0d402bb6e5f5eb532ea793dc1436bbb761e144c7bb80a72a176c1b01fc6"
    assert json.loads(path.read_text("utf-8")) == {
        "format_version": 1,
        "request": {
            "base_url": "http://127.0.0.1:1/v1",
            "model": "unused",
            "reasoning_tokens": 0,
            "text": "a\nb\nc",
            "max_tokens": 5,
            "temperature": 0.0,
            "attempt": 0,
            "turns": 3,
            "constrain": False,
        },
        "prompt_hash": "d7de1fc1512a1c03e313d416c32db207f5189e602dda42350c3d9fa2fefbbb10",
        "reply": {
            "text": "yes",
            "problem": None,
            "input_tokens": 7,
            "output_tokens": 1,
            "first_tokens": [["yes", -0.5]],
        },
    }
    assert cache.get(prompt) == reply
    path.write_text('{"format_version": 1, "reply": []}')
    assert cache.get(prompt) is None


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"endpoint": {"key_variable": "OPENAI_API_KEY"}}, None),
        ({"endpoint": {"key_variable": "OPENAI_API_KEY"}, "key_is_named": True}, "OPENAI_API_KEY"),
        ({"endpoint": {"key_variable": "OTHER_KEY"}}, "OTHER_KEY"),
    ],
)
def test_migration_clears_only_the_former_default_key_variable(state, expected):
    original = json.dumps(state)
    assert migrations.clear_default_key_variable(state)["endpoint"]["key_variable"] == expected
    assert json.dumps(state) == original
