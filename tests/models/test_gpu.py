"""Training and inference on a CUDA GPU, compared with the CPU. Without a GPU, these tests skip."""

import os
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest

import unshortcut as us
from tests.support import save_tiny_network
from unshortcut.models import get_model_class, load_model, save_model
from unshortcut.models.contract import Examples, Services

pytestmark = pytest.mark.slow

TEXTS = ["good", "bad", "a good day", "a bad day", "good times", "so bad"] * 8
LABELS = ["1", "0"] * 24
EXAMPLES = Examples(TEXTS, LABELS, [1.0] * 48)

TSETLIN_SCRIPT = """
import sys
import numpy as np
import unshortcut as us

features = np.random.default_rng(0).random((600, 40)) < 0.5
labels = features[:, 0] ^ features[:, 1]
machine = getattr(us, sys.argv[1])(clauses=40, threshold=20, s=4, epochs=10).fit(features, labels)
np.save(sys.argv[2], machine.votes(features))
"""

MEMORY_SCRIPT = """
import numpy as np
import torch
import unshortcut as us

free_bytes_before, total_bytes = torch.cuda.mem_get_info()
us.TsetlinMachine(clauses=10, epochs=1).fit(np.eye(4, dtype=bool), [0, 1, 0, 1])
print((free_bytes_before - torch.cuda.mem_get_info()[0]) / total_bytes)
"""


@pytest.fixture(scope="module", autouse=True)
def require_cuda():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU and a CUDA build of torch")


@pytest.fixture(scope="module")
def require_jax_gpu():
    if run_python("import jax; print(jax.default_backend())") != "gpu":
        pytest.skip("needs a CUDA build of JAX, such as jax[cuda13]")


@pytest.fixture(scope="module")
def fit_model(tmp_path_factory):
    network_directories = {
        kind: save_tiny_network(tmp_path_factory.mktemp(kind), kind, TEXTS)
        for kind in ("encoder", "lora")
    }

    def fit(kind, examples=EXAMPLES, checkpoint_directory=None, **overrides):
        if kind in network_directories:
            overrides["pretrained"] = str(network_directories[kind])
        model_type = get_model_class(kind)
        settings = model_type.settings(epochs=8, batch_size=8, learning_rate=0.01, **overrides)
        return model_type.fit(examples, settings, 0, Services(checkpoints=checkpoint_directory))

    return fit


@contextmanager
def mask_gpu():
    with patch("torch.cuda.is_available", return_value=False):
        yield


def run_python(script, *arguments, **variables):
    """Run `script` in a new process, since JAX selects its backend once, and return its output."""
    environment = dict(os.environ, **variables)
    environment.pop("XLA_PYTHON_CLIENT_PREALLOCATE", None)
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(command, env=environment, text=True).strip()


def get_device_type(model):
    network = model.layers if hasattr(model, "layers") else model.network
    return next(network.parameters()).device.type


@pytest.mark.parametrize(
    ("kind", "overrides", "tolerance"),
    [
        ("encoder", {"precision": "float32"}, 1e-4),
        ("encoder", {"precision": "auto"}, 1e-4),
        ("lora", {"precision": "float32"}, 1e-4),
        ("lora", {"precision": "auto"}, 2e-2),  # stored in bfloat16
        ("bilstm", {}, 1e-3),  # cuDNN computes in TensorFloat-32
    ],
)
def test_model_trained_on_gpu_loads_on_both_devices(
    fit_model, kind, overrides, tolerance, tmp_path
):
    model = fit_model(kind, **overrides)
    assert get_device_type(model) == "cuda"
    assert model.predict(TEXTS) == LABELS
    expected = model.predict_proba(TEXTS)
    save_model(model, kind, tmp_path)
    np.testing.assert_array_equal(load_model(tmp_path).predict_proba(TEXTS), expected)
    with mask_gpu():
        cpu_model = load_model(tmp_path)
        assert get_device_type(cpu_model) == "cpu"
        np.testing.assert_allclose(cpu_model.predict_proba(TEXTS), expected, atol=tolerance)


