import numpy as np
import pytest

from tests.support import save_tiny_network
from unshortcut.concepts.encoder import SentenceEncoder, _load_encoder, normalize_vectors
from unshortcut.errors import InputError

pytestmark = pytest.mark.slow

TEXTS = ["a good day", "", "bad", "good times and bad times " * 9, "bad"]


@pytest.mark.parametrize("pooling", ["cls", "mean", None])
def test_a_text_is_pooled_as_the_model_says_and_by_the_mean_if_it_does_not(pooling, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.models import Pooling, Transformer
    from transformers import AutoModel, AutoTokenizer

    directory = str(save_tiny_network(tmp_path / "plain", "encoder", TEXTS))
    tokenizer = AutoTokenizer.from_pretrained(directory)
    network = AutoModel.from_pretrained(directory)
    states = [network(**tokenizer(text, return_tensors="pt"))[0][0].detach() for text in TEXTS]
    first, mean = (
        normalize_vectors(np.array([s[:end].mean(0) for s in states])) for end in (1, None)
    )
    assert np.abs(first - mean).max() > 0.1
    if pooling:
        pooled = SentenceTransformer(modules=[Transformer(directory), Pooling(16, pooling)])
        pooled.save(directory := str(tmp_path / "pooled"), create_model_card=False)
    encoder = SentenceEncoder(directory)
    assert encoder.encode(TEXTS) == pytest.approx(first if pooling == "cls" else mean, abs=1e-5)
    assert encoder.encode([]).shape == (0, 16)


def test_words_get_the_librarys_vectors_from_onnx_runtime():
    words = [*TEXTS, "Crème brûlée", "寿司", "[MASK]", " don't ", "🙂", "long " * 300]
    encoder = SentenceEncoder()
    tokenizer = _load_encoder(encoder.name).tokenizer
    pieces = (tokenizer.decode([token]).strip() for token in range(15_000))
    typical = encoder.encode([p for p in pieces if p.isalpha() and len(p) > 2][:9000:15]).mean(0)
    assert encoder.embed_words(words) == pytest.approx(
        normalize_vectors(encoder.encode(words) - typical), abs=1e-5
    )
    assert encoder.embed_words([]).shape == (0, 384)


def test_a_folder_without_a_whole_encoder_is_refused(tmp_path):
    from transformers import AutoConfig

    with pytest.raises(InputError, match="Cannot load the model"):
        SentenceEncoder(str(tmp_path)).encode(TEXTS)
    save_tiny_network(tmp_path, "encoder", TEXTS)
    AutoConfig.from_pretrained(tmp_path, num_hidden_layers=2).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="no fitting weights"):
        SentenceEncoder(str(tmp_path)).encode(TEXTS)
