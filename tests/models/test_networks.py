"""PEFT adapters, ONNX exports and cross-encoders, directly and behind a saved patch."""

import shutil

import pytest

import unshortcut as us
from tests.support import save_tiny_network
from unshortcut.project.named_models import open_model

pytestmark = pytest.mark.slow
TEXTS = ["great soup", "rude waiter and slow service", "lovely garden"]
UNUSED_CONCEPT = {"unused": ["zebra"]}


def compute_probabilities(network, tokenizer):
    batch = tokenizer(TEXTS, padding=True, return_tensors="pt")
    return network.eval()(**batch).logits.softmax(-1).detach().numpy()


def save_and_load(model, directory):
    us.patch(model, concepts=UNUSED_CONCEPT).save(directory)
    return us.PatchedClassifier.load(directory)


@pytest.fixture
def base_directory(tmp_path):
    return save_tiny_network(tmp_path / "base", "encoder", TEXTS, spread=1.0)


@pytest.mark.parametrize("form", ["directory", "PeftModel", "transformers"])
def test_patch_of_a_peft_adapter_loads_without_its_base(form, base_directory, tmp_path):
    import peft
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

    label_count = 2 if form == "transformers" else 3
    tokenizer = AutoTokenizer.from_pretrained(base_directory)
    base = AutoModelForSequenceClassification.from_pretrained(
        str(base_directory), num_labels=label_count
    )
    config = peft.LoraConfig(
        task_type="SEQ_CLS", r=2, target_modules="all-linear", init_lora_weights=False
    )
    network = peft.get_peft_model(base, config)
    expected = compute_probabilities(network, tokenizer)
    model = str(tmp_path / "adapter")
    network.save_pretrained(model)
    if form != "directory":
        source = network if form == "PeftModel" else model
        model = pipeline("text-classification", source, tokenizer=tokenizer, device="cpu")
    us.patch(model, concepts=UNUSED_CONCEPT).save(tmp_path / "patch")
    assert compute_probabilities(network, tokenizer) == pytest.approx(expected)
    shutil.rmtree(base_directory)
    loaded = us.PatchedClassifier.load(tmp_path / "patch")
    assert loaded.predict_proba(TEXTS) == pytest.approx(expected, abs=1e-4)


def test_peft_adapter_without_a_head_is_refused(base_directory, tmp_path):
    import peft
    from transformers import AutoModel

    base = AutoModel.from_pretrained(str(base_directory))
    config = peft.LoraConfig(r=2, target_modules="all-linear")
    peft.get_peft_model(base, config).save_pretrained(tmp_path / "adapter")
    with pytest.raises(us.InputError, match="modules_to_save"):
        open_model(tmp_path / "adapter")


@pytest.mark.parametrize("label_count", [1, 3])
def test_patch_of_a_cross_encoder_gives_its_scores(label_count, base_directory, tmp_path):
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(str(base_directory), num_labels=label_count, device="cpu")
    pairs = list(zip(TEXTS, TEXTS[::-1], strict=True))
    expected = model.predict(pairs, apply_softmax=label_count > 1).reshape(len(TEXTS), -1)
    loaded = save_and_load(model, tmp_path / "patch")
    probabilities = loaded.predict_proba(us.text_pairs(TEXTS, TEXTS[::-1]))
    assert probabilities[:, -label_count:] == pytest.approx(expected, abs=1e-5)
    with pytest.raises(us.InputError, match="text_pairs"):
        loaded.predict(TEXTS)


@pytest.mark.filterwarnings("ignore")  # torch's advice on tracing
def test_patch_of_an_onnx_export_gives_its_scores(base_directory, tmp_path):
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(base_directory)
    network = AutoModelForSequenceClassification.from_pretrained(
        base_directory, num_labels=3, attn_implementation="eager"
    )
    expected = compute_probabilities(network, tokenizer)
    directory = tmp_path / "export"
    network.config.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    batch = tokenizer(TEXTS, padding=True, return_tensors="pt")
    names = ["input_ids", "attention_mask"]
    torch.onnx.export(
        network,
        tuple(batch[name] for name in names),
        directory / "model.onnx",
        input_names=names,
        output_names=["logits"],
        dynamic_axes={name: {0: "batch", 1: "tokens"} for name in names},
        dynamo=False,
    )
    loaded = save_and_load(str(directory), tmp_path / "patch")
    assert loaded.predict_proba(TEXTS) == pytest.approx(expected, abs=1e-4)
    assert loaded.predict_proba(["soup " * 2000]).sum() == pytest.approx(1)
