from unittest.mock import Mock

import pytest

from unshortcut.models.contract import Examples
from unshortcut.models.inspection import InspectionInput
from unshortcut.study import trainer
from unshortcut.study.cache import ensure_entry


@pytest.mark.parametrize("damaged", [None, "content/weights", "files.json"])
def test_an_entry_is_built_again_only_if_it_is_damaged(tmp_path, damaged):
    builds = []

    def build(directory):
        builds.append((directory / "weights").write_text("complete"))

    ensure_entry(tmp_path, build)
    if damaged:
        (tmp_path / damaged).write_bytes((tmp_path / damaged).read_bytes()[:4])
    directory, _ = ensure_entry(tmp_path, build)
    assert (directory / "weights").read_text() == "complete"
    assert len(builds) == (2 if damaged else 1)


def test_nothing_of_an_interrupted_build_is_kept(tmp_path):
    def fail_build(directory):
        (directory / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ensure_entry(tmp_path, fail_build)
    assert list(ensure_entry(tmp_path, lambda directory: (directory / "whole").touch())[1]) == [
        "whole"
    ]


def test_a_cell_is_loaded_once_for_all_questions_and_never_when_they_are_answered(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(trainer, "load_model", load := Mock(wraps=trainer.load_model))
    queries = [["good"], ["bad"], InspectionInput([], [], {}, {})]
    job = trainer.Job(Examples(["good", "bad"] * 3, ["yes", "no"] * 3, [1.0] * 6), seed=0)
    for _ in range(2):
        _, outputs = trainer.Trainer("linear", {}, {}, queries, tmp_path).run_job(job)
        assert [output["labels"] for output in outputs[:2]] == [["yes"], ["no"]]
        assert load.call_count == 1
