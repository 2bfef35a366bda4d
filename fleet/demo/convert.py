"""Converting a SmolLM2 checkpoint to an 8-bit GGUF file, without torch."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from fleet.errors import InputError

Weights = NDArray[np.float32]


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _describe_network(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path, config: Any) -> None:
    tokenizer = _read_json(checkpoint / "tokenizer.json")
    tokens = sorted(tokenizer["model"]["vocab"].items(), key=lambda entry: entry[1])
    control = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([gguf.TokenType.CONTROL if text in control else gguf.TokenType.NORMAL for text, _ in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(checkpoint / "tokenizer_config.json")["chat_template"])


def _bfloat16_tensors(path: Path) -> dict[str, NDArray[np.uint16]]:
    """Map a safetensors file by hand: numpy has no bfloat16, so that format's own library cannot load it."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = np.memmap(path, np.uint8, "r", offset=file.tell())
    header.pop("__metadata__", None)
    if any(entry["dtype"] != "BF16" for entry in header.values()):
        raise InputError(f"{path} holds weights that are not bfloat16, which the demo cannot convert.")
    return {
        name: data[slice(*entry["data_offsets"])].view("<u2").reshape(entry["shape"]) for name, entry in header.items()
    }


def interleave_rotary(weights: Weights, heads: int) -> Weights:
    """Reorder each head's rows: the checkpoint pairs row i with i + half, and llama.cpp pairs neighbours."""
    rows = np.arange(len(weights)).reshape(heads, 2, -1).transpose(0, 2, 1)
    return weights[rows.ravel()]


def convert(checkpoint: Path, target: Path, on_tensor: Callable[[int, int], None]) -> None:
    config = _read_json(checkpoint / "config.json")
    writer = gguf.GGUFWriter(target, "llama")
    _describe_network(writer, config)
    _describe_tokenizer(writer, checkpoint, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors = _bfloat16_tensors(checkpoint / "model.safetensors")
    for done, (name, bits) in enumerate(tensors.items(), 1):
        weights = np.left_shift(bits, 16, dtype=np.uint32).view(np.float32)  # bfloat16 is float32's upper half.
        layer, _, suffix = name.rpartition(".")
        if heads := rotary_heads.get(layer.rpartition(".")[2]):
            weights = interleave_rotary(weights, heads)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim > 1 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(f"{names[layer]}.{suffix}", gguf.quantize(weights, kind), raw_dtype=kind)
        on_tensor(done, len(tensors))
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()
