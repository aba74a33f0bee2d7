from collections import Counter

import numpy as np
import pytest

from tests.llm.server import build_completion, serve_replies
from unshortcut.concepts.rules import KeywordRule
from unshortcut.errors import InputError
from unshortcut.models import load_model, save_model
from unshortcut.models.contract import Examples, Services
from unshortcut.models.icl import local
from unshortcut.models.icl.exemplars import choose_exemplars
from unshortcut.models.icl.model import UNPARSEABLE, InContextModel, InContextSettings
from unshortcut.models.patched import Patch, PatchedModel


def make_examples(labels, with_concept):
    rows = [
        (label, has)
        for label in labels
        for has in (False, True)
        if not has or label in with_concept
    ] * 10
    return Examples(
        [f"text {i}\nLabel: x" for i in range(len(rows))],
        [r[0] for r in rows],
        [1.0] * len(rows),
        [r[1] for r in rows],
    )


def draw_exemplars(train_examples, seed=0):
    return [
        (train_examples.labels[i], train_examples.present[i])
        for i in choose_exemplars(train_examples, 8, np.random.default_rng(seed))
    ]


@pytest.mark.parametrize("labels", ["01", "12345"])
def test_a_balanced_prompt_has_the_same_labels_with_and_without_the_concept(labels):
    rows = draw_exemplars(make_examples(labels, labels))
    within, without = (
        Counter(label for label, has in rows if has is side) for side in (True, False)
    )
    assert within == without
    assert (within.total(), len(within)) == (4, min(4, len(labels)))


def test_a_biased_prompt_ties_the_concept_to_one_side():
    train_examples = make_examples("12345", "45")
    assert set(draw_exemplars(train_examples)) == {
        ("4", True),
        ("5", True),
        ("1", False),
        ("2", False),
        ("3", False),
    }
    assert sum(has for _, has in draw_exemplars(train_examples)) == 4
    assert (
        draw_exemplars(train_examples)
        == draw_exemplars(train_examples)
        != draw_exemplars(train_examples, seed=1)
    )


@pytest.mark.parametrize(
    ("labels", "settings", "instruction", "replies"),
    [
        (
            ["bad", "good", "good enough"],
            {},
            "its label",
            {
                " Good.": "good",
                "**good enough**\nText:": "good enough",
                "goodness": None,
                "not good": None,
                "good or bad": None,
            },
        ),
        (
            "12345",
            {},
            "from 1, the most negative, to 5",
            {
                "4": "4",
                "Label: 2\n": "2",
                "4/5": "4",
                "4.5": None,
                "3-4": None,
                "10": None,
                "7": None,
            },
        ),
        (
            "01",
            {"task": "question"},
            "Answer the question",
            {
                "Yes, it is.": "1",
                "The answer is no": "0",
                "nobody knows": None,
                "yes/no": None,
                None: None,
            },
        ),
    ],
)
def test_an_answer_is_parsed_or_counted_but_never_guessed(
    labels, settings, instruction, replies, tmp_path
):
    replies_in_order = list(replies)
    with serve_replies(
        lambda prompt, _: build_completion(replies_in_order[int(prompt.split()[-2])])
    ) as server:
        train_examples = InContextSettings(endpoint=True, **settings)
        model = InContextModel.fit(
            make_examples(labels, labels), train_examples, 0, Services(server.create_client())
        )
        save_model(model, "icl", tmp_path)
        predicted = load_model(tmp_path).predict([str(i) for i in range(len(replies_in_order))])
    assert predicted == [label or UNPARSEABLE for label in replies.values()]
    prompt = server.requests[0]["messages"][0]["content"]
    assert instruction in prompt
    assert sum(line.startswith(("Label:", "Answer:")) for line in prompt.splitlines()) == 9
    assert server.requests[0]["temperature"] == 0


