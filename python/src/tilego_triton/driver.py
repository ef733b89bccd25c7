"""Triton's view of a tilego device. Triton imports this module on every start, so the rest is imported on first use."""

import functools
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from . import _inductor, _record, _stats, _switch, _timing
from .compiler import BACKEND, NOMINAL_REGISTERS

if TYPE_CHECKING:
    from ._library import Device

_MAX_THREADS = 1024

# Nominal figures, since callers size their tiles and estimate times by them. Clocks are in kHz, and the bus is in bits.
_HOST_PROPERTIES = {
    "max_shared_mem": 1 << 20,
    "sm_clock_rate": 3_000_000,
    "mem_clock_rate": 1_600_000,
    "mem_bus_width": 128,
}

# Zeroed between timed launches, to push their data out of the cache.
_GPU_FLUSH_BYTES = 256 << 20
_HOST_FLUSH_BYTES = 4 << 20


class _DeviceKey(int):
    """A device's index that is a dictionary key of its own, since Triton keeps compiled kernels by index alone."""

    __hash__ = object.__hash__


@functools.cache
def _key_of(device: str, checked: bool, index: int) -> _DeviceKey:
    return _DeviceKey(index)


class TilegoDriver(DriverBase):
    def __init__(self, device: str | None = None, *, checked: bool | None = None) -> None:
        import torch

        self._name = device or _switch.device()
        self._checked = os.environ.get("TILEGO_CHECKED", "0") != "0" if checked is None else checked
        self._torch, self.utils = torch, self
        self._on_gpu = _switch.is_card(self._name)
        # Every launch calls these two.
        self._current_index: Callable[[], int] = lambda: 0
        self.get_current_stream: Callable[[int], int] = lambda _: threading.get_ident()
        if self._on_gpu and torch.version.cuda:
            self._current_index, self.get_current_stream = torch._C._cuda_getDevice, torch._C._cuda_getCurrentRawStream
        if self._name.startswith("cuda:"):
            torch.cuda.set_device(self._name)
        if not self._on_gpu:
            _inductor.offer(TilegoDriver)
        _record.start_from_environment()

    @staticmethod
    def is_active() -> bool:
        return bool(_switch.device())

    @functools.cached_property
    def _tritons(self) -> Any:
        """Triton's own driver for the card. It is made late, since it runs a C compiler."""
        from triton.backends.nvidia.driver import CudaDriver

        return CudaDriver()

    def __getattr__(self, name: str) -> Any:
        """Leaves to that driver whatever else is asked of a card's driver or of its `utils`."""
        if name.startswith("_") or not self._on_gpu:
            raise AttributeError(name)
        return getattr(self._tritons if hasattr(self._tritons, name) else self._tritons.utils, name)

    def _open(self, index: int) -> "Device":
        """Loads Go, which does not survive a fork. So only a launch may call it."""
        from ._library import open_device

        return open_device(f"cuda:{int(index)}" if self._on_gpu else self._name)

    def get_current_target(self) -> GPUTarget:
        # Libraries take a target's back end for the name of a torch module.
        if not self._on_gpu:
            return GPUTarget("cpu", f"{BACKEND}-{self._name}", 32)
        major, minor = self._torch.cuda.get_device_capability()
        return GPUTarget("cuda", 10 * major + minor, 32)

    def get_current_device(self) -> int:
        return _key_of(self._name, self._checked, self._current_index())

    def set_current_device(self, index: int) -> None:
        if self._on_gpu:
            self._torch.cuda.set_device(int(index))

    def get_active_torch_device(self) -> Any:
        return self._torch.device("cuda", int(self.get_current_device())) if self._on_gpu else self._torch.device("cpu")

    def get_device_interface(self) -> Any:
        return self._torch.cuda if self._on_gpu else _timing

    def get_benchmarker(self) -> Callable[..., Any]:
        from triton.testing import do_bench

        def unrecorded(*args: Any, **kwargs: Any) -> Any:
            with _record.record(None):
                return do_bench(*args, **kwargs)

        return unrecorded

    def get_empty_cache_for_benchmark(self) -> Any:
        size = _GPU_FLUSH_BYTES if self._on_gpu else _HOST_FLUSH_BYTES
        return self._torch.empty(size // 4, dtype=self._torch.int32, device=self.get_active_torch_device())

    def clear_cache(self, cache: Any) -> None:
        cache.zero_()

    def map_python_to_cpp_type(self, ty: str) -> str:
        from triton.backends.nvidia.driver import ty_to_cpp

        return str(ty_to_cpp(ty))

    def launcher_cls(self, src: Any, metadata: Any) -> Any:
        from ._launcher import Launcher

        refusal = getattr(metadata, "refusal", "A cubin was asked for, as by AOTInductor.")
        if metadata.target.backend == "cuda" and not self._on_gpu:
            refusal = f"It is for a card, and tilego's device is {self._name}."
        _stats.count(metadata.name, refusal)
        if refusal:
            return self._tritons.launcher_cls(src, metadata)
        return Launcher(src, metadata).quickened() if self._on_gpu else Launcher(src, metadata)

    def load_binary(self, name: str, binary: bytes, shared: int, index: int) -> Any:
        from ._card import unpack
        from ._launcher import Code

        if binary.startswith(b"\x7fELF"):
            return self._tritons.utils.load_binary(name, binary, shared, index)
        ir, assembled = unpack(binary)
        code = Code(ir, self._open(index), self._checked, assembled)
        registers, spills = (assembled.registers, assembled.spills) if assembled else (NOMINAL_REGISTERS, 0)
        return code, code, registers, spills, _MAX_THREADS

    def unload_module(self, module: object) -> None:
        if isinstance(module, int):  # the code of tilego's own kernels goes with their launchers
            self._tritons.utils.unload_module(module)

    def get_device_properties(self, index: int | None) -> dict[str, int]:
        properties = _HOST_PROPERTIES | {"multiprocessor_count": len(os.sched_getaffinity(0))}
        if self._on_gpu:
            card = self._torch.cuda.get_device_properties(index)
            properties = {
                "max_shared_mem": card.shared_memory_per_block_optin,
                "sm_clock_rate": card.clock_rate,
                "mem_clock_rate": card.memory_clock_rate,
                "mem_bus_width": card.memory_bus_width,
                "multiprocessor_count": card.multi_processor_count,
            }
        return properties | {"max_num_regs": 1 << 16, "warpSize": 32}


if _switch.device():
    _switch.stand_in_for_vendors()
