"""The training loop of every network. It resumes from a checkpoint with the same result."""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from unshortcut import files
from unshortcut.models.batches import build_batches
from unshortcut.models.contract import ROWS_PER_TEXT, Examples
from unshortcut.progress import create_progress_bar

CHECKPOINT_SECONDS = 120
_HAS_FUSED = torch.__version__ >= "2.4"  # its faster AdamW, on every device
_MAX_EPOCH_COUNT = 10  # that `min_steps` can ask for


def fine_tune(
    network: Any,
    compute_logits: Callable[[list[list[int]]], Any],
    tokens: list[list[int]],
    examples: Examples,
    settings: Any,
    seed: int,
    checkpoints: Path | None,
    *,
    weight_decay: float = 0,
    warmup: float | None = None,
    accumulation: int = 1,
    uses_bfloat16: bool = False,
    min_steps: int = 0,
) -> None:
    """Train `network` in place with AdamW.

    Args:
        network: The module whose parameters are trained.
        compute_logits: Returns the logits of a batch of token lists.
        tokens: The token ids of each text of `examples`.
        examples: The labels, weights and offsets.
        settings: Has `epochs`, `batch_size` and `learning_rate`.
        seed: Seeds the order of the batches.
        checkpoints: The directory for a checkpoint, if there is one.
        weight_decay: AdamW's weight decay.
        warmup: The proportion of the steps over which the learning rate rises, before it decays
            to zero. None keeps it constant.
        accumulation: The number of micro-batches in a batch.
        uses_bfloat16: Whether to compute in mixed precision.
        min_steps: A small dataset gets more epochs, to reach this many steps.
    """
    rows_per_text = examples.options.get(ROWS_PER_TEXT, 1)
    required_epochs = ceil(min_steps / ceil(len(tokens) / rows_per_text / settings.batch_size))
    epochs = max(settings.epochs, min(required_epochs, _MAX_EPOCH_COUNT))
    batches = build_batches(tokens, settings.batch_size, epochs, np.random.default_rng(seed))
    # An epoch takes one version of each text on average, so copies add no training time.
    batches = batches[: ceil(len(batches) / rows_per_text)]
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, weight_decay=weight_decay, fused=_HAS_FUSED)
    checkpoint = checkpoints and checkpoints / "checkpoint.safetensors"
    completed_steps = _restore(checkpoint, parameters, optimizer) if checkpoint else 0
    device = parameters[0].device
    weights = np.array(examples.weights)
    targets = torch.tensor(examples.encode_labels()[1], device=device)
    sample_weights = torch.tensor(weights / weights.mean(), dtype=torch.float32, device=device)
    offsets = torch.tensor(
        examples.offsets or [[0.0]] * len(tokens), dtype=torch.float32, device=device
    )

    network.train()
    last_save_time = time.monotonic()
    with create_progress_bar("training", len(batches) - completed_steps, "batch") as bar:
        for step, batch in enumerate(batches[completed_steps:], completed_steps + 1):
            micro_batch_size = -(-len(batch) // accumulation)
            for micro_batch in (
                batch[start : start + micro_batch_size]
                for start in range(0, len(batch), micro_batch_size)
            ):
                # torch 2.2 rejects the device type "mps" even with `enabled=False`.
                with (
                    torch.autocast(device.type, torch.bfloat16) if uses_bfloat16 else nullcontext()
                ):
                    logits = compute_logits([tokens[row] for row in micro_batch])
                losses = torch.nn.functional.cross_entropy(
                    logits.float() + offsets[micro_batch], targets[micro_batch], reduction="none"
                )
                ((losses * sample_weights[micro_batch]).sum() / len(batch)).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            rate_factor = (
                1 if warmup is None else _compute_rate_factor(step - 1, len(batches), warmup)
            )
            optimizer.param_groups[0]["lr"] = settings.learning_rate * rate_factor
            optimizer.step()
            optimizer.zero_grad()
            if checkpoint and time.monotonic() - last_save_time >= CHECKPOINT_SECONDS:
                _save(checkpoint, parameters, optimizer, step)
                last_save_time = time.monotonic()
            bar.update()
    network.eval()


def _compute_rate_factor(completed_steps: int, steps: int, warmup: float) -> float:
    warmup_steps = int(warmup * steps)
    return (
        completed_steps / warmup_steps
        if completed_steps < warmup_steps
        else (steps - completed_steps) / (steps - warmup_steps)
    )


def _save(path: Path, parameters: list[Any], optimizer: Any, step: int) -> None:
    tensors = {"step": torch.tensor(step), "random": _get_generator(parameters).get_rng_state()}
    for index, parameter in enumerate(parameters):
        state = {"value": parameter.detach(), **optimizer.state.get(parameter, {})}
        tensors |= {f"{index}.{name}": value.cpu().contiguous() for name, value in state.items()}
    # On a full disk, training can still go on without a checkpoint.
    with suppress(OSError, SafetensorError), files.write_atomically(path) as temporary_path:
        save_file(tensors, temporary_path)


def _restore(path: Path, parameters: list[Any], optimizer: Any) -> int:
    """Load a checkpoint and return its step count, or 0 if it is missing or damaged."""
    tensors = {}
    with suppress(OSError, SafetensorError):
        tensors = load_file(path)
    if not tensors:
        return 0
    for index, parameter in enumerate(parameters):
        state = {
            key.partition(".")[2]: value.to(parameter.device, copy=True)
            for key, value in tensors.items()
            if key.startswith(f"{index}.")
        }
        parameter.data.copy_(state.pop("value"))
        optimizer.state[parameter].update(state)
    generator = _get_generator(parameters)
    # Each device type has its own format of random state. A checkpoint of another device type
    # resumes with the current state, which changes only the dropout masks.
    if tensors["random"].shape == generator.get_rng_state().shape:
        generator.set_rng_state(tensors["random"])
    return int(tensors["step"])


def _get_generator(parameters: list[Any]) -> Any:
    """Return the torch module that holds dropout's random state."""
    device_type = parameters[0].device.type
    return torch if device_type == "cpu" else getattr(torch, device_type)
