"""The peers of examples/llm, on seeded weights.

python peers/llm.py prompt          times transformers in bf16 on a GPU: 2,048 tokens at the shape of Llama 3 8B
python peers/llm.py files FOLDER    writes Q8_0.gguf and Q4_0.gguf at the shape of Llama 3.2 1B, for llama-bench and tilego;
                                    or the types that follow, which may also be Q4_K and Q6_K
"""

import statistics
import struct
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


def time_prompt() -> None:
    import torch
    import transformers

    config = transformers.LlamaConfig(hidden_size=4096, intermediate_size=14336, num_key_value_heads=8, vocab_size=128256)
    with torch.device("cuda"), torch.inference_mode():
        model: Any = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()
        tokens, times = torch.arange(2048)[None] * 37, []
        for _ in range(9):
            start = time.perf_counter()
            int(model(tokens, logits_to_keep=1).logits.argmax())
            times.append(time.perf_counter() - start)
    print(f"transformers {transformers.__version__}: {2048 / statistics.median(times):.0f} tokens/s")


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value)) + value.encode()


def entry(key: str, value: str | float) -> bytes:
    if isinstance(value, str):
        return text(key) + struct.pack("<I", 8) + text(value)
    return text(key) + (struct.pack("<II", 4, value) if isinstance(value, int) else struct.pack("<If", 6, value))


class Format(NamedTuple):
    number: int
    weights: int  # of a block
    size: int  # of a block, in bytes
    floats: slice  # the bytes of its floats
    reach: int  # about the most by which those are multiplied


FORMATS = {
    "Q8_0": Format(8, 32, 34, slice(0, 2), 256),
    "Q4_0": Format(2, 32, 18, slice(0, 2), 16),
    "Q4_K": Format(12, 256, 144, slice(0, 4), 1024),
    "Q6_K": Format(14, 256, 210, slice(208, 210), 4096),
}


def write_file(path: Path, kind: Format) -> None:
    """Writes a GGUF file with no tokenizer."""
    width, inner, layers, vocabulary = 2048, 8192, 16, 128256
    sizes = {
        "block_count": layers, "context_length": 8192, "embedding_length": width, "feed_forward_length": inner,
        "attention.head_count": 32, "attention.head_count_kv": 8, "attention.layer_norm_rms_epsilon": 1e-5,
        "vocab_size": vocabulary,
    }  # fmt: skip
    metadata = [entry("general.architecture", "llama"), entry("tokenizer.ggml.model", "none")]
    metadata += [entry("llama." + key, value) for key, value in sizes.items()]
    layer = {
        "attn_norm": [width], "attn_q": [width, width], "attn_k": [width, 512], "attn_v": [width, 512],
        "attn_output": [width, width], "ffn_norm": [width], "ffn_gate": [width, inner], "ffn_up": [width, inner],
        "ffn_down": [inner, width],
    }  # fmt: skip
    shapes = {"token_embd": [width, vocabulary], "output_norm": [width]}
    shapes |= {f"blk.{i}.{name}": shape for i in range(layers) for name, shape in layer.items()}

    random = np.random.default_rng(1)
    blocks = random.integers(0, 256, (100_003, kind.size), np.uint8)
    blocks[blocks == 128] = 0  # which llama.cpp's quantiser never gives for Q8_0, and its kernels take for +128
    floats = random.uniform(-0.1, 0.1, (len(blocks), (kind.floats.stop - kind.floats.start) // 2)) / kind.reach
    blocks[:, kind.floats] = floats.astype(np.float16).view(np.uint8)
    pool = np.resize(blocks, (width * vocabulary // kind.weights, kind.size))

    header, arrays, offset = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(metadata)) + b"".join(metadata), [], 0
    for name, shape in shapes.items():
        is_matrix = len(shape) == 2
        arrays.append(pool[: shape[0] * shape[1] // kind.weights] if is_matrix else np.ones(shape, np.float32))
        header += text(name + ".weight") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind.number * is_matrix, offset)
        offset += arrays[-1].nbytes
    with path.open("wb") as file:
        file.write(header + bytes(-len(header) % 32))
        for array in arrays:
            array.tofile(file)


def main() -> None:
    match sys.argv[1:]:
        case ["prompt"]:
            time_prompt()
        case ["files", folder, *names] if set(names) <= FORMATS.keys():
            for name in names or ["Q8_0", "Q4_0"]:
                write_file(Path(folder, name + ".gguf"), FORMATS[name])
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
