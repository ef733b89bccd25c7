"""Triton's fp8e4b15, which its IR holds as i8, and which each back end converts in the front end."""

from typing import Any

import triton.language as tl

_LARGEST = 0x3F00  # 1.75 as an f16


def convert_e4b15(x: Any, to: Any, rounding: object = None, *, _semantic: Any) -> Any:
    """The format has the bias of an f16, so its fields are an f16's without one exponent bit and seven of mantissa."""
    s = _semantic
    if x.type.scalar.is_fp8e4b15():
        bits = s.cast(s.bitcast(x, tl.uint8), tl.uint16)
        wide = s.or_(
            s.mul(s.and_(bits, _u16(s, 0x7F)), 1 << 7, False), s.mul(s.and_(bits, _u16(s, 0x80)), 1 << 8, False)
        )
        return s.cast(s.bitcast(wide, tl.float16), to.scalar)

    if not x.type.scalar.is_fp16():
        x = s.cast(s.cast(x, tl.float32), tl.float16, "rtz")
    bits = s.bitcast(x, tl.uint16)
    magnitude = s.minimum(s.and_(bits, _u16(s, 0x7FFF)), _u16(s, _LARGEST), tl.PropagateNan.NONE)
    rounded = s.or_(s.add(s.mul(magnitude, 2, False), 0x80, False), s.and_(bits, _u16(s, 0x8000)))
    return s.bitcast(s.cast(s.floordiv(rounded, 1 << 8), tl.uint8), tl.float8e4b15)


def _u16(semantic: Any, value: int) -> Any:
    return semantic.scalar_constant(value, tl.uint16)
