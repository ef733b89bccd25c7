"""Writes the .ttir files in this folder with Triton's NVIDIA back end: run it with 3.6, and again with 3.9.

Each kernel is written three times: from Triton's front end, after its passes, and in the generic syntax.
"""

import re
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend


@triton.jit
def descriptors(out: tl.tensor, src: tl.tensor) -> None:
    row = tl.program_id(0) * 2
    tile = src.load([row, 0])
    out.store([row, 0], tl.where(tile == tile, tile + src.shape[0], -1))


@triton.jit
def addresses(out: tl.tensor, table: tl.tensor, src: tl.tensor) -> None:
    i = tl.arange(0, 4)
    tl.store(table + i, (src + 3 - i).to(tl.int64))
    tl.debug_barrier()
    tl.store(out + i, tl.load(tl.load(table + i).to(tl.pointer_type(tl.float32, 0))) + tl.load(src))


@triton.jit
def reports(src: tl.tensor, limit: tl.int32) -> None:
    x = tl.load(src + tl.arange(0, 2))
    tl.device_print("100%")
    tl.device_print("x", x)
    tl.device_print("two", x.to(tl.uint8), x[:, None] / 2)
    tl.device_print("hex", limit, hex=True)
    tl.device_assert(x < limit, "x is too large")


@triton.jit
def assembly(out: tl.tensor, src: tl.tensor) -> None:
    i = tl.arange(0, 8)
    y = tl.inline_asm_elementwise("not.b32 $0, $1;", "=r,r", [tl.load(src + i)], tl.int8, is_pure=True, pack=4)
    tl.store(out + i, y)


@triton.jit
def _collatz(n: tl.tensor) -> tl.tensor:
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@triton.jit
def _sign(n: tl.tensor) -> tl.tensor:
    if n < 0:
        return -1
    return 1


@triton.jit
def sampler(out: tl.tensor, total: tl.tensor, src: tl.tensor, n: tl.int32) -> None:
    if tl.program_id(1) > 0:
        return
    block = tl.make_block_ptr(src, (n, 16), (16, 1), (0, 0), (16, 16), (1, 0))
    acc = tl.zeros((16, 16), tl.float32)
    for _ in range(0, n, 16):
        x = tl.load(block, boundary_check=(0,), padding_option="zero", eviction_policy="evict_first")
        acc = tl.dot(x.T, x, acc)
        block = tl.advance(block, (16, 0))
    sums = tl.clamp(tl.cumsum(tl.sum(acc, 1), reverse=True), 100.0, 4000.0, tl.PropagateNan.ALL)
    tl.store(out + tl.arange(0, 16), sums * _sign(-n), cache_modifier=".cs")
    tl.atomic_max(total, _collatz(n), sem="relaxed", scope="sys")


@triton.jit
def recent(out: tl.tensor_descriptor, flags: tl.tensor, cell: tl.tensor, src: tl.const) -> None:
    i = tl.arange(0, 4)
    tl.extra.cuda.gdc_wait()
    tl.atomic_store(flags + i, i + 1, mask=i < 3)
    tl.atomic_store(cell, tl.atomic_load(cell, sem="relaxed") + 0.5)
    tl.debug_barrier()
    seen = tl.atomic_poll(flags + i, (i + 1) % 4)
    x = tl.load(src + i, cache_modifier=".cv")
    out.store([0], tl.fdiv(-x, 2.0, approx=True) + tl.atomic_load(flags + i, mask=seen))
    tl.extra.cuda.gdc_launch_dependents()


RECENT = {recent: "tensordesc<fp32[4]> *i32 *fp32 *kfp32"}
SIGNATURES = {
    descriptors: "tensordesc<fp32[2,4]> tensordesc<fp32[2,4]>",
    addresses: "*fp32 *i64 *fp32",
    reports: "*i32 i32",
    assembly: "*i8 *i8",
    sampler: "*fp32 *i32 *fp16 i32",
}


def generic(path: Path) -> str:
    """MLIR falls back to the generic syntax for a module that is invalid, as one with an unfinished function is."""
    context = ir.context()
    ir.load_dialects(context)
    module, builder = ir.parse_mlir_module(str(path), context), ir.builder(context)
    unfinished = builder.get_or_insert_function(module, "unfinished", builder.get_function_ty([], []), "private", False)
    module.push_back(unfinished)
    unfinished.add_entry_block()
    text = module.str().replace(str(path), path.name)
    return re.sub(r' *"tt.func"[^\n]*"unfinished".*?\}\)[^\n]*\n', "", text, flags=re.DOTALL)


def write(kernel: Any, signature: str) -> None:
    target = GPUTarget("cuda", 90, 32)
    options = make_backend(target).parse_options({"debug": kernel is reports, "sanitize_overflow": False})
    source = ASTSource(kernel, dict(zip(kernel.arg_names, signature.split(), strict=True)))
    stages = triton.compile(source, target, options.__dict__).asm
    here = Path(__file__).resolve().parent
    for form, stage in ("source", "source"), ("kernel", "ttir"):
        text = re.sub(r'"/[^"]*/(triton/language/|generate.py)', r'"\1', stages[stage])
        (here / f"{kernel.__name__}.{form}.ttir").write_text(text)
    (here / f"{kernel.__name__}.generic.ttir").write_text(generic(here / f"{kernel.__name__}.source.ttir"))


if __name__ == "__main__":
    for pair in (SIGNATURES if triton.__version__.startswith("3.6") else RECENT).items():
        write(*pair)