@pytest.mark.parametrize("kind", ["encoder", "lora"])
def test_offsets_and_refit_run_on_gpu(fit_model, kind):
    examples = Examples(TEXTS, LABELS, [1.0] * 48, offsets=[[0.2, -0.2]] * 48)
    assert fit_model(kind, examples).refit(EXAMPLES).predict(TEXTS) == LABELS


@pytest.fixture
def interrupt_training(fit_model, monkeypatch, tmp_path):
    """Return a function that leaves the checkpoint of step 20 of 48 in `tmp_path`."""
    from unshortcut.models import fine_tuning

    save_checkpoint = fine_tuning._save

    def save_and_interrupt(path, parameters, optimizer, step):
        if step == 20:
            save_checkpoint(path, parameters, optimizer, step)
            raise KeyboardInterrupt

    def stop_training(kind):
        with monkeypatch.context() as context:
            context.setattr(fine_tuning, "CHECKPOINT_SECONDS", 0)
            context.setattr(fine_tuning, "_save", save_and_interrupt)
            with pytest.raises(KeyboardInterrupt):
                fit_model(kind, checkpoint_directory=tmp_path)

    return stop_training


@pytest.mark.parametrize("kind", ["encoder", "lora", "bilstm"])
def test_training_resumes_on_gpu(fit_model, interrupt_training, kind, tmp_path):
    expected = fit_model(kind).predict_proba(TEXTS)
    interrupt_training(kind)
    model = fit_model(kind, checkpoint_directory=tmp_path)
    np.testing.assert_allclose(model.predict_proba(TEXTS), expected, atol=1e-6)


def test_gpu_checkpoint_resumes_on_cpu(fit_model, interrupt_training, tmp_path):
    interrupt_training("encoder")
    with mask_gpu():
        assert fit_model("encoder", checkpoint_directory=tmp_path).predict(TEXTS) == LABELS


def test_cpu_checkpoint_resumes_on_gpu(fit_model, interrupt_training, tmp_path):
    with mask_gpu():
        interrupt_training("encoder")
    assert fit_model("encoder", checkpoint_directory=tmp_path).predict(TEXTS) == LABELS


def test_local_language_model_generates_the_same_text_on_both_devices(tmp_path):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    from unshortcut.models.icl.local import generate_first_lines, open_language_model

    name = str(save_tiny_network(tmp_path, "lora", TEXTS))
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(name)).save_pretrained(name)
    prompts = [f"a good day so bad {text}" for text in TEXTS]
    with mask_gpu():
        expected = generate_first_lines(name, None, prompts, 4)
    open_language_model.cache_clear()
    assert any(expected)
    assert generate_first_lines(name, None, prompts, 4) == expected
    assert open_language_model(name, None)[1].device.type == "cuda"


def test_audit_accepts_cuda_tensors():
    import torch

    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    scores = rng.random(400)
    concepts = {"food": rng.random(400) < 0.5}
    expected = us.audit(labels=labels, scores=scores, concepts=concepts)
    result = us.audit(
        labels=torch.tensor(labels, device="cuda"),
        scores=torch.tensor(scores, device="cuda"),
        concepts=concepts,
    )
    assert result.to_dict() == expected.to_dict()


@pytest.mark.usefixtures("require_jax_gpu")
@pytest.mark.parametrize("estimator_name", ["TsetlinMachine", "FuzzyTsetlinMachine"])
def test_tsetlin_votes_are_equal_on_both_devices(estimator_name, tmp_path):
    run_python(TSETLIN_SCRIPT, estimator_name, tmp_path / "cpu.npy", JAX_PLATFORMS="cpu")
    run_python(TSETLIN_SCRIPT, estimator_name, tmp_path / "gpu.npy")
    expected = np.load(tmp_path / "cpu.npy")
    assert expected.std() > 0
    np.testing.assert_array_equal(np.load(tmp_path / "gpu.npy"), expected)


@pytest.mark.usefixtures("require_jax_gpu")
def test_jax_does_not_preallocate_gpu_memory():
    allocated_proportion = float(run_python(MEMORY_SCRIPT))
    assert allocated_proportion < 0.25  # JAX's default is 0.75
