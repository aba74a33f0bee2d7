"""Schemas, and not the dataclasses that compute results, define stored and printed JSON."""

import ast
import importlib
import json
import os
import pkgutil
import typing
from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any

import polars as pl
import pytest
from pydantic import ValidationError

from tests.stored.archive import RELEASES, unpack
from tests.support import ROOT
from unshortcut import files, stored
from unshortcut.data import schemas
from unshortcut.evidence.comparison import EffectChange
from unshortcut.models.inspection import Inspection
from unshortcut.project import paths
from unshortcut.project.artifacts import load, save
from unshortcut.project.tracking.manifest import Manifest
from unshortcut.report.label_names import LabelNames
from unshortcut.report.summary import Summary
from unshortcut.stored.datasets import SourceSchema
from unshortcut.stored.findings import ChangeSchema, GateSchema, IntervalSchema
from unshortcut.stored.mapping import (
    ResultSchema,
    VersionedSchema,
    dump_record,
    load_record,
    map_to_key,
)
from unshortcut.stored.study import SelectionSchema
from unshortcut.study import records
from unshortcut.study.findings import Findings
from unshortcut.study.selection import Selection

SOURCE_DIRECTORY = ROOT / "src" / "unshortcut"
SNAPSHOT_PATH = Path(__file__).with_name("schema_keys.txt")
UPDATE_VARIABLE = "UPDATE_SCHEMA_KEYS"
# These derive keys from a dataclass's field names.
REFLECTIVE_NAMES = {"asdict", "_asdict", "TypeAdapter"}
EXEMPT_MODULES = {
    "stored/mapping.py",  # builds a dataclass from values that a schema has validated
    "study/params.py",  # validates a section of params.yaml, which is a pydantic model
}
STAGE_OUTPUTS = {
    str(paths.RAW_INFO): records.RawInfo,
    str(paths.CONCEPTS): records.ConceptList,
    str(paths.ANNOTATED_INFO): records.AnnotatedInfo,
    str(paths.SETS): records.TrainingSetList,
    str(paths.get_run_list_path("*")): records.RunList,
    str(paths.get_run_directory("*", "*") / paths.INSPECTION): Inspection,
    str(paths.FINDINGS): Findings,
    str(paths.WINNER): Selection,
    str(paths.FIRST_SCREEN): Summary,
}
INTERVAL = {"value": 2.5, "ci_low": 1.0, "ci_high": None}


def find_reflective_uses(source):
    """Return the line numbers at which `source` could turn field names into keys."""
    line_numbers = []
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.alias(name=name) | ast.Attribute(attr=name) if name in REFLECTIVE_NAMES:
                line_numbers.append(node.lineno)
            case ast.Call(ast.Attribute(attr="dumps" | "write_json" | "write_document")):
                if any(getattr(child, "id", None) == "vars" for child in ast.walk(node)):
                    line_numbers.append(node.lineno)
    return line_numbers


def find_nested_schemas(annotation, path):
    """Yield each schema that `annotation` contains, with its key path."""
    if isinstance(annotation, type) and issubclass(annotation, ResultSchema):
        yield path, annotation
    suffix = {list: "[]", dict: "{}"}.get(typing.get_origin(annotation), "")
    for argument in typing.get_args(annotation):
        yield from find_nested_schemas(argument, path + suffix)


def list_document_schemas():
    """Return the result schemas that are neither nested in another nor only a base class."""
    schemas = set()
    for module_info in pkgutil.iter_modules(stored.__path__, f"{stored.__name__}."):
        for value in vars(importlib.import_module(module_info.name)).values():
            if isinstance(value, type) and issubclass(value, ResultSchema):
                schemas.add(value)
    nested_schemas = {
        nested
        for schema in schemas
        for schema_field in schema.model_fields.values()
        for _, nested in find_nested_schemas(schema_field.annotation, "")
    }
    documents = schemas - nested_schemas - {ResultSchema, VersionedSchema}
    public_documents = [schema for schema in documents if not schema.__name__.startswith("_")]
    return sorted(public_documents, key=lambda schema: schema.__name__)


def format_key_paths(schema, path, first_paths):
    """Yield a line with the keys at each path. A repeated schema refers to its first path."""
    if schema in first_paths:
        yield f"{path} = {first_paths[schema]}"
        return
    first_paths[schema] = path
    key_types = {info.alias or name: info.annotation for name, info in schema.model_fields.items()}
    yield f"{path}: {' '.join(key_types)}"
    for key, annotation in key_types.items():
        for nested_path, nested in find_nested_schemas(annotation, f"{path}.{key}"):
            yield from format_key_paths(nested, nested_path, first_paths)


