"""`mlflow models serve`, on the stored project's models as this release packages them."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

from tests.support import find_free_port, send_json, start_server
from unshortcut.models import get_model_class, load_model, save_model
from unshortcut.project.tracking.packaging import save_pyfunc
from unshortcut.project.tracking.publications import ServingConfig

pytestmark = pytest.mark.slow

AWKWARD = ["We left happy.", "", "It was awful. " * 50_000, "123", "NA", '寿司 🍣\n"x", y']


def save_package(kind, target="package"):
    directory = Path(f"artifacts/models/{kind}/{kind}.original.s0/model")
    if kind == "linear":  # the stored one does not name its learner, so it gives labels only
        save_model(
            replace(load_model(directory), learner="logistic"), kind, directory := Path("named")
        )
    needed = dict.fromkeys(get_model_class(kind).prediction_libraries, "1")
    save_pyfunc(directory, needed, Path(target), ServingConfig("review"))
    return load_model(directory)


def list_raw_texts():
    return [*AWKWARD, *pl.read_parquet("artifacts/raw/rows.parquet")["text"][:40]]


def test_a_server_answers_raw_texts(stored_project):
    texts = list_raw_texts()
    model = save_package("linear")
    port = find_free_port()
    expected = model.predict(texts)
    good, bad = (texts[expected.index(label, 6)] for label in ("positive", "negative"))
    assert len(set(expected)) == 2
    options = [
        "-m",
        "package",
        "--env-manager",
        "local",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with start_server(
        [sys.executable, "-m", "mlflow", "models", "serve", *options], stored_project, port
    ):
        assert send_json(port, {"inputs": texts}) == expected
        assert send_json(port, {"inputs": [""]}) == expected[1:2]
        assert (
            send_json(port, {"dataframe_records": [{"text": text} for text in texts]}) == expected
        )
        for column in ("text", "review"):
            record = {"id": bad, column: good, "stars": 5}
            for body in (
                {"dataframe_records": [record]},
                {"dataframe_split": {"columns": list(record), "data": [list(record.values())]}},
                {"instances": [record]},
                {"inputs": [record]},
                {"inputs": {name: [value] for name, value in record.items()}},
            ):
                assert send_json(port, body) == ["positive"], body
            assert send_json(port, pl.DataFrame([record]).write_csv(), "text/csv") == ["positive"]
        for body in (
            {"inputs": good},
            {"inputs": [[good]]},
            {"dataframe_split": {"data": [[good]]}},
        ):
            assert send_json(port, body) == ["positive"], body

        for body in (
            {"inputs": [good, None]},
            {"inputs": [good, float("nan")]},
            {"instances": [{"text": good}, {"text": None}]},
            {"dataframe_records": [{"text": good}, {"id": "b"}]},
        ):
            assert re.match(r"(?s)400: .*Row 1 ", send_json(port, body)), body
        assert re.match(r"(?s)400: .*Row 0 ", send_json(port, {"inputs": [None]}))
        assert "has no column" in send_json(port, {"dataframe_records": [{"id": "a"}]})

        probabilities = pl.DataFrame(
            send_json(port, {"inputs": texts, "params": {"probabilities": True}})
        )
        assert probabilities.columns == model.classes
        assert probabilities.to_numpy() == pytest.approx(model.predict_proba(texts))
        assert send_json(port, {"inputs": [bad], "params": {"probabilities": False}}) == [
            "negative"
        ]


PREDICT = """
import json, sys
class Absent:
    def find_spec(name, *_):
        if name in sys.argv[1].split():
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
import mlflow
for name in [name for name in sys.modules if name.startswith("unshortcut")]:
    del sys.modules[name]  # as if it were not installed
texts = json.load(sys.stdin)
print(json.dumps({name: mlflow.pyfunc.load_model(name).predict(texts) for name in sys.argv[2:]}))
assert sys.modules["unshortcut"].__file__.endswith("code/unshortcut/__init__.py")
"""


@pytest.mark.parametrize(
    ("kinds", "absent"),
    [(["tsetlin"], "torch jax transformers dvc"), (["encoder", "lora"], "jax dvc")],
    ids=["tsetlin", "networks"],
)
@pytest.mark.exhaustive
def test_other_kinds_answer_them_without_the_libraries_they_do_not_need(
    kinds, absent, stored_project
):
    texts = list_raw_texts()
    expected = {kind: save_package(kind, kind).predict(texts) for kind in kinds}
    for kind in kinds:
        assert len(set(expected[kind])) == 2
        required = re.findall(r"(?m)^[\w.-]+", Path(kind, "requirements.txt").read_text())
        assert not set(required) & set(absent.split())
    program = [sys.executable, "-c", PREDICT, absent, *kinds]
    output = subprocess.check_output(program, input=json.dumps(texts), text=True)
    assert json.loads(output) == expected
