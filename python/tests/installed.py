"""Runs a kernel and a model through a plug-in that was installed far from the checkout, for .ci/run."""

import torch
import triton
import triton.language as tl
from torch import nn

import tilego_triton


@triton.jit
def double(x: tl.tensor, block: tl.constexpr) -> None:
    at = x + tl.arange(0, block)
    tl.store(at, 2 * tl.load(at))


def main() -> None:
    x = torch.arange(8.0)
    double[(1,)](x, block=8)
    torch.testing.assert_close(x, torch.arange(0.0, 16, 2))

    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(8, 16), nn.LayerNorm(16), nn.GELU())
    compiled = torch.compile(model, fullgraph=True, options={"cpu_backend": "triton"})
    with torch.no_grad():
        torch.testing.assert_close(compiled(x), model(x))
    assert tilego_triton.stats()["tilego"] >= 2, tilego_triton.stats()


if __name__ == "__main__":
    main()
