"""Runs `@triton.jit` kernels with the tilego compiler.

Set TILEGO_TRITON to a device (`cpu`, `cuda`, `interp`, `sim:sm_90`), or call `enable`. Until then nothing changes.
"""

# Triton imports this package while it is itself half imported, so nothing here may import Triton at the top.
from ._errors import KernelAssertionError, RecordError, TilegoError
from ._record import record

__all__ = ["KernelAssertionError", "RecordError", "TilegoError", "disable", "enable", "record"]


def enable(device: str = "cpu", *, checked: bool = False) -> None:
    """Sends launches to a tilego device. With `checked`, a bad access or division fails the launch on any device."""
    import triton

    from .driver import TilegoDriver

    triton.runtime.driver.set_active(TilegoDriver(device, checked=checked))


def disable() -> None:
    """Goes back to the driver that Triton would choose by itself, which is tilego's if TILEGO_TRITON is set."""
    import triton

    from . import _inductor

    _inductor.withdraw()
    triton.runtime.driver.set_active(None)
