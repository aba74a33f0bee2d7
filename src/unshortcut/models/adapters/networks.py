"""Loading and saving a user's network: a checkpoint, a PEFT adapter or an ONNX export."""

import copy
from pathlib import Path
from typing import Any

from unshortcut.errors import InputError, format_values
from unshortcut.pretrained import (
    get_device,
    list_uninitialized_keys,
    load_config,
    load_network,
    load_pretrained,
    load_tokenizer,
    refresh_cached_revision,
    set_transformers_quiet,
)

_BATCH_SIZE = 16
_ONNX_FILE = "model.onnx"
_HEAD_WEIGHTS = ("classifier.out_proj.weight", "classifier.weight", "score.weight")


class OnnxNetwork:
    """An ONNX export of a sequence classifier, with the interface that a pipeline calls."""

    def __init__(self, directory: Path) -> None:
        import onnxruntime
        import torch

        self.config = load_config(str(directory), None)
        self.device = torch.device("cpu")
        self.dtype = torch.float32
        self._session = onnxruntime.InferenceSession(directory / _ONNX_FILE)
        self._directory = directory

    def forward(self, **inputs: Any) -> dict[str, Any]:
        """Return the logits for the tokenizer's `inputs`."""
        import torch

        inputs.setdefault("token_type_ids", torch.zeros_like(inputs["input_ids"]))
        feed = {item.name: inputs[item.name].numpy() for item in self._session.get_inputs()}
        return {"logits": torch.from_numpy(self._session.run(["logits"], feed)[0])}

    __call__ = forward

    def can_generate(self) -> bool:
        """Return False, because a classifier generates no text."""
        return False

    def to(self, *args: Any, **kwargs: Any) -> "OnnxNetwork":
        """Return the network unchanged, because it runs on the CPU."""
        return self

    def save_pretrained(self, directory: str | Path, **options: Any) -> None:
        """Copy the export, with any external weights, and its config into `directory`."""
        self.config.save_pretrained(directory)
        for path in self._directory.glob(f"{_ONNX_FILE}*"):
            (Path(directory) / path.name).write_bytes(path.read_bytes())


def load_pipeline(name: str, task: Any, **options: Any) -> Any:
    """Return a transformers pipeline for the hub repository or the directory `name`."""
    from transformers import AutoModelForSequenceClassification, pipeline

    directory = Path(name)
    if (directory / "config_setfit.json").exists() or (directory / "model_head.pkl").exists():
        raise InputError(
            f"{name} is a SetFit model. Its classification head is a pickle, which unshortcut does "
            "not load, because a pickle can run code. Load it with "
            "`model = setfit.SetFitModel.from_pretrained(...)`, and pass `model=model` in Python."
        )
    has_weights = any(directory.glob("*.safetensors")) or any(directory.glob("pytorch_model*"))
    if (directory / "adapter_config.json").is_file():
        network, tokenizer = _load_peft_adapter(directory)
    elif (directory / _ONNX_FILE).is_file() and not has_weights:
        network = OnnxNetwork(directory)
        tokenizer = load_tokenizer(name, None)
    else:
        refresh_cached_revision(name)
        network = load_network(AutoModelForSequenceClassification, name, new_head=False)
        tokenizer = load_tokenizer(name, None)
    # Padding changes no prediction only if it follows the text, and the network knows its token.
    can_pad = tokenizer.pad_token_id is not None and tokenizer.padding_side == "right"
    if can_pad and tokenizer.pad_token_id == getattr(network.config, "pad_token_id", None):
        options["batch_size"] = _BATCH_SIZE
    return pipeline(task, network, tokenizer=tokenizer, device=network.device, **options)


def can_save_network(network: Any) -> bool:
    """Return whether `save_pipeline` can store `network` without a reference to another model."""
    configs = getattr(network, "peft_config", {}).values()
    has_prompt = any(config.is_prompt_learning for config in configs)
    return hasattr(network, "save_pretrained") and not has_prompt


def save_pipeline(pipeline: Any, directory: Path) -> None:
    """Save the network and the tokenizer of `pipeline`. A PEFT adapter is merged into a copy."""
    network = pipeline.model
    if getattr(network, "peft_config", None):
        # The "original format" of a loaded adapter would prefix every key.
        merged_network = _merge_adapter(copy.deepcopy(network))
        merged_network.save_pretrained(directory, save_original_format=False)
    else:
        network.save_pretrained(directory)
    pipeline.tokenizer.save_pretrained(directory)
    exports = list(directory.glob("*.onnx"))
    if len(exports) == 1:  # an optimized or quantized export has another name
        exports[0].rename(directory / _ONNX_FILE)


def _merge_adapter(network: Any) -> Any:
    """Merge the active adapter in place, whether PEFT or transformers has attached it."""
    if hasattr(network, "merge_and_unload"):
        network = network.merge_and_unload()
    for name, module in list(network.named_modules()):
        if hasattr(module, "modules_to_save"):
            network.set_submodule(name, module.modules_to_save[module.active_adapters[0]])
        elif hasattr(module, "base_layer"):
            module.merge()
            network.set_submodule(name, module.get_base_layer())
    network._hf_peft_config_loaded = False
    return network


def _load_peft_adapter(directory: Path) -> tuple[Any, Any]:
    """Return the base network with the adapter, and the adapter's or else the base's tokenizer."""
    import peft
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    def load_adapter(name: str, **hub_options: Any) -> tuple[Any, dict[str, Any]]:
        return peft.PeftConfig.from_pretrained(name), peft.load_peft_weights(name, "cpu")

    adapter_config, weights = load_pretrained(load_adapter, str(directory), None, "the adapter")
    base_name = adapter_config.base_model_name_or_path
    if not base_name:
        raise InputError(f"{directory}: set base_model_name_or_path in adapter_config.json.")
    # An adapter does not store its number of classes, but has the weights of its head.
    has_config = (directory / "config.json").is_file()
    config = load_config(str(directory) if has_config else base_name, None)
    head_weights = [weights[key] for end in _HEAD_WEIGHTS for key in weights if key.endswith(end)]
    if head_weights and len(head_weights[0]) != config.num_labels:
        config.num_labels = len(head_weights[0])

    def load_base(name: str, **hub_options: Any) -> tuple[Any, dict[str, Any]]:
        options = {"config": config, "output_loading_info": True, "ignore_mismatched_sizes": True}
        return AutoModelForSequenceClassification.from_pretrained(name, **options, **hub_options)

    set_transformers_quiet()
    base, report = load_pretrained(load_base, base_name, adapter_config.revision)
    random_keys = [
        key
        for key in list_uninitialized_keys(report)
        if not any(adapter_key.endswith(f".{key}") for adapter_key in weights)
    ]
    if random_keys:
        raise InputError(
            f"Neither the adapter {directory} nor its base {base_name!r} has weights for "
            f"{format_values(random_keys, 3)}. Save the adapter with them in `modules_to_save`, or "
            "save the result of `merge_and_unload()`."
        )
    network = peft.PeftModel.from_pretrained(base, str(directory)).eval().to(get_device())
    if (directory / "tokenizer_config.json").is_file():
        tokenizer = load_pretrained(AutoTokenizer.from_pretrained, str(directory), None)
    else:
        tokenizer = load_tokenizer(base_name, adapter_config.revision)
    return network, tokenizer
