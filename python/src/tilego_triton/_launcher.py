"""Packs a launch into the words that internal/tool/plugin describes."""

import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from triton.runtime.cache import get_cache_manager

from ._library import Device, Kernel
from ._record import Recorder, recorders

# A kernel that was read from a .ttir file has MLIR's names for its floats.
_MLIR_FLOATS = {"f16": "fp16", "f32": "fp32", "f64": "fp64", "f8E4M3FN": "fp8e4nv", "f8E5M2": "fp8e5"}


@dataclass(frozen=True)
class Code:
    """What Triton keeps as a loaded kernel's function."""

    ir: str
    device: Device
    checked: bool


@dataclass(frozen=True)
class _Parameter:
    name: str
    type: str
    position: int
    within: tuple[int, ...]  # the way to it through nested tuples

    def layout(self) -> str:
        if self.type.startswith("tensordesc"):
            return "QQqq" + "qq" * (self.type.count(",") + 1)
        if self.type.startswith("*"):
            return "QQq"
        return {"u": "Q", "i": "q"}.get(self.type[0], "d")


def _parameters(named_types: Iterable[tuple[object, Any]], path: tuple[int, ...] = ()) -> Iterator[_Parameter]:
    """Flattens tuples and drops constants, as Triton does for a kernel's parameters."""
    for index, (name, kind) in enumerate(named_types):
        place = (*path, index)
        if isinstance(kind, tuple):
            yield from _parameters(((f"{name}.{i}", item) for i, item in enumerate(kind)), place)
        elif kind != "constexpr":
            yield _Parameter(
                str(name), re.sub(r"\w+", lambda m: _MLIR_FLOATS.get(m[0], m[0]), kind), place[0], place[1:]
            )


def _memory(parameter: _Parameter, value: Any, on_host: bool) -> tuple[int, int, int]:
    """Returns an address with the start and the size of its storage, which are 0 if unknown."""
    if not isinstance(value, torch.Tensor):
        if isinstance(getattr(value, "base", None), torch.Tensor):  # triton.reinterpret
            return _memory(parameter, value.base, on_host)
        return (value.data_ptr() if hasattr(value, "data_ptr") else value or 0), 0, 0
    if not (value.is_cpu if on_host else value.is_cuda or value.is_pinned()):
        raise ValueError(
            f"Pointer argument {parameter.name} is on {value.device}, and cannot be accessed from "
            f"tilego's {'host' if on_host else 'cuda'} device"
        )
    storage = value.untyped_storage()
    return value.data_ptr(), storage.data_ptr(), storage.nbytes()


class Launcher:
    def __init__(self, src: Any, metadata: Any) -> None:
        self._src, self._metadata = src, metadata
        self._parameters = list(_parameters(src.signature.items()))
        self._layouts = [parameter.layout() for parameter in self._parameters]
        self._pack = struct.Struct("=Qqqq" + "".join(self._layouts)).pack
        self._kernel: Kernel | None = None

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        code: Code,
        _packed_metadata: object,
        launch_metadata: object,
        enter_hook: Any,
        exit_hook: Any,
        *args: Any,
    ) -> None:
        if self._kernel is None:
            self._kernel = self._load(code)
        words = self._pack(stream or 0, x, y, z, *self._words(args, code.device.on_host))
        if enter_hook is not None:
            enter_hook(launch_metadata)
        if recorder := recorders[-1]:
            self._record(self._kernel, words, recorder)
        else:
            self._kernel.launch(words, stream or 0)
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _load(self, code: Code) -> Kernel:
        source = {
            "kernel": self._metadata.name,
            "num_warps": self._metadata.num_warps,
            "num_stages": self._metadata.num_stages,
            "fp_fusion": self._metadata.enable_fp_fusion,
            "args": [{"name": parameter.name, "type": parameter.type} for parameter in self._parameters],
            "ir": code.ir,
            "checked": code.checked,
        }
        return Kernel(code.device, source)

    def _words(self, args: tuple[Any, ...], on_host: bool) -> list[Any]:
        words: list[Any] = []
        for parameter, layout in zip(self._parameters, self._layouts, strict=True):
            value = args[parameter.position]
            for index in parameter.within:
                value = value[index]
            if len(layout) == 1:
                words.append(value)
            elif len(layout) == 3:
                words += _memory(parameter, value, on_host)
            else:
                words += (
                    *_memory(parameter, value.base, on_host),
                    (value.padding == "nan") | getattr(value, "round_f32_to_tf32", False) << 1,
                    *value.shape,
                    *value.strides,
                )
        return words

    def _record(self, kernel: Kernel, words: bytes, recorder: Recorder) -> None:
        source = get_cache_manager(self._metadata.hash).get_file(f"{self._src.name[:150]}.source")
        path = recorder.new_file(self._metadata.name)
        try:
            kernel.record(words, path, Path(source).read_text() if source else "", recorder.tolerance)
        finally:
            if path.stat().st_size == 0:
                path.unlink()
