"""The plug-in in place of NVIDIA's back end. Compiling needs no card, but launching does."""

import logging
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
import torch
import triton
from scripts import run
from triton.backends.compiler import GPUTarget
from triton.experimental.gluon._runtime import GluonASTSource

import kernels
import tilego_triton
from tilego_triton import _library, _stats
from tilego_triton._card import unpack

needs_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(autouse=True)
def switched_on(monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    monkeypatch.delenv("TILEGO_TRITON", raising=False)  # or disable would go back to it
    tilego_triton.enable("cuda")
    yield
    tilego_triton.disable()


def compiled(kernel: Any, types: str, *constants: int, **options: object) -> Any:
    names, kinds = kernel.arg_names, types.split() + ["constexpr"] * len(constants)
    aligned = {(i,): [["tt.divisibility", 16]] for i in range(len(types.split()))}
    source = GluonASTSource if kernel.is_gluon() else triton.compiler.ASTSource
    values = dict(zip(reversed(names), reversed(constants), strict=False))
    described = source(kernel, dict(zip(names, kinds, strict=True)), values, aligned)
    return triton.compile(described, target=GPUTarget("cuda", 90, 32), options=options)


def resources(kernel: Any) -> tuple[int, int]:
    _, code = unpack(kernel.kernel)
    assert code and code.ptx == kernel.asm["ptx"] and code.cubin.startswith(b"\x7fELF")
    return code.registers, code.spills


def test_a_kernel_says_what_it_takes() -> None:
    kernel = compiled(kernels.product, "*fp32 *fp16 *fp16 i32", 128)
    assert "wgmma" in kernel.asm["ptx"] and ".entry product_kernel" in kernel.asm["ptx"]
    assert kernel.metadata.shared >= 2 * 2 * 128 * 32 * 2
    registers, spills = resources(kernel)
    assert registers > 64 and spills == 0
    assert not any(name.endswith(".cubin") for name in kernel.metadata_group)


def test_maxnreg() -> None:
    registers, spills = resources(compiled(kernels.product, "*fp32 *fp32 *fp32 i32", 32, num_warps=1, maxnreg=32))
    assert registers <= 32 and spills > 0


def test_a_tile_that_would_spill_hopelessly() -> None:
    with pytest.raises(triton.OutOfResources, match="smaller tiles"):
        compiled(kernels.product, "*fp32 *fp16 *fp16 i32", 512, num_warps=4, maxnreg=255)


def test_no_load_passes_gdc_wait() -> None:
    ptx = compiled(kernels.dependent_increment, "*fp32", launch_pdl=True).asm["ptx"]
    assert ptx.index("griddepcontrol.wait") < ptx.index("ld.global") and "ld.global.nc" not in ptx


def test_an_assertion_can_abort() -> None:
    assert "call __assertfail" in compiled(kernels.look_up, "*fp32 *fp32 *i64", debug=True).asm["ptx"]


@pytest.mark.parametrize(("kernel", "why"), [(kernels.gluon_increment, "Gluon"), (kernels.floor_by_llvm, "llvm.floor")])
def test_triton_compiles_the_rest(kernel: Any, why: str) -> None:
    made = compiled(kernel, "*fp32")
    assert why in made.metadata.refusal
    assert "LLVM" in made.asm["ptx"] and made.kernel.startswith(b"\x7fELF")


def test_switching_off_leaves_nothing_behind(monkeypatch: pytest.MonkeyPatch) -> None:
    from torch._inductor.codecache import CacheBase

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(name="card", gcnArchName=""))
    ours, inductors_key = compiled(kernels.load_at, "*fp32 *fp32 i32"), CacheBase.get_system()["hash"]
    tilego_triton.disable()
    assert "cubin" in compiled(kernels.load_at, "*fp32 *fp32 i32").asm and "cubin" not in ours.asm
    assert CacheBase.get_system()["hash"] != inductors_key


