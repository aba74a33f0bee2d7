"""Fine-tuning's mechanics, on tiny networks of the real architectures."""

import numpy as np
import pytest

from tests.support import save_tiny_network
from unshortcut.errors import InputError
from unshortcut.models import get_model_class, load_model, save_model
from unshortcut.models.contract import Examples, Services
from unshortcut.models.inspection import InspectionInput

pytestmark = pytest.mark.slow

TEXTS = ["good", "bad", "a good day", "a bad day", "good times", "so bad"] * 8
LABELS = ["1", "0"] * 24
EXAMPLES = Examples(TEXTS, LABELS, [1.0] * 48)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    directories = {
        kind: save_tiny_network(tmp_path_factory.mktemp(kind), kind, [*TEXTS, "pizza"])
        for kind in ("encoder", "lora")
    }

    def fit(kind, examples=EXAMPLES, checkpoints=None, **settings):
        raw_settings = {
            "pretrained": str(directories[kind]),
            "epochs": 8,
            "batch_size": 8,
            "learning_rate": 0.01,
            **settings,
        }
        model = get_model_class(kind)
        return model.fit(
            examples, model.settings(**raw_settings), 0, Services(checkpoints=checkpoints)
        )

    return fit


def get_weights(model):
    return {name: value.clone() for name, value in model.network.state_dict().items()}


def list_changed_weights(before, after):
    return [name for name in before if not before[name].equal(after[name])]


@pytest.mark.parametrize("kind", ["encoder", "lora"])
def test_a_killed_training_resumes_to_the_very_same_weights(tiny, kind, tmp_path, monkeypatch):
    from unshortcut.models import fine_tuning

    whole = get_weights(tiny(kind))
    steps = []
    save = fine_tuning._save

    def save_then_die(*arguments):
        save(*arguments)
        steps.append(arguments[-1])
        if len(steps) == 20:
            raise KeyboardInterrupt

    monkeypatch.setattr(fine_tuning, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(fine_tuning, "_save", save_then_die)
    with pytest.raises(KeyboardInterrupt):
        tiny(kind, checkpoints=tmp_path)
    assert list_changed_weights(whole, get_weights(tiny(kind, checkpoints=tmp_path))) == []
    assert steps == list(range(1, 49))
    (tmp_path / "checkpoint.safetensors").write_bytes(b"cut short")
    assert list_changed_weights(whole, get_weights(tiny(kind, checkpoints=tmp_path))) == []


def test_accumulation_changes_the_memory_and_not_the_result(tiny):
    whole, pieces = (get_weights(tiny("lora", epochs=1, accumulation=n)) for n in (1, 3))
    assert all(whole[name].allclose(pieces[name], atol=1e-3) for name in whole)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("kind", ["encoder", "lora"])
def test_either_precision_learns_and_reloads(tiny, kind, precision, tmp_path):
    model = tiny(kind, precision=precision)
    save_model(model, kind, tmp_path)
    assert load_model(tmp_path).predict(TEXTS) == model.predict(TEXTS) == LABELS
    assert list_changed_weights(get_weights(model), get_weights(load_model(tmp_path))) == []
    assert [model.classes[best] for best in model.predict_proba(TEXTS).argmax(axis=1)] == LABELS


def test_lora_changes_only_the_attention_that_it_adapts_and_the_head(tiny):
    moved = list_changed_weights(
        get_weights(tiny("lora", learning_rate=1e-30)), get_weights(tiny("lora"))
    )
    assert {name.split(".")[-2] for name in moved} == {"q_proj", "v_proj", "score"}


@pytest.mark.parametrize("kind", ["encoder", "lora"])
def test_a_refit_follows_the_weights_with_the_last_layer_alone(tiny, kind):
    texts = ["good", "bad day", *["a pizza"] * 4, "bad day", "bad day"] * 6
    labels = list("10111000") * 6
    model = tiny(kind, Examples(texts, labels, [1.0] * 48))
    before = get_weights(model)
    assert model.predict(texts[:3]) == ["1", "0", "1"]
    model = model.refit(Examples(texts, labels, [9, 9, 1, 1, 1, 20, 9, 9.0] * 6))
    assert model.predict(texts[:3]) == ["1", "0", "0"]
    assert {name.split(".")[0] for name in list_changed_weights(before, get_weights(model))} <= {
        "classifier",
        "score",
    }


def test_the_dendrogram_puts_a_concepts_words_together():
    model = get_model_class("encoder").fit(
        EXAMPLES, get_model_class("encoder").settings(epochs=1), 0
    )
    words = {"food": ["pizza", "pasta", "lasagne"], "colour": ["red", "blue", "purple"]}
    tree = model.inspect(InspectionInput([], [], {}, {}, words)).tree
    assert len({concept for _, concept in tree.leaves[:3]}) == 1
    first, _, second, _, _ = max(tree.links, key=lambda link: link[-1])
    assert np.sort([first, second]) == pytest.approx([1, 4], abs=0.5)


@pytest.mark.parametrize("change", [{"num_hidden_layers": 2}, {"intermediate_size": 32}])
def test_weights_that_do_not_fit_the_config_are_refused_and_not_made_up(tiny, tmp_path, change):
    from transformers import AutoConfig

    config = AutoConfig.from_pretrained(save_tiny_network(tmp_path, "encoder", TEXTS))
    config.update(change)
    config.save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"no fitting weights for 'bert\.encoder\.layer"):
        tiny("encoder", pretrained=str(tmp_path))