def test_with_turns_each_exemplar_is_an_exchange_also_after_loading(tmp_path):
    train_examples = make_examples(["negative", "positive"], ["positive"])
    with serve_replies(lambda *_: "positive") as server:
        services = Services(server.create_client(tmp_path / "cache"))
        settings = InContextSettings(endpoint=True, turns=True, exemplars=2)
        save_model(
            InContextModel.fit(train_examples, settings, 0, services), "icl", tmp_path / "model"
        )
        assert load_model(tmp_path / "model").with_services(services).predict(["Mine."]) == [
            "positive"
        ]
    messages = server.requests[0]["messages"]
    assert [message["role"] for message in messages] == [*["user", "assistant"] * 2, "user"]
    assert {message["content"] for message in messages[1::2]} == {"negative", "positive"}
    assert [message["content"].count("Text:") for message in messages[::2]] == [1, 1, 1]
    assert "Text: Mine." in messages[-1]["content"]


def test_a_patched_model_erases_its_keywords_after_loading(tmp_path):
    with serve_replies(lambda *_: "positive") as server:
        services = Services(server.create_client(tmp_path / "cache"))
        settings = InContextSettings(endpoint=True, exemplars=2)
        model = InContextModel.fit(
            make_examples(["negative", "positive"], []), settings, 0, services
        )
        patched_model = PatchedModel(model, Patch([KeywordRule(["pizza"])]))
        save_model(patched_model, "icl", tmp_path / "model")
        loaded_model = load_model(tmp_path / "model").with_services(services)
        assert loaded_model.predict(["Hot pizza here."]) == ["positive"]
    assert "Text: Hot here." in server.requests[0]["messages"][-1]["content"]


def test_scores_are_the_chances_of_each_answers_first_token(tmp_path):
    def build_reply(prompt, body):
        status, content = build_completion("Neutral")
        probabilities = {"Ne": 0.4, " neut": 0.1, "negative": 0.2, "POS": 0.1, "The": 0.2}
        likeliest = [{"token": t, "logprob": np.log(chance)} for t, chance in probabilities.items()]
        first = {"content": [{**likeliest[0], "top_logprobs": likeliest}]}
        content["choices"][0]["logprobs"] = first if body.get("logprobs") else None
        return status, content

    train_examples = make_examples(["negative", "neutral", "positive"], "")
    with serve_replies(build_reply) as server:
        services = Services(server.create_client(tmp_path / "cache"))
        baseline = InContextModel.fit(train_examples, InContextSettings(endpoint=True), 0, services)
        assert baseline.predict_with_scores(["a"]) == (["neutral"], None)
        settings = InContextSettings(endpoint=True, scores=True)
        save_model(InContextModel.fit(train_examples, settings, 0, services), "icl", tmp_path)
        scored = load_model(tmp_path).with_services(services)
        for _ in range(2):
            assert scored.predict_proba(["a"])[0] == pytest.approx([2 / 8, 5 / 8, 1 / 8])
    assert len(server.requests) == 2


WINDOW = {"sliding_window": 6}
MIXED = {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
LINEAR = {"layer_types": ["linear_attention", "full_attention"]}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [9.0] * 4}
ARCHITECTURES = [
    *((architecture, {}) for architecture in local.PREFIX_CACHE_MODEL_TYPES),
    *((architecture, WINDOW) for architecture in ("mistral", "phi3")),
    *((architecture, MIXED) for architecture in ("gemma2", "gemma3_text")),
    ("qwen2", {**MIXED, "use_sliding_window": True}),
    ("falcon", {"alibi": True}),
    ("phi3", {"original_max_position_embeddings": 10, "rope_parameters": LONG_ROPE}),
    ("gpt_neo", {"window_size": 6, "num_layers": 2, "attention_types": [[["global", "local"], 1]]}),
    ("mixtral", WINDOW),
    ("mamba", {}),
    ("minimax", LINEAR),
    ("qwen3_5_text", {**LINEAR, "linear_num_key_heads": 2, "linear_num_value_heads": 2}),
    ("lfm2", {"layer_types": ["conv", "full_attention"]}),
]
WORDS = ["<end>", "\n", *"abcdefghijklmnopqrstuvwxyz"]


