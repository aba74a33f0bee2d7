"""Known faults in reading tensors and Hugging Face models. The networks are tiny and untrained."""

import numpy as np
import pytest

import unshortcut as us
from tests.contract.faults.harness import generate_rows, require

pytestmark = pytest.mark.slow

CONCEPTS = {"offer": ["coupon"]}
# No text has the cue, so a patch leaves the probabilities unchanged.
TEXTS = ["superb charger", "faulty cable and late refund", "cable"]


def build_network():
    """Return a one-layer BERT classifier with random weights, and its tokenizer."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizerFast

    special_tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = dict.fromkeys([*special_tokens, *" ".join(TEXTS).split()])
    tokenizer = BertTokenizerFast(vocab={token: index for index, token in enumerate(tokens)})
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        initializer_range=0.5,
    )
    torch.manual_seed(0)
    return BertForSequenceClassification(config).eval(), tokenizer


def compute_probabilities(network, tokenizer):
    """Return the class probabilities of `TEXTS` from a direct forward pass."""
    logits = network(**tokenizer(TEXTS, padding=True, return_tensors="pt")).logits
    return logits.detach().softmax(dim=1).numpy()


@pytest.fixture
def encoder_directory(tmp_path):
    """A saved encoder with its tokenizer, and no classification head."""
    network, tokenizer = build_network()
    network.bert.save_pretrained(tmp_path / "encoder")
    tokenizer.save_pretrained(tmp_path / "encoder")
    return tmp_path / "encoder"


@pytest.fixture
def lora_classifier(encoder_directory):
    """A PEFT classifier with non-zero adapter weights, and its tokenizer."""
    from peft import LoraConfig, get_peft_model
    from transformers import AutoTokenizer, BertForSequenceClassification

    base = BertForSequenceClassification.from_pretrained(str(encoder_directory))
    config = LoraConfig(task_type="SEQ_CLS", r=2, target_modules=["value"], init_lora_weights=False)
    return get_peft_model(base, config).eval(), AutoTokenizer.from_pretrained(encoder_directory)


def test_audit_reads_labels_that_are_scalar_tensors():
    import torch

    texts, labels = generate_rows(200)
    predictions = [int("superb" in text or "coupon" in text) for text in texts]
    arguments = {"texts": texts, "predictions": predictions, "concepts": CONCEPTS}
    result = us.audit(labels=list(torch.tensor(labels)), **arguments)
    assert result.table.equals(us.audit(labels=labels, **arguments).table)


def test_audit_reads_bfloat16_scores():
    import torch

    texts, labels = generate_rows(200)
    rows = [
        [0.25, 0.75] if "superb" in text or "coupon" in text else [0.875, 0.125] for text in texts
    ]
    arguments = {"texts": texts, "labels": labels, "concepts": CONCEPTS}
    result = us.audit(scores=torch.tensor(rows, dtype=torch.bfloat16), **arguments)
    expected = us.audit(scores=np.array(rows), **arguments)
    assert result.table["bias"][0] == pytest.approx(expected.table["bias"][0])


def test_patch_accepts_a_pipeline_whose_model_is_not_a_torch_module():
    from transformers import TextClassificationPipeline

    network, tokenizer = build_network()

    class OnnxModelStub:
        """The interface that an ONNX Runtime classifier offers to a pipeline."""

        config = network.config
        device = network.device
        dtype = network.dtype
        forward = staticmethod(network.forward)
        __call__ = forward

        def can_generate(self):
            return False

        def to(self, device):
            return self

    try:
        classifier = TextClassificationPipeline(
            model=OnnxModelStub(), tokenizer=tokenizer, task="text-classification"
        )
        classifier(TEXTS)
    except AttributeError as error:
        require(False, f"The stub does not satisfy transformers: {error}")
    probabilities = us.patch(classifier, concepts=CONCEPTS).predict_proba(TEXTS)
    assert probabilities == pytest.approx(compute_probabilities(network, tokenizer), abs=1e-4)


def test_patch_loads_a_peft_adapter_directory(lora_classifier, tmp_path):
    network, tokenizer = lora_classifier
    network.save_pretrained(tmp_path / "adapter")
    tokenizer.save_pretrained(tmp_path / "adapter")
    probabilities = us.patch(str(tmp_path / "adapter"), concepts=CONCEPTS).predict_proba(TEXTS)
    assert probabilities == pytest.approx(compute_probabilities(network, tokenizer), abs=1e-4)


def test_patch_of_a_peft_pipeline_loads_after_saving(lora_classifier, tmp_path):
    from transformers import pipeline

    network, tokenizer = lora_classifier
    classifier = pipeline("text-classification", model=network, tokenizer=tokenizer, device="cpu")
    us.patch(classifier, concepts=CONCEPTS).save(tmp_path / "patched")
    probabilities = us.PatchedClassifier.load(tmp_path / "patched").predict_proba(TEXTS)
    assert probabilities == pytest.approx(compute_probabilities(network, tokenizer), abs=1e-4)


def test_flip_identifies_a_setfit_directory_whose_head_is_unreadable(encoder_directory):
    (encoder_directory / "config_setfit.json").write_text("{}")
    (encoder_directory / "model_head.pkl").touch()
    with pytest.raises(us.InputError) as error_info:
        us.flip(model=str(encoder_directory), texts=TEXTS, concepts={"item": ["cable"]})
    message = str(error_info.value).replace(str(encoder_directory), "")
    assert "setfit" in message.lower()
