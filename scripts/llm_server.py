"""`make llm-server`: an OpenAI-compatible server on loopback.

llama.cpp is preferred, since it keeps to a grammar and gives log-probabilities. It serves a GGUF
file, or a SmolLM2 model, which is converted once. `transformers serve` takes every other case.
"""

import json
import os
import shutil
import sys
from pathlib import Path

from unshortcut.files import write_atomically

CONVERTIBLE = "HuggingFaceTB/SmolLM2-"
GGUF_CACHE = Path(".cache/gguf")


def main(model: str, port: str) -> None:
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_UPDATE_CHECK="1")
    address = ["--host", "127.0.0.1", "--port", port]
    is_gguf = model.endswith(".gguf")
    llama = shutil.which("llama-server")
    if llama and (is_gguf or model.startswith(CONVERTIBLE)):
        file = Path(model) if is_gguf else GGUF_CACHE / f"{Path(model).name}.gguf"
        if not is_gguf and not file.exists():
            with write_atomically(file) as temporary_path:
                convert(model, temporary_path)
        # With one slot, each request reuses what it shares with the start of the one before.
        options = ["--offline", "--no-ui", "--parallel", "1", "--ctx-size", "8192"]
        os.execv(llama, [llama, "--model", str(file), "--alias", model, *address, *options])
    if is_gguf:
        sys.exit("A GGUF file needs llama.cpp. Install it, so that llama-server is on the PATH.")
    print("Serving with transformers, which gives no grammar and no scores.", file=sys.stderr)
    serve = str(Path(sys.executable).with_name("transformers"))
    os.execv(
        serve, [serve, "serve", model, *address, "--log-level", "warning", "--dtype", "float32"]
    )


def convert(model: str, target: Path) -> None:
    """Four bits a weight, and eight for the embeddings, which are the output layer too."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(model, f"{name}.json")).read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    numbers = tokenizer["model"]["vocab"]
    tokens = sorted(numbers, key=numbers.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if "chat_template" in chat:
        writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(hf_hub_download(model, "model.safetensors"), "pt") as stored:
        for key in stored.offset_keys():
            weights = stored.get_tensor(key).float().numpy()
            layer = key.split(".")[-2]
            if layer in heads:  # llama.cpp rotates neighbours, and transformers a head's two halves
                halves = weights.reshape(heads[layer], 2, -1, weights.shape[1])
                weights = halves.swapaxes(1, 2).reshape(weights.shape)
            kinds = gguf.GGMLQuantizationType
            matrix = kinds.Q8_0 if layer == "embed_tokens" else kinds.Q4_0
            kind = kinds.F32 if weights.ndim == 1 else matrix
            name = names.get_name(key, try_suffixes=(".weight",))
            writer.add_tensor(name, gguf.quants.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
