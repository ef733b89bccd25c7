"""Runs `@triton.jit` kernels with the tilego compiler.

Set TILEGO_TRITON to a device (`cpu`, `cuda`, `interp`, `sim:sm_90`), or call `enable`. Until then nothing changes.
"""

import os

# Triton imports this package while it is itself half imported, so nothing here may import Triton at the top.
from . import _switch
from ._errors import KernelAssertionError, RecordError, TilegoError
from ._record import record
from ._stats import stats

__all__ = ["KernelAssertionError", "RecordError", "TilegoError", "disable", "enable", "record", "stats"]

_before_enable: list[str] = []  # the device that the variable named, while `enable` is in force


def enable(device: str = "cpu", *, checked: bool = False) -> None:
    """Sends launches to a tilego device. With `checked`, a bad access or division fails the launch on any device."""
    import triton

    from .driver import TilegoDriver

    driver = TilegoDriver(device, checked=checked)
    if not _before_enable:
        _before_enable.append(_switch.device())
    _turn_to(device)
    triton.runtime.driver.set_active(driver)


def disable() -> None:
    """Goes back to the driver that Triton would choose by itself, which is tilego's if TILEGO_TRITON was set."""
    import triton

    from . import _inductor
    from .driver import TilegoDriver

    _inductor.withdraw()
    if _before_enable:
        _turn_to(_before_enable.pop())
    if _switch.device() and not _switch.is_card(_switch.device()):
        _inductor.offer(TilegoDriver)
    triton.runtime.driver.set_active(None)


def _turn_to(device: str) -> None:
    from . import _inductor

    if device != _switch.device():
        _switch.stand_in_for_vendors()
        os.environ[_switch.VARIABLE] = device
        _inductor.follow_switch()
