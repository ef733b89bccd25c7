"""Whether the plug-in is on. That is kept in the environment, so that Inductor's compile workers know it too."""

import functools
import importlib
import importlib.metadata
import inspect
import os
import traceback
from collections.abc import Callable

VARIABLE = "TILEGO_TRITON"


def device() -> str:
    """Returns the device that takes Triton's launches, or "" if the plug-in is off."""
    return os.environ.get(VARIABLE, "")


def is_card(name: str) -> bool:
    return name.partition(":")[0] == "cuda"


def takes_card() -> bool:
    """Whether tilego is the one to compile for a card now.

    AOTInductor and `cpp_wrapper` launch cubins from C++, by Triton's conventions, so Triton must make theirs.
    Inductor tells Triton nothing of that: only the autotuner that is calling knows.
    """
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "_precompile_config" and frame.f_locals["self"].inductor_meta.get("store_cubin"):
            return False
    return is_card(device())


def _unless(replaced: Callable[[], object], claim: Callable[..., bool]) -> object:
    return staticmethod(lambda *args: not replaced() and claim(*args))


@functools.cache
def stand_in_for_vendors() -> None:
    """Triton wants one active driver, and one compiler for a target. So the vendors' yield while tilego is on."""
    from triton.backends.driver import DriverBase
    from triton.backends.nvidia.compiler import CUDABackend
    from triton.backends.nvidia.driver import CudaDriver
    from triton.runtime import cache

    from .driver import TilegoDriver

    # Inductor's caches go by this key. They hold cubins, which it launches without asking Triton.
    tritons_key = cache.triton_key
    cache.triton_key = lambda: tritons_key() + ("+tilego" if device() else "")

    CudaDriver.register(TilegoDriver)  # or Inductor would put NVIDIA's driver in its place
    CUDABackend.supports_target = _unless(takes_card, CUDABackend.supports_target)
    for entry in importlib.metadata.entry_points(group="triton.backends"):
        if entry.value != __package__:
            for found in vars(importlib.import_module(f"{entry.value}.driver")).values():
                if isinstance(found, type) and issubclass(found, DriverBase) and not inspect.isabstract(found):
                    found.is_active = _unless(device, found.is_active)  # type: ignore[attr-defined]
