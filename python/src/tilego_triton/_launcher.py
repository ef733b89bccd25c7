"""Packs a launch into the words that internal/tool/plugin describes."""

import base64
import contextlib
import gc
import re
import struct
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from triton.runtime.cache import get_cache_manager

from . import _inductor, _library
from ._card import Assembled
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
    assembled: Assembled | None = None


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
        if self.type == "u1":
            return "q"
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


def _all_storages() -> bytes:
    """Returns the start and the size of every storage on the host, to any of which a table of pointers may lead."""
    tensors = (found for found in gc.get_objects() if issubclass(type(found), torch.Tensor))
    spans = set()
    for tensor in tensors:
        with contextlib.suppress(RuntimeError):  # a sparse or a fake tensor has no storage to point into
            if tensor.is_cpu and (storage := tensor.untyped_storage()).device.type == "cpu" and storage.data_ptr():
                spans.add(struct.pack("=Qq", storage.data_ptr(), storage.nbytes()))
    return b"".join(sorted(spans))


class Launcher:
    def __init__(self, src: Any, metadata: Any) -> None:
        self._src, self._metadata = src, metadata
        self._parameters = list(_parameters(src.signature.items()))
        self._layouts = [parameter.layout() for parameter in self._parameters]
        self._pack = struct.Struct("=Qqqq" + "".join(self._layouts)).pack
        self._kernel: Kernel | None = None
        self._plan, self._loading = bytearray(), threading.Lock()

    def quickened(self) -> Any:
        """Returns a function that does the same, and sooner for plain arguments on a card: see launch.c."""
        return _library.launcher_in_c()((self._plan, recorders, self, self._finish))

    def _finish(self, reply: int, stream: int) -> None:
        assert self._kernel
        self._kernel.finish(reply, stream)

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
        kernel, stream = self._kernel or self._load(code), stream or 0
        words = self._pack(stream, x, y, z, *self._words(args, code.device.on_host))
        if kernel.needs_storages:
            words += _all_storages()
        if enter_hook is not None:
            enter_hook(launch_metadata)
        if recorder := recorders[-1]:
            self._record(kernel, words, recorder)
        else:
            kernel.launch(words, stream)
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _load(self, code: Code) -> Kernel:
        source = _library.source(self._metadata.name, code.ir, self._metadata) | {
            "args": [{"name": parameter.name, "type": parameter.type} for parameter in self._parameters],
            "checked": code.checked,
            # Inductor asserts every index that it loads, and counts on launches that do not wait.
            "unheard": _inductor.made(getattr(self._src, "fn", None)) and not code.checked,
        }
        # Code whose warps trade registers is left to the driver: Triton's older assembler makes it up to 7% slower.
        if code.assembled and "setmaxnreg" not in code.assembled.ptx:
            source |= {"ptx": code.assembled.ptx, "cubin": base64.b64encode(code.assembled.cubin).decode()}
        with self._loading:
            if self._kernel is None:  # else another thread was first, and the plan names its kernel
                self._kernel = Kernel(code.device, source)
                self._plan += self._plan_for(self._kernel)
        return self._kernel

    def _plan_for(self, kernel: Kernel) -> bytes:
        kinds = [{"QQq": "P", "q": "q", "d": "d"}.get(p.layout(), "") for p in self._parameters if not p.within]
        if len(kinds) < len(self._parameters) or not all(kinds):
            return b""
        steps = (struct.pack("=ii", p.position, ord(kind)) for p, kind in zip(self._parameters, kinds, strict=True))
        return struct.pack("=Q", kernel.handle) + b"".join(steps)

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
