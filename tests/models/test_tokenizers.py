"""No loader reads texts with a tokenizer that was made up, or that is another model's."""

import json
import shutil

import pytest

from tests.support import save_tiny_network
from unshortcut.concepts.encoder import SentenceEncoder
from unshortcut.errors import InputError
from unshortcut.models import get_model_class, load_model, save_model
from unshortcut.models.contract import Examples
from unshortcut.pretrained import load_tokenizer

pytestmark = pytest.mark.slow

TEXTS = ["a good day", "a bad day"] * 4


def load_and_predict(loader, directory, texts=TEXTS):
    if loader == "sentences":
        return SentenceEncoder(str(directory)).encode(texts)
    kind = get_model_class(loader)
    return kind.fit(
        Examples(texts, ["1", "0"] * 4, [1.0] * 8), kind.settings(pretrained=str(directory)), 0
    )


@pytest.mark.parametrize("lost", ["tokenizer*", "tokenizer.json"])
@pytest.mark.parametrize(
    ("loader", "network"),
    [("encoder", "encoder"), ("sentences", "encoder"), ("lora", "lora"), ("icl", "lora")],
)
def test_a_folder_without_its_vocabulary_is_refused(loader, network, lost, tmp_path):
    for path in save_tiny_network(tmp_path, network, TEXTS).glob(lost):
        path.unlink()
    with pytest.raises(InputError, match=r"no tokenizer files|Cannot load the tokenizer"):
        load_and_predict(loader, tmp_path)


@pytest.mark.parametrize("architecture", ["roberta", "deberta-v2", "t5", "gpt2", "qwen2", "gemma"])
def test_no_architectures_made_up_tokenizer_passes(architecture, tmp_path):
    from transformers import AutoConfig

    AutoConfig.for_model(architecture).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="no tokenizer files"):
        load_tokenizer(str(tmp_path), None)


def test_a_stored_model_that_lost_its_tokenizer_is_refused(tmp_path):
    save_model(
        load_and_predict("encoder", save_tiny_network(tmp_path / "base", "encoder", TEXTS)),
        "encoder",
        tmp_path,
    )
    for name in ("tokenizer.json", "vocab.txt"):
        (tmp_path / "encoder" / name).unlink(missing_ok=True)
    with pytest.raises(InputError, match="no tokenizer files"):
        load_model(tmp_path)


def test_a_tokenizer_with_more_tokens_than_the_weights_is_refused(tmp_path):
    other = save_tiny_network(tmp_path / "other", "encoder", [*TEXTS, "further words"])
    shutil.copy(other / "tokenizer.json", save_tiny_network(tmp_path / "base", "encoder", TEXTS))
    with pytest.raises(InputError, match="do not belong together"):
        load_and_predict("encoder", tmp_path / "base")


def test_texts_that_are_all_unknown_tokens_are_not_trained_on(tmp_path):
    with pytest.raises(InputError, match="100% of these texts into unknown tokens"):
        load_and_predict(
            "encoder", save_tiny_network(tmp_path, "encoder", TEXTS), ["ดีมาก", "แย่มาก"] * 4
        )


def test_a_tokenizer_that_is_only_a_sentencepiece_file_is_read(tmp_path):
    import sentencepiece
    from transformers import AutoConfig

    AutoConfig.for_model("deberta-v2").save_pretrained(tmp_path)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS),
        model_prefix=tmp_path / "spm",
        vocab_size=20,
        hard_vocab_limit=False,
    )
    tokenizer = load_tokenizer(str(tmp_path), None)
    assert tokenizer.decode(tokenizer.encode(TEXTS[0], add_special_tokens=False)) == TEXTS[0]


@pytest.mark.parametrize("loader", ["encoder", "sentences", "icl"])
def test_a_model_with_code_of_its_own_is_refused_without_a_question(loader, tmp_path, capsys):
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (tmp_path / "own.py").write_text("raise SystemExit")
    with pytest.raises(InputError, match="comes with Python code of its own"):
        load_and_predict(loader, tmp_path)
    assert "[y/N]" not in capsys.readouterr().out