def rename_fields(record_type, old_names, is_declared=True):
    """Return a copy of the dataclass `record_type` in which each of `old_names` has a new name."""
    definitions = []
    for old in fields(record_type):
        name = old.name
        annotation = old.type
        if name in old_names:
            name = f"renamed_{name}"
            if is_declared:
                annotation = Annotated[annotation, map_to_key(old.name)]
        default = field(default=old.default, default_factory=old.default_factory)
        definitions.append((name, annotation, default))
    return make_dataclass(record_type.__name__, definitions, frozen=True, kw_only=True)


def drop_unused_keys(audit):
    """Delete the keys that CHANGELOG.md lists as removed from an audit in findings.json."""
    audit.pop("stratum_recalls", None)
    for key in ("pools", "leans_around", "settled_by_edits", "wrong_labels"):
        (audit.get("scrutiny") or {}).pop(key, None)


def assert_contained(old_values, new_values):
    """Assert that `new_values` has every key and value of `old_values`, at any depth."""
    if isinstance(old_values, dict):
        for key, value in old_values.items():
            assert_contained(value, new_values[key])
    elif isinstance(old_values, list):
        for old_item, new_item in zip(old_values, new_values, strict=True):
            assert_contained(old_item, new_item)
    else:
        assert new_values == old_values


@pytest.fixture(scope="module", params=["format-1", *RELEASES])
def stored_directory(request, tmp_path_factory):
    return unpack(request.param, tmp_path_factory.mktemp("stored"))


@pytest.fixture(scope="module")
def findings_values(tmp_path_factory):
    directory = unpack("release-028f898", tmp_path_factory.mktemp("stored"))
    return files.read_document(directory / paths.FINDINGS)


@pytest.fixture
def change():
    return EffectChange("food", "worse", "positive", before=2.0, after=9.0, change=7.0)


def test_no_module_derives_keys_from_field_names():
    uses = [
        f"{name}:{line_number}"
        for path in SOURCE_DIRECTORY.rglob("*.py")
        if (name := path.relative_to(SOURCE_DIRECTORY).as_posix()) not in EXEMPT_MODULES
        for line_number in find_reflective_uses(path.read_text("utf-8"))
    ]
    assert uses == []


@pytest.mark.parametrize(
    "source",
    [
        "from dataclasses import asdict as to_json",
        "dataclasses.asdict(result)",
        "from pydantic import TypeAdapter",
        "json.dumps({**vars(result)})",
    ],
)
def test_the_guard_detects_reflection(source):
    assert find_reflective_uses(source) == [1]


def test_key_paths_match_the_snapshot():
    first_paths = {}
    lines = [
        line
        for schema in list_document_schemas()
        for line in format_key_paths(schema, schema.__name__.removesuffix("Schema"), first_paths)
    ]
    if os.environ.get(UPDATE_VARIABLE):
        files.write_text(SNAPSHOT_PATH, "\n".join(lines) + "\n")
    assert lines == SNAPSHOT_PATH.read_text("utf-8").splitlines()


def test_renaming_a_field_changes_no_json(change):
    renamed_type = rename_fields(EffectChange, {"concept", "outcome", "before", "after"})
    label_names = LabelNames({"positive": "good"}, ["positive", "negative"], "label_names")
    expected = dump_record(ChangeSchema, change)
    renamed = load_record(ChangeSchema, expected, renamed_type)
    assert renamed.renamed_before == change.before
    assert json.dumps(dump_record(ChangeSchema, renamed)) == json.dumps(expected)
    printed = dump_record(ChangeSchema, label_names.apply(renamed))
    assert printed == expected | {"pull_of": "good"}


@pytest.mark.parametrize("name", ["concept", "before"], ids=["required", "with_default"])
def test_an_undeclared_rename_raises_an_error(change, name):
    renamed_type = rename_fields(EffectChange, {name}, is_declared=False)
    arguments = dict(vars(change))
    arguments[f"renamed_{name}"] = arguments.pop(name)
    with pytest.raises(LookupError, match=rf"map_to_key\('{name}'\)"):
        dump_record(ChangeSchema, renamed_type(**arguments))
    with pytest.raises(ValidationError, match=name):
        load_record(ChangeSchema, dump_record(ChangeSchema, change), renamed_type)


