"""A Triton kernel, and one launch of it to record. docs/triton-plugin.md has the command."""

import torch
import triton
import triton.language as tl


@triton.jit(do_not_specialize=["n"])
def swiglu(out: tl.tensor, gate: tl.tensor, up: tl.tensor, n: int, block: tl.constexpr) -> None:
    i = tl.program_id(0) * block + tl.arange(0, block)
    g = tl.load(gate + i, i < n)
    tl.store(out + i, g * tl.sigmoid(g) * tl.load(up + i, i < n), i < n)


gate, up = torch.linspace(-4, 4, 100), torch.linspace(1, 2, 100)
swiglu[(1,)](torch.zeros(100), gate, up, 100, block=256)
