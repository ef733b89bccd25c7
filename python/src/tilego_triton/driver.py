"""Triton's view of a tilego device. Triton imports this module on every start, so the rest is imported on first use."""

import importlib
import importlib.metadata
import inspect
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from . import _record, _timing
from .compiler import BACKEND, NOMINAL_REGISTERS

if TYPE_CHECKING:
    from ._library import Device

_SWITCH = "TILEGO_TRITON"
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

    key: int

    def __hash__(self) -> int:
        return self.key


class TilegoDriver(DriverBase):
    def __init__(self, device: str | None = None, *, checked: bool | None = None) -> None:
        import torch

        from . import _inductor
        from ._launcher import Launcher

        self._name = device or os.environ[_SWITCH]
        self._checked = os.environ.get("TILEGO_CHECKED", "0") != "0" if checked is None else checked
        self._keys: dict[int, _DeviceKey] = {}
        self._torch, self.launcher_cls, self.utils = torch, Launcher, self
        self._on_gpu = self._name.partition(":")[0] == "cuda"
        if self._name.startswith("cuda:"):
            torch.cuda.set_device(self._name)
        if not self._on_gpu:
            _inductor.offer(TilegoDriver)
        _record.start_from_environment()

    @staticmethod
    def is_active() -> bool:
        return bool(os.environ.get(_SWITCH))

    def _open(self, index: int) -> "Device":
        """Loads Go, which does not survive a fork. So only a launch may call it."""
        from ._library import open_device

        return open_device(f"cuda:{int(index)}" if self._on_gpu else self._name)

    def get_current_target(self) -> GPUTarget:
        # Libraries take a target's back end for the name of a torch module, so on the host it is "cpu".
        return GPUTarget(BACKEND, "cuda", 32) if self._on_gpu else GPUTarget("cpu", f"{BACKEND}-{self._name}", 32)

    def get_current_device(self) -> int:
        index = self._torch.cuda.current_device() if self._on_gpu else 0
        if index not in self._keys:
            key = self._keys[index] = _DeviceKey(index)
            key.key = hash((BACKEND, self._name, self._checked, index))
        return self._keys[index]

    def set_current_device(self, index: int) -> None:
        if self._on_gpu:
            self._torch.cuda.set_device(int(index))

    def get_current_stream(self, index: int | None = None) -> int:
        if not self._on_gpu:
            return threading.get_ident()
        return int(self._torch._C._cuda_getCurrentRawStream(self.get_current_device() if index is None else index))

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

    def load_binary(self, name: str, binary: bytes, shared: int, index: int) -> tuple[object, object, int, int, int]:
        from ._launcher import Code

        code = Code(binary.decode(), self._open(index), self._checked)
        return code, code, NOMINAL_REGISTERS, 0, _MAX_THREADS

    def unload_module(self, module: object) -> None:
        """Does nothing, since a kernel's code goes with its launcher."""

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


def _stand_down_other_drivers() -> None:
    """Triton refuses to start with two active drivers, and a vendor's is active whenever its GPU is present."""
    for entry in importlib.metadata.entry_points(group="triton.backends"):
        if entry.value != __package__:
            module = importlib.import_module(f"{entry.value}.driver")
            classes: list[Any] = [found for found in vars(module).values() if isinstance(found, type)]
            for found in classes:
                if issubclass(found, DriverBase) and not inspect.isabstract(found):
                    was_active = found.is_active
                    found.is_active = staticmethod(lambda was=was_active: not TilegoDriver.is_active() and was())


if TilegoDriver.is_active():
    _stand_down_other_drivers()
