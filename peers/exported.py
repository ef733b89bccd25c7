"""Whole models as ONNX files, for tests, and for inference.py to time.

    python exported.py export DIR [NAME_PREFIX ...]

Each model gets a folder in DIR with model.onnx, inputs.npz, and ONNX Runtime's outputs.npz, which package onnx's TestModels
compares with. A name ends in the batch size, and the sequence length if there is one. Weights are seeded, but for the files
that come from Hugging Face.
"""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import torchvision
import transformers

Arrays = dict[str, Any]


@dataclass
class Exported:
    """A PyTorch model that takes one tensor, whose first few axes may have any size."""

    model: torch.nn.Module
    x: torch.Tensor
    free_axes: int = 1

    def write(self, path: Path) -> Arrays:
        axes = dict(enumerate(["batch", "length"][: self.free_axes]))
        example = torch.cat([self.x[:1]] * 2)  # the exporter fixes an axis whose size is 1
        torch.onnx.export(self.model, (example,), path, input_names=["x"], output_names=["y"], dynamic_shapes=[axes], verbose=False)
        return {"x": self.x.numpy()}


@dataclass
class Downloaded:
    """An ONNX file on Hugging Face."""

    repository: str
    file: str
    inputs: Arrays

    def write(self, path: Path) -> Arrays:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(self.repository, self.file), path)
        return self.inputs


class FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> Any:
        return self.model(x)[0]


def text(model: torch.nn.Module, batch: int, length: int) -> Exported:
    return Exported(FirstOutput(model).eval(), torch.randint(30522, (batch, length)), free_axes=2)


def bert(batch: int, length: int, **sizes: int) -> Exported:
    return text(transformers.BertModel(transformers.BertConfig(**sizes), add_pooling_layer=False), batch, length)


def minilm(batch: int, length: int) -> Exported:
    return bert(batch, length, hidden_size=384, num_hidden_layers=6, intermediate_size=1536)


def vision(model: torch.nn.Module, batch: int) -> Exported:
    return Exported(model.eval(), torch.randn(batch, 3, 224, 224))


def vit(batch: int) -> Exported:
    model = torchvision.models.vit_b_16()
    torch.nn.init.normal_(model.heads.head.weight, std=0.02)  # it starts as zeros, and so would every output
    return vision(model, batch)


def whisper_encoder() -> Exported:
    return Exported(FirstOutput(transformers.WhisperModel(transformers.WhisperConfig()).encoder).eval(), torch.randn(1, 80, 3000))


def real_minilm(file: str, batch: int, length: int) -> Downloaded:
    ids = torch.randint(1000, 30522, (batch, length)).numpy()
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return Downloaded("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx", inputs)


def piper(length: int) -> Downloaded:
    no_noise = np.array([0, 1, 0], np.float32)
    inputs = {"input": torch.randint(14, 60, (1, length)).numpy(), "input_lengths": np.array([length]), "scales": no_noise}
    return Downloaded("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", inputs)


MODELS: dict[str, Callable[[], Exported | Downloaded]] = {
    "real-minilm-1x32": lambda: real_minilm("model", 1, 32),
    "real-minilm-int8-1x32": lambda: real_minilm("model_quantized", 1, 32),
    "real-minilm-int8-32x128": lambda: real_minilm("model_quantized", 32, 128),
    "real-piper-1x24": lambda: piper(24),
    "minilm-1x32": lambda: minilm(1, 32),
    "minilm-32x128": lambda: minilm(32, 128),
    "resnet50-1": lambda: vision(torchvision.models.resnet50(), 1),
    "bert-base-1x384": lambda: bert(1, 384),
    "vit-base-1": lambda: vit(1),
    "gpt2-1x64": lambda: text(transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False)), 1, 64),
    "whisper-tiny-encoder-1": whisper_encoder,
}

# These are too large for a CPU, and are left out unless a prefix is their whole name.
GPU_MODELS: dict[str, Callable[[], Exported | Downloaded]] = {
    "minilm-256x128": lambda: minilm(256, 128),
    "bert-base-32x384": lambda: bert(32, 384),
    "resnet50-128": lambda: vision(torchvision.models.resnet50(), 128),
    "vit-base-64": lambda: vit(64),
}


def export(model: Exported | Downloaded, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    inputs = model.write(folder / "model.onnx")
    np.savez(folder / "inputs.npz", **inputs)
    runtime = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    names = [output.name for output in runtime.get_outputs()]
    np.savez(folder / "outputs.npz", **dict(zip(names, runtime.run(None, inputs), strict=True)))


def main(root: str, *prefixes: str) -> None:
    for name, make in (MODELS | GPU_MODELS).items():
        if name in prefixes or name in MODELS and name.startswith(prefixes or ""):
            torch.manual_seed(0)
            export(make(), Path(root, name))


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] != "export":
        sys.exit(__doc__)
    main(*sys.argv[2:])
