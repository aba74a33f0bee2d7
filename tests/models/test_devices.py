"""Restrictions of accelerator devices, reproduced on the CPU."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import unshortcut as us
from unshortcut.models import fine_tuning
from unshortcut.models.adapters.libraries import adapt
from unshortcut.models.contract import Examples


class MpsTensor(torch.Tensor):
    """A tensor that, as on Apple's MPS device, converts to neither float64 nor NumPy."""

    def cpu(self):
        return self.as_subclass(torch.Tensor)

    def double(self):
        raise TypeError("Cannot convert a MPS Tensor to float64 dtype")

    def numpy(self):
        raise TypeError("can't convert mps:0 device type tensor to numpy")


def create_mps_tensor(values, dtype=None):
    return torch.tensor(values, dtype=dtype).as_subclass(MpsTensor)


def train_linear_network(mixed=False, checkpoint_directory=None):
    network = torch.nn.Linear(1, 2)
    fine_tuning.fine_tune(
        network,
        lambda rows: network(torch.tensor(rows, dtype=torch.float32)),
        [[0], [1]],
        Examples(["a", "b"], ["0", "1"], [1.0, 1.0]),
        SimpleNamespace(epochs=1, batch_size=2, learning_rate=0.1),
        seed=0,
        checkpoints=checkpoint_directory,
        uses_bfloat16=mixed,
    )
    return network


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "format_output",
    [
        pytest.param(lambda scores: scores, id="matrix"),
        pytest.param(lambda scores: scores.requires_grad_(), id="requires_grad"),
        pytest.param(list, id="rows"),
        pytest.param(iter, id="iterator"),
        pytest.param(lambda scores: scores.argmax(1), id="class_indices"),
        pytest.param(lambda scores: {"0": scores[:, 0], "1": scores[:, 1]}, id="columns"),
        pytest.param(lambda scores: [{"0": row[0], "1": row[1]} for row in scores], id="records"),
    ],
)
def test_model_output_is_moved_to_the_cpu_before_conversion(format_output, dtype):
    scores = create_mps_tensor([[0.25, 0.75], [0.75, 0.25]], dtype)
    model = adapt(lambda texts: format_output(scores))
    assert model.predict_batch(["a", "b"]).labels.to_list() == ["1", "0"]


def test_estimator_output_is_moved_to_the_cpu_before_conversion():
    estimator = SimpleNamespace(
        classes_=[0, 1],
        predict=lambda texts: create_mps_tensor([1, 0]),
        predict_proba=lambda texts: create_mps_tensor([[0.25, 0.75], [0.75, 0.25]]),
    )
    predictions = adapt(estimator).predict_batch(["a", "b"])
    assert predictions.labels.to_list() == ["1", "0"]
    assert predictions.scores.values.tolist() == [[0.25, 0.75], [0.75, 0.25]]


def test_audit_of_device_tensors_equals_audit_of_arrays():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    scores = rng.random(400)
    presence_mask = rng.random(400) < 0.5

    def run_audit(convert):
        return us.audit(
            labels=convert(labels),
            predictions=convert((scores > 0.5).astype(int)),
            scores=convert(scores),
            concepts={"food": convert(presence_mask)},
        ).to_dict()

    assert run_audit(create_mps_tensor) == run_audit(np.asarray)


@pytest.mark.parametrize(("mixed", "expected_dtypes"), [(False, []), (True, [torch.bfloat16])])
def test_autocast_is_entered_only_for_mixed_precision(monkeypatch, mixed, expected_dtypes):
    autocast = torch.autocast
    autocast_dtypes = []

    def record_autocast(device_type, dtype, **options):
        autocast_dtypes.append(dtype)
        return autocast(device_type, dtype, **options)

    monkeypatch.setattr(torch, "autocast", record_autocast)
    train_linear_network(mixed=mixed)
    assert autocast_dtypes == expected_dtypes


def test_checkpoint_of_another_device_is_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr(fine_tuning, "CHECKPOINT_SECONDS", 0)
    expected = train_linear_network(checkpoint_directory=tmp_path)
    checkpoint_path = tmp_path / "checkpoint.safetensors"
    # CUDA's generator state is a seed and an offset, 16 bytes in all.
    tensors = {name: tensor.clone() for name, tensor in load_file(checkpoint_path).items()}
    save_file(tensors | {"random": torch.zeros(16, dtype=torch.uint8)}, checkpoint_path)
    assert train_linear_network(checkpoint_directory=tmp_path).weight.equal(expected.weight)