def test_a_passing_failure_is_no_reason_to_hand_over(monkeypatch: pytest.MonkeyPatch) -> None:
    with monkeypatch.context() as forked:
        forked.setitem(_library._functions(), "compile", _library._refuse_after_fork)
        with pytest.raises(tilego_triton.TilegoError, match="forked"):
            compiled(kernels.add, "*fp32 *fp32 *fp32 i32", 64)
    assert not compiled(kernels.add, "*fp32 *fp32 *fp32 i32", 64).metadata.refusal


def test_inductor_keeps_the_driver(monkeypatch: pytest.MonkeyPatch) -> None:
    from torch._inductor.runtime.triton_helpers import set_driver_to_gpu

    before = triton.runtime.driver.active
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    set_driver_to_gpu()
    assert triton.runtime.driver.active is before


@pytest.mark.parametrize("wanted", [False, True])
def test_inductor_gets_a_cubin_if_it_wants_one(wanted: bool, monkeypatch: pytest.MonkeyPatch) -> None:
    from torch._inductor.runtime import hints, triton_heuristics

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    signature = dict(zip(kernels.load_at.arg_names, ["*fp32", "*fp32", "i32"], strict=True))
    card = hints.DeviceProperties("cuda", 0, multi_processor_count=132, cc=90, warp_size=32)
    meta = {"signature": signature, "device": card, "constants": {}, "configs": [{}]}
    tuner = triton_heuristics.template(1, 4, meta, inductor_meta={"store_cubin": wanted})(kernels.load_at)
    made = tuner._precompile_config(tuner.configs[0]).kernel
    assert ("cubin" in made.asm) == wanted and ("LLVM" in made.asm["ptx"]) == wanted


def test_the_launcher_in_c(monkeypatch: pytest.MonkeyPatch) -> None:
    def as_if_on_a_card(t: torch.Tensor) -> object:
        return SimpleNamespace(is_cuda=True, data_ptr=t.data_ptr, untyped_storage=t.untyped_storage)

    tilego_triton.enable("cpu")
    x, out, seen = torch.arange(32.0), torch.zeros(16), list[object]()
    kernel = kernels.tanh.warmup(out, x, 0.5, grid=(1,))
    kernel._init_handles()
    launch = partial(kernel.run.quickened(), 1, 1, 1, 0, kernel.function, (), "metadata")
    launch(None, None, out, x, 1.0)
    launch(seen.append, None, out, x, 2.0)
    assert seen == ["metadata"] and torch.allclose(out, torch.tanh(2 * x[:16]))
    with pytest.raises(struct.error):
        launch(None, None, as_if_on_a_card(out), as_if_on_a_card(x), "no number")

    monkeypatch.delattr(type(kernel.run), "_words")  # so that the general way would fail
    launch(triton.knobs.HookChain(), None, as_if_on_a_card(out), as_if_on_a_card(x[16:]), 0.01)
    torch.testing.assert_close(out, torch.tanh(x[16:] / 100))
    with pytest.raises(tilego_triton.KernelAssertionError, match="outside its buffer"):
        launch(None, None, as_if_on_a_card(torch.zeros(8)), as_if_on_a_card(x), 1.0)


@needs_card
def test_hand_overs_run_and_are_counted(caplog: pytest.LogCaptureFixture, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_stats, "_counts", {"tilego": 0, "triton": 0})
    x = torch.ones(128, device="cuda")
    with caplog.at_level(logging.WARNING):
        kernels.add[(1,)](x, x, x, 128, 512)
        kernels.gluon_increment[(1,)](x)
        kernels.floor_by_llvm[(1,)](x)
    assert x[:2].tolist() == [4, 3]
    assert tilego_triton.stats() == {"tilego": 1, "triton": 2}
    assert ["gluon_increment" in message for message in caplog.messages] == [True]