def test_field_order_and_extra_fields_change_no_json():
    @dataclass
    class ConfidenceInterval:
        standard_error: float
        ci_high: float | None
        lower_bound: Annotated[float, map_to_key("ci_low")]

        @property
        def value(self):
            return 2.5

    values = dump_record(IntervalSchema, ConfidenceInterval(0.7, None, 1.0))
    assert json.dumps(values) == json.dumps(INTERVAL)


def test_a_mapping_a_schema_instance_and_overrides_supply_values():
    assert dump_record(IntervalSchema, INTERVAL) == INTERVAL
    assert dump_record(IntervalSchema, {"ci_low": 1.0, "ci_high": None}, value=2.5) == INTERVAL
    gate = GateSchema(passed=True, reasons=[], detectable=None)
    assert dump_record(GateSchema, gate)["unsettled"] == []
    source = SourceSchema(name="a.csv", role="rows", copy="sources/a.csv", sha256="0")
    assert dump_record(SourceSchema, source)["copy"] == "sources/a.csv"


def test_an_integer_in_a_float_field_is_not_coerced():
    assert json.dumps(dump_record(IntervalSchema, INTERVAL, value=5)["value"]) == "5"


def test_invalid_values_are_not_written():
    @dataclass
    class Threshold:
        minimum: Any

    with pytest.raises(ValidationError, match="value"):
        dump_record(IntervalSchema, INTERVAL, value=None)
    with pytest.raises(TypeError, match="center"):
        dump_record(IntervalSchema, INTERVAL, center=1.0)
    selection = SelectionSchema(winner="a", recipe="a", reason="", standings=[])
    with pytest.raises(TypeError, match="Threshold has no schema"):
        dump_record(SelectionSchema, selection, floors={"accuracy": Threshold(90)})


def test_findings_without_an_evaluation_use_the_dev_audit(findings_values):
    old_audit = dict(findings_values["audits"][0])
    del old_audit["scrutiny"]
    old_audit["stratum_recalls"] = {"food": {"negative": 60.0, "positive": 90.0}}
    values = findings_values | {"audits": [old_audit]}
    (run_audit,) = load_record(Findings.stored_schema, values, Findings).audits
    assert run_audit.evaluation.audit == run_audit.results["dev"]
    assert run_audit.evaluation.stratum_recalls == old_audit["stratum_recalls"]


def test_stored_stage_outputs_survive_a_round_trip(stored_directory, tmp_path):
    copy_path = tmp_path / "copy.json"
    checked_types = set()
    for pattern, record_type in STAGE_OUTPUTS.items():
        for path in stored_directory.glob(pattern):
            save(copy_path, load(path, record_type))
            expected = files.read_document(path)
            if "quotes" in expected:  # an older quote gains an empty cue
                expected["quotes"] = [[*quote, ""][:3] for quote in expected["quotes"]]
                for key in ("harms_left", "is_tested"):  # these only selected a wording
                    expected.pop(key, None)
            for audit in expected.get("audits", []):
                drop_unused_keys(audit)
            assert_contained(expected, files.read_document(copy_path))
            checked_types.add(record_type)
    assert Findings in checked_types


def test_stored_manifests_survive_a_round_trip(stored_directory, tmp_path):
    copy_path = tmp_path / "copy.json"
    manifest_paths = list(stored_directory.glob("mlartifacts/**/manifest.json"))
    assert manifest_paths
    for path in manifest_paths:
        Manifest.read(path).write(copy_path)
        assert_contained(files.read_document(path), files.read_document(copy_path))


def test_older_findings_get_a_gate_result_from_their_verdicts(findings_values):
    assert "gate" not in findings_values["audits"][0]["scrutiny"]
    audits = load_record(Findings.stored_schema, findings_values, Findings).audits
    assert any(audit.evaluation.shortcuts for audit in audits)
    for audit in audits:
        assert audit.evaluation.gate.passed == (not audit.evaluation.shortcuts)


def test_older_edits_keep_every_text_and_prediction(stored_directory):
    for path in stored_directory.glob(f"artifacts/models/*/*/{paths.EDITS}"):
        stored_edits = pl.read_parquet(path)
        expected = {
            row
            for side in ("with", "without", "control", "second_control")
            for row in stored_edits.select(f"text_{side}", side).drop_nulls().rows()
        }
        edits = schemas.read_dataset(path, schemas.EDITS)
        assert expected == {
            row
            for side in ("with", "without")
            for row in edits.select(f"text_{side}", f"prediction_{side}").rows()
        }
