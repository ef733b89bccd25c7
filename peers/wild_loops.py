"""Workloads for wild.py whose loops are hard to run ahead: gathers, branches, exits, and loops with no dot."""

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

Call = Callable[[], Any]
CASES: dict[str, Callable[[], Call]] = {}


def case(function: Callable[[], Call]) -> Callable[[], Call]:
    CASES[function.__name__.replace("_", "-")] = function
    return function


def normal(*shape: tl.tensor) -> torch.Tensor:
    return torch.randn(*shape, device="cuda", dtype=torch.bfloat16)


@triton.jit
def paged_attention(
    out: tl.tensor,
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    table: tl.tensor,
    length: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    D: tl.constexpr,
) -> None:
    """Each key's row is looked up in a table, as in a server's cache."""
    rows, d = tl.program_id(0) * M + tl.arange(0, M), tl.arange(0, D)
    query = tl.load(q + rows[:, None] * D + d)
    top, total, acc = tl.full([M], -1e30, tl.float32), tl.zeros([M], tl.float32), tl.zeros([M, D], tl.float32)
    for start in range(0, length, N):
        n = start + tl.arange(0, N)
        places = tl.load(table + tl.program_id(0) * length + n, n < length, 0)[:, None] * D + d
        scores = tl.dot(query, tl.trans(tl.load(k + places, n[:, None] < length, 0.0))) * 0.1
        higher = tl.maximum(top, tl.max(tl.where(n < length, scores, -1e30), 1))
        weights, decay = tl.where(n < length, tl.exp2(scores - higher[:, None]), 0.0), tl.exp2(top - higher)
        acc = tl.dot(weights.to(tl.bfloat16), tl.load(v + places, n[:, None] < length, 0.0), acc * decay[:, None])
        top, total = higher, total * decay + tl.sum(weights, 1)
    tl.store(out + rows[:, None] * D + d, acc / total[:, None])


@case
def loops_paged() -> Call:
    programs, length = 512, 1024
    k, v = normal(programs * length, 128), normal(programs * length, 128)
    table = torch.randperm(programs * length, device="cuda", dtype=torch.int32)

    def call() -> None:
        for m in 16, 64:
            q = normal(programs * m, 128)
            paged_attention[(programs,)](torch.empty_like(q), q, k, v, table, length, m, 64, 128)

    return call


@triton.jit
def awkward_product(c: tl.tensor, a: tl.tensor, b: tl.tensor, present: tl.tensor, size: tl.tensor, FORM: tl.constexpr) -> None:
    """A product that skips blocks, is written with a while, or pads with ones."""
    m, n, k = tl.program_id(0) * 128 + tl.arange(0, 128), tl.program_id(1) * 128 + tl.arange(0, 128), tl.arange(0, 64)
    a, b, acc = a + m[:, None] * size + k, b + k[:, None] * size + n, tl.zeros([128, 128], tl.float32)
    if FORM == "if":
        for start in range(0, size, 64):
            if tl.load(present + tl.program_id(0) * 64 + start // 64) != 0:
                acc = tl.dot(tl.load(a + start), tl.load(b + start * size), acc)
    elif FORM == "while":
        done = 0
        while done < size:
            acc = tl.dot(tl.load(a + done), tl.load(b + done * size), acc)
            done += 64
    else:
        for start in range(0, size, 64):
            left = tl.load(a + start, start + k[None, :] < size, 1.0)
            acc = tl.dot(left, tl.load(b + start * size, start + k[:, None] < size, 0.0), acc)
    tl.store(c + m[:, None] * size + n, acc)


@case
def loops_products() -> Call:
    a, b, c = (normal(4096, 4096) for _ in range(3))
    present = torch.randint(2, (32, 64), device="cuda", dtype=torch.int32)

    def call() -> None:
        for form in "if", "while", "fill":
            awkward_product[(32, 32)](c, a, b, present, 4096, form)

    return call


@triton.jit
def log_sum_exp(out: tl.tensor, x: tl.tensor, length: tl.tensor, BLOCK: tl.constexpr) -> None:
    top, total = tl.full([BLOCK], -1e30, tl.float32), tl.zeros([BLOCK], tl.float32)
    for start in range(0, length, BLOCK):
        n = start + tl.arange(0, BLOCK)
        part = tl.load(x + tl.program_id(0) * length + n, n < length, -float("inf")).to(tl.float32)
        higher = tl.maximum(top, part)
        top, total = higher, total * tl.exp(top - higher) + tl.exp(part - higher)
    highest = tl.max(top)
    tl.store(out + tl.program_id(0), highest + tl.log(tl.sum(total * tl.exp(top - highest))))


@triton.jit
def column_sums(out: tl.tensor, x: tl.tensor, rows: tl.tensor, columns: tl.tensor, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> None:
    n, total = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS), tl.zeros([ROWS, COLUMNS], tl.float32)
    for start in range(0, rows, ROWS):
        m = start + tl.arange(0, ROWS)[:, None]
        total += tl.load(x + (tl.program_id(1) * rows + m) * columns + n, m < rows, 0.0)
    tl.store(out + tl.program_id(1) * columns + n, tl.sum(total, 0))


@triton.jit
def embedding_bag(out: tl.tensor, table: tl.tensor, indices: tl.tensor, length: tl.tensor, D: tl.constexpr) -> None:
    d, total = tl.arange(0, D), tl.zeros([D], tl.float32)
    for n in range(length):
        total += tl.load(table + tl.load(indices + tl.program_id(0) * length + n) * D + d)
    tl.store(out + tl.program_id(0) * D + d, total)


@case
def loops_reductions() -> Call:
    x, out = normal(1 << 26), torch.empty(1 << 21, device="cuda")
    indices = torch.randint(1 << 17, (1 << 17,), device="cuda", dtype=torch.int32)

    def call() -> None:
        for rows, length, block in (2048, 32000, 1024), (128, 1 << 18, 2048), (1024, 50257, 512), (16384, 4096, 4096):
            log_sum_exp[(rows,)](out, x, length, block)
        column_sums[(1, 1024)](out, x, 784, 64, 8, 64)
        column_sums[(16, 64)](out, x, 512, 2048, 32, 128)
        embedding_bag[(2048,)](out, x, indices, 64, 512)

    return call
