"""Runs a model with transformers, in float32, for the tests and measurements of this example.

python reference.py record FOLDER_OR_GGUF > testdata/NAME/reference.json
python reference.py time FOLDER [DEVICE]
"""

import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

PROMPT = "In 1843 Ada Lovelace wrote that the engine weaves algebraic patterns, just as"
TEXTS = [
    PROMPT,
    "It's  3.14,   isn't it?  42\n\n\nYes.\r\n\tdef f(x):\n    return x ",
    "<|im_start|>user\nGrüße, 世界 🙂<|im_end|>\n<|im_start|>assistant\n",
]


def decode(model: Any, prompt: list[int], count: int) -> list[tuple[int, torch.Tensor, float]]:
    """Gives each greedy token with its logits and the time at which it was known."""
    steps, cache, tokens = [], None, prompt
    for _ in range(count):
        out = model(torch.tensor([tokens], device=model.device), past_key_values=cache, logits_to_keep=1)
        cache, tokens = out.past_key_values, [int(out.logits[0, -1].argmax())]
        steps.append((tokens[0], out.logits[0, -1], time.perf_counter()))
    return steps


def record(model: Any, folder: Path) -> None:
    texts, prompt = {}, [(37 * i) % model.config.vocab_size for i in range(45)]
    if (folder / "tokenizer.json").exists():
        tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
        texts = {text: tokenizer.encode(text) for text in TEXTS}
        prompt = texts[PROMPT]
    steps, stride = decode(model, prompt, 50), model.config.vocab_size // 256
    logits = {i: [round(x, 5) for x in steps[i][1][::stride].tolist()] for i in (0, 1, 49)}
    print(
        json.dumps(
            {"texts": texts, "prompt": prompt, "tokens": [s[0] for s in steps], "stride": stride, "logits": logits}
        )
    )


def measure(model: Any) -> None:
    """Times what BenchmarkModel does."""
    prompts, rates = [], []
    for _ in range(3):
        start = time.perf_counter()
        prompts.append(512 / (decode(model, list(range(512)), 1)[0][2] - start))
        steps = decode(model, list(range(16)), 66)
        rates.append(64 / (steps[-1][2] - steps[1][2]))
    print(f"prompt {statistics.median(prompts):.1f} tokens/s, decode {statistics.median(rates):.1f} tokens/s")


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[1] not in ("record", "time"):
        sys.exit(__doc__)
    path = Path(sys.argv[2])
    folder, options = (path.parent, {"gguf_file": path.name}) if path.is_file() else (path, {})
    model: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, **options)
    with torch.inference_mode():
        if sys.argv[1] == "record":
            record(model, path)
        else:
            measure(model.to(sys.argv[3] if len(sys.argv) > 3 else "cpu"))


if __name__ == "__main__":
    main()
