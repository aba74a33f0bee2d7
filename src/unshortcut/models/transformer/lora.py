"""A causal language model with a classification head, fine-tuned through LoRA."""

from typing import Any

from unshortcut.errors import InputError, suggest
from unshortcut.models.transformer.encoder import EncoderModel
from unshortcut.models.transformer.settings import LoraSettings

_ATTENTION = ("q_proj", "v_proj", "qkv_proj", "Wqkv", "query", "value", "query_key_value")


class LoraModel(EncoderModel):
    """An `EncoderModel` that trains only LoRA adapters and the head."""

    settings = LoraSettings
    libraries = (*EncoderModel.libraries, "peft")

    @staticmethod
    def _get_dtype(settings: LoraSettings) -> str:
        """Return the dtype of the frozen weights. bfloat16 halves their memory."""
        return "bfloat16" if settings.should_use_bfloat16() else "float32"

    @staticmethod
    def _prepare_network(network: Any, settings: LoraSettings) -> Any:
        from peft import LoraConfig, get_peft_model

        network.config.use_cache = False
        adapters = LoraConfig(
            task_type="SEQ_CLS",
            r=settings.rank,
            lora_alpha=settings.alpha,
            target_modules=_select_target_modules(network, settings),
        )
        try:
            adapted = get_peft_model(network, adapters)
        except ValueError as error:
            raise InputError(
                f"Cannot add LoRA adapters to {settings.pretrained!r}: {error}\n"
                "Set `target_modules` to names of its linear layers, or to `all-linear`."
            ) from error
        adapted.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
        for parameter in adapted.parameters():
            if parameter.requires_grad:  # small steps would vanish in bfloat16
                parameter.data = parameter.data.float()
        return adapted

    @staticmethod
    def _finalize_network(network: Any) -> Any:
        """Merge the adapters, so that a stored model needs neither peft nor its base."""
        merged = network.merge_and_unload()
        frozen = next(
            parameter
            for parameter in merged.parameters()
            if parameter.ndim == 2 and not parameter.requires_grad
        )
        return merged.to(frozen.dtype).eval()


def _select_target_modules(network: Any, settings: LoraSettings) -> list[str] | str | None:
    """Return the layers to adapt. None selects the defaults of peft for a known architecture."""
    from peft.utils import TRANSFORMERS_MODELS_TO_LORA_TARGET_MODULES_MAPPING as KNOWN

    paths = [name for name, module in network.named_modules() if hasattr(module, "weight")]
    names = sorted({path.rpartition(".")[2] for path in paths})
    if isinstance(target_modules := settings.target_modules, list):
        for name in target_modules:
            if not any(f".{path}".endswith(f".{name}") for path in paths):
                raise InputError(
                    f"target_modules: {settings.pretrained} has no layer {name!r}. "
                    f"{suggest(name, names)}"
                )
    if target_modules or network.config.model_type in KNOWN:
        return target_modules
    return [name for name in _ATTENTION if name in names] or "all-linear"


MODEL = LoraModel