def test_texts_are_cut_at_the_networks_limit_when_the_tokenizer_states_none(tiny, tmp_path):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(save_tiny_network(tmp_path, "encoder", TEXTS))
    tokenizer.model_max_length = 10**30
    tokenizer.save_pretrained(tmp_path)
    model = tiny("encoder", pretrained=str(tmp_path), max_tokens=512)
    assert model.predict(["good " * 1000]) == model.predict(["good " * 126])


def test_a_truncated_model_file_is_a_clear_error(tiny, tmp_path):
    save_model(tiny("encoder", epochs=1), "encoder", tmp_path)
    (tmp_path / "encoder" / "model.safetensors").write_bytes(b"\x10\x00")
    with pytest.raises(InputError, match="Cannot load the model"):
        load_model(tmp_path)


def test_a_small_set_gets_more_epochs_unless_they_are_given(tiny):
    def predict_proba(**settings):
        return tiny("encoder", **settings).predict_proba(TEXTS[:4])

    assert predict_proba(epochs=1, min_steps=15) == pytest.approx(
        predict_proba(epochs=3)
    )  # 6 batches each
    assert predict_proba(epochs=1) != pytest.approx(predict_proba(epochs=3))
    assert get_model_class("encoder").settings().min_steps == 100


def save_architecture(directory, architecture, **options):
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(save_tiny_network(directory, "encoder", TEXTS))
    tokenizer.model_max_length = 10**30
    tokenizer.save_pretrained(directory)
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    special = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1}
    config = AutoConfig.for_model(architecture, vocab_size=300, **sizes, **special, **options)
    AutoModel.from_config(config).save_pretrained(directory)
    return str(directory)


@pytest.mark.parametrize(
    ("architecture", "targets", "adapted"),
    [
        ("phi3", None, {"qkv_proj"}),
        ("smollm3", None, {"q_proj", "v_proj"}),
        ("olmo2", None, {"q_proj", "v_proj"}),
        ("modernbert", None, {"Wqkv"}),
        ("olmo2", ["o_proj", "mlp.up_proj"], {"o_proj", "up_proj"}),
    ],
)
def test_lora_finds_its_layers_or_takes_the_users(tiny, tmp_path, architecture, targets, adapted):
    if architecture == "olmo2":
        pytest.importorskip("transformers", "5", "OLMo 2 has no classifier before transformers 5")
    directory = save_architecture(
        tmp_path, architecture, intermediate_size=16, num_key_value_heads=2
    )
    before, after = (
        get_weights(tiny("lora", pretrained=directory, target_modules=targets, learning_rate=rate))
        for rate in (1e-30, 0.02)
    )
    moved = {name.split(".")[-2] for name in list_changed_weights(before, after)}
    assert moved - {"score", "classifier"} == adapted


def test_a_mistyped_lora_layer_is_named(tiny):
    with pytest.raises(InputError, match=r"no layer 'vproj'\. Did you mean 'v_proj'"):
        tiny("lora", target_modules=["q_proj", "vproj"])


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("xlnet", {"d_model": 16, "n_head": 2, "d_inner": 16}),
        ("roberta", {"max_position_embeddings": 34}),
    ],
)
def test_a_long_text_in_a_batch_changes_no_other(tiny, tmp_path, architecture, options):
    model = tiny(
        "encoder", pretrained=save_architecture(tmp_path, architecture, **options), epochs=1
    )
    together = model.predict_proba(["good", "so bad " * 500])
    assert together[0] == pytest.approx(model.predict_proba(["good"])[0], abs=1e-5)
