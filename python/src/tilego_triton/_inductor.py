"""What PyTorch's Inductor needs beyond Triton's own interfaces."""

import sys
from types import SimpleNamespace
from typing import Any

import triton.backends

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
    """Makes PyTorch forget what it has made with the plug-in switched otherwise."""
    if "torch._inductor.async_compile" not in sys.modules and "torch._dynamo" not in sys.modules:
        return
    import torch._dynamo
    import torch.utils._triton
    from torch._inductor import async_compile, codecache
    from torch._inductor.runtime import triton_compat

    triton_compat.triton_key = triton.runtime.cache.triton_key
    codecache.CacheBase.get_system.cache_clear()
    if hasattr(codecache, "triton_key"):  # PyTorch 2.11 has no such copy
        codecache.triton_key.clear()
    torch.utils._triton.triton_backend.cache_clear()
    torch.utils._triton.triton_hash_with_backend.cache_clear()
    torch._dynamo.reset()
    async_compile.shutdown_compile_workers()  # which have the environment of their start


def made(kernel: Any) -> bool:
    """Whether Inductor wrote or copied this `@triton.jit` function."""
    return str(getattr(kernel, "__module__", "")).startswith("torch._inductor.")
