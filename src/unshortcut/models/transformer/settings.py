"""Fine-tuning settings, and the recipes of Zhou et al. 2024, appendix A.1."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, model_validator

from unshortcut.pretrained import get_device
from unshortcut.settings import Settings

_NATIVE_BFLOAT16 = (8, 0)  # the compute capability; older GPUs only emulate it, slowly


class EncoderSettings(Settings):
    """The settings of the kind `encoder`. docs/params.md describes them."""

    PAPER: ClassVar[dict[str, Any]] = {
        "pretrained": "distilbert/distilbert-base-uncased",
        "epochs": 3,
        "learning_rate": 2e-5,
        "batch_size": 16,
        "warmup": 0,
        "max_tokens": 512,
        "freeze_embeddings": False,
    }

    recipe: Literal["paper"] | None = None  # other defaults; keys beside it still count
    pretrained: str = "sentence-transformers/all-MiniLM-L6-v2"
    revision: str | None = None
    epochs: int = Field(1, ge=1)
    min_steps: int = Field(100, ge=0)  # a small set gets more epochs, to reach this many batches
    learning_rate: float = Field(2e-4, gt=0)
    batch_size: int = Field(32, ge=1)
    accumulation: int = Field(1, ge=1)  # the number of micro-batches in a batch
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    weight_decay: float = Field(0.01, ge=0)
    warmup: float = Field(0.1, ge=0, lt=1)  # the proportion of steps over which the rate rises
    max_tokens: int = Field(128, ge=8)
    freeze_embeddings: bool = True

    @model_validator(mode="before")
    @classmethod
    def _apply_recipe(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        values = {**cls.PAPER, **values} if values.get("recipe") == "paper" else values
        return {"min_steps": 0, **values} if "epochs" in values else values

    def should_use_bfloat16(self) -> bool:
        """Return whether to train in mixed precision."""
        import torch

        if self.precision == "auto":
            return get_device() == "cuda" and torch.cuda.get_device_capability() >= _NATIVE_BFLOAT16
        return self.precision == "bfloat16"


class LoraSettings(EncoderSettings):
    """The settings of the kind `lora`."""

    # The paper gives no rank, so the recipe keeps ours.
    PAPER: ClassVar[dict[str, Any]] = {
        "pretrained": "meta-llama/Llama-2-7b-hf",
        "epochs": 3,
        "learning_rate": 2e-4,
        "batch_size": 32,
        "warmup": 0.03,
        "weight_decay": 0,
        "max_tokens": 512,
    }

    pretrained: str = "HuggingFaceTB/SmolLM2-135M"
    min_steps: int = Field(0, ge=0)
    learning_rate: float = Field(1e-3, gt=0)
    batch_size: int = Field(16, ge=1)
    rank: int = Field(8, ge=1)
    alpha: float = Field(16, gt=0)
    target_modules: Annotated[list[str], Field(min_length=1)] | Literal["all-linear"] | None = None
