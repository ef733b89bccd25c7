"""Workloads for wild.py: products in split precision, of quantised or unaligned operands, and with atomic sums."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl

Call = Callable[[], Any]
Tiles = tuple[int, int, int, int]  # rows, columns, depth and warps


@triton.jit
def product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    PRECISION: tl.constexpr = "tf32",
    WRAP: tl.constexpr = False,
    SPLIT: tl.constexpr = 1,
) -> None:
    """A product through tiles of pointers. Edges are masked, or wrap round as in Triton's tutorial."""
    rows, cols = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    depth = tl.program_id(2) * BK + tl.arange(0, BK)
    left = a + (rows % m if WRAP else rows)[:, None] * k + depth[None, :]
    right = b + depth[:, None] * n + (cols % n if WRAP else cols)[None, :]
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK * SPLIT):
        x = tl.load(left, (depth[None, :] < k - start) & (WRAP | (rows[:, None] < m)), 0)
        y = tl.load(right, (depth[:, None] < k - start) & (WRAP | (cols[None, :] < n)), 0)
        acc = tl.dot(x, y.to(x.dtype), acc, input_precision=PRECISION)
        left += BK * SPLIT
        right += BK * SPLIT * n
    out, inside = c + rows[:, None] * n + cols[None, :], (rows[:, None] < m) & (cols[None, :] < n)
    if SPLIT == 1:
        tl.store(out, acc, inside)
    else:
        tl.atomic_add(out, acc.to(c.dtype.element_ty), inside)


@triton.jit
def packed_product(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, m: tl.tensor, n: tl.tensor, k: tl.tensor, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    """Each word of b holds weights of four bits for eight rows. The tiles divide the sizes."""
    rows, cols, depth = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN), tl.arange(0, BK)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        x = tl.load(a + rows[:, None] * k + start + depth[None, :])
        words = tl.load(b + (start // 8 + depth[:, None] // 8) * n + cols[None, :])
        acc = tl.dot(x, ((words >> (depth[:, None] % 8 * 4)) & 15).to(x.dtype) - 8, acc)
    tl.store(c + rows[:, None] * n + cols[None, :], acc)


@triton.jit
def block_product(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, m: tl.tensor, n: tl.tensor, k: tl.tensor, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    row, col = tl.program_id(0) * BM, tl.program_id(1) * BN
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, k, BK):
        x = tl.load(tl.make_block_ptr(a, (m, k), (k, 1), (row, start), (BM, BK), (1, 0)), boundary_check=(0, 1), padding_option="zero")
        y = tl.load(tl.make_block_ptr(b, (k, n), (n, 1), (start, col), (BK, BN), (1, 0)), boundary_check=(0, 1), padding_option="zero")
        acc = tl.dot(x, y, acc)
    tl.store(tl.make_block_ptr(c, (m, n), (n, 1), (row, col), (BM, BN), (1, 0)), acc.to(c.dtype.element_ty), boundary_check=(0, 1))


@triton.jit
def scatter_products(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, m: tl.tensor, BM: tl.constexpr, D: tl.constexpr, ORDER: tl.constexpr
) -> None:
    """Each program keeps one right operand and adds its share to every tile of the result, as attention's backward pass does for dq."""
    rows, d, head = tl.arange(0, BM)[:, None], tl.arange(0, D), tl.program_id(1)
    y = tl.load(b + (head * tl.num_programs(0) + tl.program_id(0)) * D * D + d[:, None] * D + d[None, :])
    for start in range(0, m, BM):
        at = (head * m + start + rows) * D + d[None, :]
        tl.atomic_add(c + at, tl.dot(tl.load(a + at), y).to(c.dtype.element_ty), sem=ORDER)


@triton.jit
def batched_product(a: tl.tensor, b: tl.tensor, c: tl.tensor, B: tl.constexpr, S: tl.constexpr) -> None:
    batch, i = tl.program_id(0) * B + tl.arange(0, B), tl.arange(0, S)
    at = batch[:, None, None] * S * S + i[None, :, None] * S + i[None, None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))


def normal(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    return (torch.randn(*shape, device="cuda") * (1 if dtype.is_floating_point else 30)).to(dtype)


def products(kernel: Any, m: int, n: int, k: int, kinds: list[torch.dtype], tiles: list[Tiles], **constants: Any) -> Call:
    a, b, c = normal(kinds[0], m, k), normal(kinds[1], k, n), normal(kinds[2], m, n)

    def call() -> None:
        for bm, bn, bk, warps in tiles:
            grid = triton.cdiv(m, bm), triton.cdiv(n, bn), constants.get("SPLIT", 1)
            kernel[grid](a, b, c, m, n, k, bm, bn, bk, num_warps=warps, **constants)

    return call


def scattered(dtype: torch.dtype) -> Call:
    heads, blocks, m = 32, 16, 2048

    def call() -> None:
        for d, order in (64, None), (128, None), (64, "relaxed"), (128, "relaxed"):
            a, b, c = normal(torch.half, heads, m, d), normal(torch.half, heads, blocks, d, d), normal(dtype, heads, m, d)
            scatter_products[blocks, heads](a, b, c, m, 64, d, order)

    return call


def batched() -> Call:
    a, b, c = (normal(torch.half, 1 << 25) for _ in range(3))
    return lambda: [batched_product[(a.numel() // (count * size * size),)](a, b, c, count, size) for count, size in ((8, 16), (2, 64))]


HALVES, SINGLES, BYTES = [torch.half] * 3, [torch.float] * 3, [torch.half, torch.int8, torch.half]
WORDS = [torch.half, torch.int32, torch.half]
LARGE, MIDDLE, SHALLOW = (128, 256, 64, 8), (128, 128, 32, 4), [(128, 128, 32, 8), (64, 64, 32, 4)]

CASES: dict[str, Callable[[], Call]] = {
    **{f"dots-{p}": partial(products, product, 2048, 2048, 2048, SINGLES, SHALLOW, PRECISION=p) for p in ("tf32x3", "bf16x3", "bf16x6")},
    "dots-int8": partial(products, product, 2048, 4096, 4096, BYTES, [(128, 128, 64, 4)]),
    "dots-int8-decode": partial(products, product, 16, 14336, 4096, BYTES, [(16, 64, 128, 4)]),
    "dots-int4": partial(products, packed_product, 2048, 4096, 4096, WORDS, [(128, 128, 32, 8), (128, 128, 64, 4), (256, 128, 64, 8)]),
    "dots-int4-decode": partial(products, packed_product, 16, 14336, 4096, WORDS, [(16, 64, 128, 4), (16, 128, 64, 4)]),
    "dots-batched": batched,
    "dots-atomic-f32": partial(scattered, torch.float),
    "dots-atomic-f16": partial(scattered, torch.half),
    "dots-atomic-split": partial(products, product, 512, 512, 16384, [torch.half, torch.half, torch.float], [MIDDLE], SPLIT=16),
    "dots-unaligned": partial(products, product, 4095, 4095, 4095, HALVES, [LARGE, MIDDLE]),
    "dots-unaligned-wrapped": partial(products, product, 4095, 4095, 4095, HALVES, [LARGE], WRAP=True),
    "dots-unaligned-blocks": partial(products, block_product, 4095, 4095, 4095, HALVES, [LARGE]),
    "dots-unaligned-vocabulary": partial(products, product, 2048, 50257, 768, HALVES, [(128, 128, 64, 8)]),
}
