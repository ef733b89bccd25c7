"""What PyTorch's Inductor needs beyond Triton's own interfaces."""

import os
import sys
from types import SimpleNamespace
from typing import Any

import triton.backends

from . import _switch

_TAG = "+tilego"

# Exactly one compiler may claim a target, and tilego's has done so under its own name.
_NO_COMPILER = SimpleNamespace(supports_target=lambda _: False)
_displaced: dict[str, Any] = {}


def offer(driver: type) -> None:
    """With `cpu_backend = "triton"`, Inductor switches to the driver of the back end named "cpu"."""
    withdraw()
    if "cpu" in triton.backends.backends:
        _displaced["cpu"] = triton.backends.backends["cpu"]
    triton.backends.backends["cpu"] = triton.backends.Backend(_NO_COMPILER, driver)


def withdraw() -> None:
    backends = triton.backends.backends
    if "cpu" in backends and backends["cpu"].compiler is _NO_COMPILER:
        del backends["cpu"]
        backends.update(_displaced)


def host_is_free() -> bool:
    """Whether no other compiler is for the host. Inductor's workers ask so without having made a driver."""
    other = triton.backends.backends.get("cpu")
    return other is None or other.compiler is _NO_COMPILER


def follow_switch() -> None:
    """Keeps Inductor from using what it has made with the plug-in switched otherwise."""

    def tagged(tag: str) -> str:
        return tag.removesuffix(_TAG) + (_TAG if _switch.device() else "")

    # Its cache of graphs holds cubins, which it launches without asking Triton.
    os.environ["TORCH_COMPILE_CACHE_KEY_TAG"] = tagged(os.environ.get("TORCH_COMPILE_CACHE_KEY_TAG", ""))
    if config := sys.modules.get("torch.compiler.config"):
        config.cache_key_tag = tagged(config.cache_key_tag)  # type: ignore[attr-defined]
    if found := sys.modules.get("torch.utils._triton"):
        for remembered in found.triton_backend, found.triton_hash_with_backend:
            remembered.cache_clear()
    # Workers have the environment of their start. The module may be half imported, and then has started none.
    if stop_workers := getattr(sys.modules.get("torch._inductor.async_compile"), "shutdown_compile_workers", None):
        stop_workers()


def made(kernel: Any) -> bool:
    """Whether Inductor wrote or copied this `@triton.jit` function."""
    return str(getattr(kernel, "__module__", "")).startswith("torch._inductor.")