@needs_card
def test_launches_follow_the_current_stream() -> None:
    x, graph = torch.ones(128, device="cuda"), torch.cuda.CUDAGraph()
    kernels.add[(1,)](x, x, x, 128, 128)
    with torch.cuda.graph(graph):  # it captures only what is launched on its own stream
        kernels.add[(1,)](x, x, x, 128, 128)
    graph.replay()
    graph.replay()
    assert x.tolist() == [8] * 128


@needs_card
def test_dependent_launches_keep_their_order() -> None:
    x = torch.zeros(4096 * 1024, device="cuda")
    for _ in range(200):
        kernels.dependent_increment[(4096,)](x, launch_pdl=True)
    assert x.unique().tolist() == [200]


@needs_card
def test_a_cooperative_grid_runs_at_once_or_not_at_all() -> None:
    count, cores = (
        torch.zeros(1, dtype=torch.int32, device="cuda"),
        torch.cuda.get_device_properties(0).multi_processor_count,
    )
    kernels.meet[(2 * cores,)](count, launch_cooperative_grid=True)
    assert count.item() == 2 * cores
    with pytest.raises(tilego_triton.TilegoError, match="COOPERATIVE_LAUNCH_TOO_LARGE"):
        kernels.meet[(100 * cores,)](count, launch_cooperative_grid=True)


@needs_card
@pytest.mark.parametrize("how", ["captured", "inductor"])
def test_an_assertion_that_nobody_waits_for_aborts(how: str, tmp_path: Path) -> None:
    script = """
import os, kernels, torch
x, index = torch.ones(4, device="cuda"), torch.zeros(1, dtype=torch.int64, device="cuda")
if os.environ["HOW"] == "captured":
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernels.look_up[(1,)](x, x, index)
    again = graph.replay
else:
    again = torch.compile(lambda: x[index] + 1)
again(), index.fill_(9), torch.cuda.synchronize()
try:
    again(), torch.cuda.synchronize()
except RuntimeError as error:
    print("device-side assert" in str(error), flush=True)
os._exit(0)
"""
    assert run(script, HOW=how, TILEGO_TRITON="cuda", TORCHINDUCTOR_CACHE_DIR=str(tmp_path)) == "True\n"


@needs_card
def test_torch_compile_with_workers_graphs_and_a_users_kernel(tmp_path: Path) -> None:
    script = """
import kernels, tilego_triton, torch
from torch._inductor.async_compile import AsyncCompile
AsyncCompile.wait_pool_ready()
def model(x, w):
    y = torch.empty_like(x)
    kernels.add[(64,)](y, x, x, x.numel(), 128)
    return torch.softmax(y @ w, 1).tanh()
x, w = torch.randn(64, 128, device="cuda"), torch.randn(128, 64, device="cuda")
compiled = torch.compile(model, fullgraph=True, mode="reduce-overhead")
for _ in range(4):
    torch.testing.assert_close(compiled(x, w), torch.softmax(2 * x @ w, 1).tanh())
counts = tilego_triton.stats()
print(counts["tilego"] >= 2, counts["triton"])
"""
    assert run(script, TORCHINDUCTOR_CACHE_DIR=str(tmp_path)) == "False 0\n"
    assert run(script, TORCHINDUCTOR_CACHE_DIR=str(tmp_path), TILEGO_TRITON="cuda") == "True 0\n"


@needs_card
def test_cpp_wrapper_goes_to_triton(tmp_path: Path) -> None:
    script = """
import tilego_triton, torch
x = torch.randn(64, 128, device="cuda")
compiled = torch.compile(lambda x: x.softmax(1) + 1, options={"cpp_wrapper": True})
torch.testing.assert_close(compiled(x), x.softmax(1) + 1)
print(tilego_triton.stats()["tilego"], tilego_triton.stats()["triton"] > 0)
"""
    assert run(script, TORCHINDUCTOR_CACHE_DIR=str(tmp_path), TILEGO_TRITON="cuda") == "0 True\n"
