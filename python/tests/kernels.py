import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.language.extra import libdevice


@triton.jit
def add(out: tl.tensor, x: tl.tensor, y: tl.tensor, n: int, block: tl.constexpr) -> None:
    i = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.jit
def tanh(out: tl.tensor, x: tl.tensor, scale: float) -> None:
    i = tl.arange(0, 16)
    tl.store(out + i, libdevice.tanh(tl.load(x + i) * scale))


@triton.jit
def copy_tiles(out: tl.tensor_descriptor, src: tl.tensor_descriptor) -> None:
    corner = [tl.program_id(0) * 4, tl.program_id(1) * 8]
    out.store(corner, src.load(corner))


@triton.jit
def store_all(out: tl.tensor, values: tl.tuple) -> None:
    for i in tl.static_range(len(values)):
        tl.store(out + i, values[i])


@triton.jit(debug=True)
def positive(x: tl.tensor) -> None:
    value = tl.load(x)
    tl.device_print("value", value)
    tl.device_assert(value > 0, "not positive")


@triton.jit
def load_at(out: tl.tensor, x: tl.tensor, index: int) -> None:
    tl.store(out, tl.load(x + index))


@triton.jit
def load_through(out: tl.tensor, table: tl.tensor) -> None:
    tl.store(out, tl.load(tl.load(table).to(tl.pointer_type(tl.float32))))


@triton.jit
def fast_tanh(x: tl.tensor) -> None:
    at = x + tl.arange(0, 256)
    tl.store(at, tl.inline_asm_elementwise("tanh.approx.f16x2 $0, $1;", "=r,r", [tl.load(at)], tl.float16, True, 2))


@triton.jit
def lane_id(out: tl.tensor) -> None:
    tl.store(out, tl.inline_asm_elementwise("mov.u32 $0, %laneid;", "=r", [], tl.int32, is_pure=True, pack=1))


@triton.jit
def count_forever(rounds: tl.tensor) -> None:
    while tl.atomic_add(rounds, 1) >= 0:
        pass


@triton.jit
def product(out: tl.tensor, x: tl.tensor, y: tl.tensor, k: int, size: tl.constexpr) -> None:
    i, step = tl.arange(0, size), tl.arange(0, 32)
    total = tl.zeros((size, size), tl.float32)
    for start in range(0, k, 32):
        left = tl.load(x + i[:, None] * k + start + step)
        total += tl.dot(left, tl.load(y + (start + step[:, None]) * size + i))
    tl.store(out + i[:, None] * size + i, total)


@triton.jit(debug=True)
def look_up(out: tl.tensor, x: tl.tensor, index: tl.tensor) -> None:
    at = tl.load(index)
    tl.device_assert(at < 4, "no such row")
    tl.store(out, tl.load(x + at))


@triton.jit
def dependent_increment(x: tl.tensor) -> None:
    at = x + tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.extra.cuda.gdc_launch_dependents()
    tl.extra.cuda.gdc_wait()
    tl.store(at, tl.load(at) + 1)


@triton.jit
def meet(count: tl.tensor) -> None:
    tl.atomic_add(count, 1)
    while tl.atomic_add(count, 0) < tl.num_programs(0):
        pass


@tl.core.extern
def llvm_floor(x: tl.tensor, _semantic: object = None) -> tl.tensor:
    symbols = {(tl.float32,): ("llvm.floor.f32", tl.float32)}
    return tl.core.extern_elementwise("", "", [x], symbols, is_pure=True, _semantic=_semantic)


@triton.jit
def floor_by_llvm(out: tl.tensor) -> None:
    tl.store(out, llvm_floor(tl.load(out) + 1.5))


@gluon.jit
def gluon_increment(x: tl.tensor) -> None:
    at = x + gl.arange(0, 128, gl.BlockedLayout([1], [32], [4], [0]))
    gl.store(at, gl.load(at) + 1)
