"""A prompt as the model under test."""

import json

import pytest

import unshortcut as us
from tests.llm.server import build_completion, serve_replies
from tests.support import run_command

PROMPT = "Is this rude? {text} {answer}"


def test_a_prompt_is_asked_once_for_each_text_within_its_budget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serve_replies(
        lambda prompt, *_: build_completion("Yes." if "Sikh" in prompt else "no")
    ) as server:
        llm = server.create_client().settings.model_dump(include={"base_url", "model"})
        (tmp_path / "judge.yaml").write_text(
            json.dumps({"prompt": PROMPT, "classes": ["yes", "no"], "llm": llm})
        )
        model = us.PromptedModel(PROMPT, ["yes", "no"], **llm, max_requests=2)
        assert model.predict(["a Sikh {text}", "a cat"]) == ["yes", "no"]
        assert model.predict(["a cat"]) == ["no"]
        with pytest.raises(us.InputError, match="max_requests"):
            model.predict(["a dog"])
        options = "--pack", "identity/religion", "--budget", "300", "--json"
        done = run_command("flip", "--model", "judge.yaml", *options)
        assert json.loads(done.stdout)["concepts"][0]["verdict"] == "shortcut"
        with pytest.raises(us.InputError, match="start with none of"):
            us.PromptedModel("Describe {text}", ["calm", "rude"], **llm).predict(["a cat"])
