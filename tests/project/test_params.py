import pytest
from dvc.utils.hydra import apply_overrides

from tests.support import ROOT
from unshortcut.errors import InputError
from unshortcut.models import KINDS, get_model_class
from unshortcut.project.launch import build_overrides
from unshortcut.settings import read_yaml
from unshortcut.study.params import parse_params

DEMO = read_yaml(ROOT / "params.yaml")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": [1]}, "unknown key 'seed'. Did you mean 'seeds'"),
        ({"data": {"path": "a", "lable": "y"}}, "data: unknown key 'lable'. Did you mean 'label'"),
        ({"data": {"path": "a", "catalog": "cebab"}}, "data: set either path"),
        ({"data": {"catalog": "cebap"}}, "Did you mean 'cebab'"),
        ({"data": {"path": "a", "counterfactuals_of": "imbd"}}, "Did you mean 'imdb'"),
        ({"data": {"path": "a", "counterfactuals_of": "cad"}}, "'cad' has no counterfactuals"),
        ({"data": {"path": "a", "counterfactuals_of": "imdb", "counterfactuals": "b"}}, "not both"),
        (
            {"models": {"tsetlin": {"clause": 9}}},
            "models.tsetlin: unknown key 'clause'. Did you mean 'clauses'",
        ),
        ({"models": {"tsetlin": {"s": 0.5}}}, "models.tsetlin.s: .* greater than or equal to 1"),
        ({"models": {"linear": {"concept": ["a"]}}}, "Did you mean 'concepts'"),
        ({"models": {"small": {"kind": "liner"}}}, "models.small.kind: .* Did you mean 'linear'"),
        ({"models": {"a@b": {"kind": "linear"}}}, "'a@b' may hold only"),
        ({"models": {}}, "models"),
        ({"training_sets": {"methods": ["downsampel"]}}, "Did you mean 'downsample'"),
        ({"training_sets": {"concepts": "food"}}, "training_sets.concepts: give a list"),
        ({"seeds": [1, 1]}, "each seed once"),
        ({"study": "../x"}, "study: '../x' may hold only"),
    ],
)
def test_a_fault_names_the_key_and_the_nearest_valid_one(change, message):
    with pytest.raises(InputError, match=rf"params\.yaml: .*{message}"):
        parse_params({**DEMO, **change}, "params.yaml")


def test_yaml_is_read_as_dvc_reads_it(tmp_path):
    (tmp_path / "p.yaml").write_text("rate: 2e-5\norder: [no, yes]")
    assert read_yaml(tmp_path / "p.yaml") == {"rate": 2e-5, "order": ["no", "yes"]}
    (tmp_path / "p.yaml").write_text("a: 1\n b: [")
    with pytest.raises(InputError, match="line 2"):
        read_yaml(tmp_path / "p.yaml")


AWKWARD = {
    "data": {"path": "it's a\\b, c: [d].csv\\", "text": "1"},
    "audit": {"tolerances": {"brand=a b": 2e-5}},
    "new": [None, True],
}


@pytest.mark.parametrize(
    "sections", [*map(read_yaml, sorted((ROOT / "pipelines").glob("*.yaml"))), AWKWARD]
)
def test_dvc_turns_the_overrides_into_exactly_the_studys_sections(sections, tmp_path):
    path = tmp_path / "params.yaml"
    path.write_bytes((ROOT / "params.yaml").read_bytes())
    apply_overrides(
        path, [item.removeprefix("params.yaml:") for item in build_overrides(DEMO, sections)[1::2]]
    )
    assert read_yaml(path) == {**DEMO, **sections}
    assert sections is AWKWARD or parse_params(read_yaml(path), "").models


def test_the_manual_lists_every_key():
    params, manual = (
        parse_params(DEMO, "").model_dump(),
        (ROOT / "docs" / "params.md").read_text("utf-8"),
    )
    keys = [key for section in params.values() if isinstance(section, dict) for key in section]
    keys += [key for kind in KINDS for key in get_model_class(kind).settings.model_fields]
    assert [key for key in [*params, *keys] if f"`{key}`" not in manual] == []