def save_tiny_causal_model(directory, architecture, **options):
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    pieces = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}))
    pieces.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, eos_token=WORDS[0])
    sizes = {
        "vocab_size": len(WORDS),
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "num_hidden_layers": 2,
        "max_position_embeddings": 64,
        "initializer_range": 0.5,
        "init_std": 0.5,
        "tie_word_embeddings": False,
        "pad_token_id": None,
        **({} if architecture == "falcon" else {"head_dim": 8}),
    }
    if architecture not in transformers.CONFIG_MAPPING:
        pytest.skip(f"this transformers has no {architecture}")
    config = transformers.AutoConfig.for_model(architecture, **{**sizes, **options})
    torch.manual_seed(0)
    network = transformers.AutoModelForCausalLM.from_config(config).eval()
    network.generation_config.update(do_sample=True, repetition_penalty=2.0)
    network.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return network


def generate_first_line(network, prompt, new_tokens):
    """With no cache, batch or padding."""
    import torch

    tokens = [WORDS.index(word) for word in prompt.split()]
    line = []
    for _ in range(new_tokens):
        tokens.append(int(network(torch.tensor([tokens]), use_cache=False).logits[0, -1].argmax()))
        word = WORDS[tokens[-1]]
        if word == "<end>" or (word == "\n" and line):
            break
        line += word.split()
    return line


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "options", "start"),
    [
        *((*case, "a b c d e f g h i j") for case in ARCHITECTURES),
        *((*case, start) for case in [("llama", {}), ("mistral", WINDOW)] for start in ("", "a b")),
    ],
)
def test_batches_equal_plain_greedy_decoding(architecture, options, start, tmp_path):
    network = save_tiny_causal_model(tmp_path, architecture, **options)
    rng = np.random.default_rng(0)
    lengths = rng.permutation([1, 2, 2, 9, 9, 14, *[4] * 10])
    prompts = [" ".join([start, *rng.choice(WORDS[2:], length)]) for length in lengths]
    expected = [generate_first_line(network, prompt, 5) for prompt in prompts]
    assert len(set(map(tuple, expected))) > 5
    # For some architectures the library swaps in a tokenizer that writes no spaces.
    lines = local.generate_first_lines(str(tmp_path), None, prompts, 5)
    assert [list(line.replace(" ", "")) for line in lines] == expected


@pytest.mark.slow
def test_a_local_model_repeats_itself_after_loading_and_refuses_too_long_a_prompt(tmp_path):
    save_tiny_causal_model(tmp_path, "llama")
    (tmp_path / "in_context.jinja").write_text("a b c {{ text }}")
    settings = InContextSettings(pretrained=str(tmp_path), prompts=str(tmp_path))
    model = InContextModel.fit(make_examples(WORDS[2:], ""), settings, 0)
    save_model(model, "icl", tmp_path / "saved")
    predicted = model.predict(WORDS[2:])
    assert len(set(predicted)) > 2
    assert load_model(tmp_path / "saved").predict(WORDS[2:]) == predicted
    with pytest.raises(InputError, match="longer than the 64 tokens"):
        model.predict(["a " * 64])


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["bert", "roberta", "distilbert", "bart", "t5"])
def test_a_network_that_does_not_continue_texts_is_refused(architecture, tmp_path):
    from transformers import AutoConfig

    AutoConfig.for_model(architecture).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="needs a causal language model"):
        InContextModel.fit(make_examples("ab", ""), InContextSettings(pretrained=str(tmp_path)), 0)


@pytest.mark.slow
def test_a_language_model_without_its_output_layer_is_refused(tmp_path):
    save_tiny_causal_model(tmp_path, "llama").model.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="no fitting weights for 'lm_head"):
        InContextModel.fit(make_examples("ab", ""), InContextSettings(pretrained=str(tmp_path)), 0)
