"""Downloads a small model of the Llama architecture, and converts it for llama.cpp: to_gguf.py MODEL OUT."""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy
from huggingface_hub import hf_hub_download

NORMAL_TOKEN, CONTROL_TOKEN = 1, 3


def add_shape(writer, config):
    heads = config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def add_tokenizer(writer, config, tokenizer):
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([CONTROL_TOKEN if token in special else NORMAL_TOKEN for token in range(len(vocabulary))])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def tensors(safetensors):
    """Each tensor's name and values. NumPy has no bfloat16, which is the upper half of a float32."""
    (length,) = struct.unpack("<Q", safetensors[:8])
    data = memoryview(safetensors)[8 + length :]
    for name, entry in json.loads(safetensors[8 : 8 + length]).items():
        if name != "__metadata__":
            assert entry["dtype"] == "BF16", entry
            halves = numpy.frombuffer(data[slice(*entry["data_offsets"])], "<u2")
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])


def add_weights(writer, config, safetensors):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, values in tensors(safetensors):
        # llama.cpp rotates neighbouring pairs, and the checkpoint rotates halves.
        if heads := rotated.get(name.split(".")[-2]):
            values = values.reshape(heads, 2, -1, values.shape[-1]).swapaxes(1, 2).reshape(values.shape)
        values = values.astype("<f2") if values.ndim == 2 else values
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), values)


def main(model, out):
    def download(name):
        return Path(hf_hub_download(model, name)).read_bytes()

    config = json.loads(download("config.json"))
    partial = Path(f"{out}.partial")
    writer = gguf.GGUFWriter(partial, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config, json.loads(download("tokenizer.json")))
    add_weights(writer, config, download("model.safetensors"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
