"""Workloads for wild.py: the suite's product and attention with tiles of pointers, each beside its form with descriptors.

Two more have an operand that TMA cannot load.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl

Call = Callable[[], Any]
CASES: dict[str, Callable[[], Call]] = {}

triton.set_allocator(lambda size, align, stream: torch.empty(size, dtype=torch.int8, device="cuda"))


@triton.jit
def tile_origin(M: tl.tensor, N: tl.tensor, BM: tl.constexpr, BN: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    t = tl.program_id(0)
    row, col = tl.swizzle2d(t // tl.cdiv(N, BN), t % tl.cdiv(N, BN), tl.cdiv(M, BM), tl.cdiv(N, BN), 8)
    return row * BM, col * BN


@triton.jit
def matmul_pointers(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    m0, n0 = tile_origin(M, N, BM, BN)
    m, n, k = m0 + tl.arange(0, BM), n0 + tl.arange(0, BN), tl.arange(0, BK)
    pa = a + (m % M)[:, None] * K + k[None, :]
    pb = b + (n % N)[None, :] * K + k[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for k0 in range(0, K, BK):
        acc = tl.dot(tl.load(pa, k[None, :] < K - k0, 0.0), tl.load(pb, k[:, None] < K - k0, 0.0), acc)
        pa += BK
        pb += BK
    tl.store(c + m[:, None] * N + n[None, :], acc, (m[:, None] < M) & (n[None, :] < N))


@triton.jit
def matmul_descriptors(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, M: tl.tensor, N: tl.tensor, K: tl.tensor, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
) -> None:
    da = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BM, BK])
    db = tl.make_tensor_descriptor(b, [N, K], [K, 1], [BN, BK])
    dc = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BM, BN])
    m0, n0 = tile_origin(M, N, BM, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for k0 in range(0, K, BK):
        acc = tl.dot(da.load([m0, k0]), db.load([n0, k0]).T, acc)
    dc.store([m0, n0], acc.to(c.dtype.element_ty))


@triton.jit
def attend(state: tl.tensor, s: tl.tensor, values: tl.tensor, scale: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    top, total, acc = state
    new_top = tl.maximum(top, tl.max(s, 1) * scale)
    p = tl.exp2(s * scale - new_top[:, None])
    fade = tl.exp2(top - new_top)
    return new_top, total * fade + tl.sum(p, 1), tl.dot(p.to(values.dtype), values, acc * fade[:, None])


@triton.jit
def attention_pointers(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    S: tl.tensor,
    scale: tl.tensor,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    base, d = tl.program_id(1) * S * D, tl.arange(0, D)[None, :]
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    qt = tl.load(q + base + rows * D + d, rows < S, 0.0)
    state = tl.full((BM,), float("-inf"), tl.float32), tl.zeros((BM,), tl.float32), tl.zeros((BM, D), tl.float32)
    for n0 in range(0, S, BN):
        n = n0 + tl.arange(0, BN)[:, None]
        s = tl.dot(qt, tl.load(k + base + n * D + d, n < S, 0.0).T)
        state = attend(state, s, tl.load(v + base + n * D + d, n < S, 0.0), scale)
    tl.store(out + base + rows * D + d, state[2] / state[1][:, None], rows < S)


@triton.jit
def attention_descriptors(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    S: tl.tensor,
    scale: tl.tensor,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    all_rows = tl.num_programs(1) * S
    dq = tl.make_tensor_descriptor(q, [all_rows, D], [D, 1], [BM, D])
    dk = tl.make_tensor_descriptor(k, [all_rows, D], [D, 1], [BN, D])
    dv = tl.make_tensor_descriptor(v, [all_rows, D], [D, 1], [BN, D])
    do = tl.make_tensor_descriptor(out, [all_rows, D], [D, 1], [BM, D])
    base, m0 = tl.program_id(1) * S, tl.program_id(0) * BM
    qt = dq.load([base + m0, 0])
    state = tl.full((BM,), float("-inf"), tl.float32), tl.zeros((BM,), tl.float32), tl.zeros((BM, D), tl.float32)
    for n0 in range(0, S, BN):
        s = tl.dot(qt, dk.load([base + n0, 0]).T)
        state = attend(state, s, dv.load([base + n0, 0]), scale)
    do.store([base + m0, 0], (state[2] / state[1][:, None]).to(qt.dtype))


@triton.jit
def matmul_gathered(a: tl.tensor, rows: tl.tensor, b: tl.tensor, c: tl.tensor, N: tl.tensor, K: tl.tensor, BN: tl.constexpr) -> None:
    m, n, k = tl.program_id(1) * 128 + tl.arange(0, 128), tl.program_id(0) * BN + tl.arange(0, BN), tl.arange(0, 64)
    pa, pb = a + tl.load(rows + m)[:, None] * K + k[None, :], b + n[None, :] * K + k[:, None]
    acc = tl.zeros((128, BN), tl.float32)
    for k0 in range(0, K, 64):
        acc = tl.dot(tl.load(pa + k0), tl.load(pb + k0), acc)
    tl.store(c + m[:, None] * N + n[None, :], acc)


@triton.jit
def attention_biased(q: tl.tensor, k: tl.tensor, v: tl.tensor, bias: tl.tensor, out: tl.tensor, S: tl.tensor, D: tl.constexpr) -> None:
    base, d = tl.program_id(1) * S * D, tl.arange(0, D)[None, :]
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    qt = tl.load(q + base + rows * D + d)
    state = tl.full((128,), float("-inf"), tl.float32), tl.zeros((128,), tl.float32), tl.zeros((128, D), tl.float32)
    for n0 in range(0, S, 64):
        n = n0 + tl.arange(0, 64)
        s = tl.dot(qt, tl.load(k + base + n[:, None] * D + d).T) + tl.load(bias + rows * S + n[None, :], n[None, :] < S, float("-inf"))
        state = attend(state, s, tl.load(v + base + n[:, None] * D + d), 0.125)
    tl.store(out + base + rows * D + d, state[2] / state[1][:, None])


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def product(m: int, n: int, k: int, bm: int, bn: int, bk: int, warps: int, stages: int) -> Call:
    a, b, c, grid = normal(m, k), normal(n, k), normal(m, n), (triton.cdiv(m, bm) * triton.cdiv(n, bn),)
    return lambda: [
        f[grid](a, b, c, m, n, k, bm, bn, bk, num_warps=warps, num_stages=stages) for f in (matmul_pointers, matmul_descriptors)
    ]


def attention(heads: int, s: int, d: int, bm: int, bn: int, warps: int, stages: int) -> Call:
    args = *(normal(heads, s, d) for _ in range(4)), s, d**-0.5 * 1.4426950408889634, d, bm, bn
    return lambda: [f[s // bm, heads](*args, num_warps=warps, num_stages=stages) for f in (attention_pointers, attention_descriptors)]


def mixed() -> Call:
    a, b, c, rows = normal(4096, 4096), normal(4096, 4096), normal(4096, 4096), torch.randperm(4096, device="cuda").int()
    q, k, v, out = (normal(16, 4096, 128) for _ in range(4))

    def call() -> None:
        for bn, warps in (128, 4), (256, 8):
            matmul_gathered[4096 // bn, 32](a, rows, b, c, 4096, 4096, bn, num_warps=warps, num_stages=3)
        attention_biased[32, 16](q, k, v, a, out, 4096, 128, num_warps=8, num_stages=3)

    return call


CASES["pointers-mixed"] = mixed
CASES["pointers-product-4096"] = partial(product, 4096, 4096, 4096, 128, 256, 64, 8, 4)
CASES["pointers-product-ragged"] = partial(product, 4001, 3984, 4048, 128, 128, 64, 4, 3)
CASES["pointers-product-1024"] = partial(product, 1024, 1024, 1024, 64, 128, 64, 4, 5)
CASES["pointers-product-shallow"] = partial(product, 8192, 4096, 256, 128, 128, 32, 4, 4)
CASES["pointers-product-few-rows"] = partial(product, 16, 14336, 4096, 16, 64, 128, 4, 5)
CASES["pointers-attention-128"] = partial(attention, 32, 4096, 128, 128, 128, 8, 3)
CASES["pointers-attention-64"] = partial(attention, 32, 4096, 64, 128, 64, 4, 3)
