"""Lets PyTorch's Inductor, with `cpu_backend = "triton"`, find tilego on the host."""

from types import SimpleNamespace
from typing import Any

import triton.backends

# Exactly one compiler may claim a target, and tilego's has done so under its own name.
_NO_COMPILER = SimpleNamespace(supports_target=lambda _: False)
_displaced: dict[str, Any] = {}


def offer(driver: type) -> None:
    """Inductor switches to the driver of the back end named "cpu", and warns if there is none."""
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
