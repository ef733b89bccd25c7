import math
from pathlib import Path

import pytest
import torch
import triton
from scripts import run
from triton.tools.tensor_descriptor import TensorDescriptor

import kernels
import tilego_triton
from tilego_triton import _library


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.uint8])
@pytest.mark.parametrize("n", [1, 300])
def test_views_are_used_in_place(device: str, dtype: torch.dtype, n: int) -> None:
    x = (torch.arange(2 * n + 2) % 50).to(dtype)
    want = x.clone()
    want[1 : n + 1] += want[n + 1 : -1]
    kernels.add[(triton.cdiv(n, 128),)](x[1:], x[1:], x[n + 1 :], n, 128)
    assert torch.equal(x, want)


def test_scalars_and_tuples(device: str) -> None:
    out = torch.zeros(6, dtype=torch.float64)
    kernels.store_all[(1,)](out, (-3, 1, 2**40, 2**63, 0.25, True))
    assert out.tolist() == [-3, 1, 2**40, 2**63, 0.25, 1]


def test_libdevice(device: str) -> None:
    x, out = torch.linspace(-3, 3, 16), torch.empty(16)
    kernels.tanh[(1,)](out, x, 0.5)
    torch.testing.assert_close(out, torch.tanh(x / 2))


def test_one_kernel_takes_descriptors_with_either_padding(device: str) -> None:
    src = torch.arange(60.0).reshape(5, 12)
    for padding, fill in ("zero", 0), ("nan", math.nan), ("zero", 0):
        out, want = torch.ones(8, 16), torch.full((8, 16), float(fill))
        want[:5, :12] = src
        tiles = TensorDescriptor.from_tensor(out, [4, 8]), TensorDescriptor.from_tensor(src, [4, 8], padding)
        kernels.copy_tiles[(2, 2)](*tiles)
        torch.testing.assert_close(out, want, equal_nan=True)


@pytest.mark.skipif(not hasattr(TensorDescriptor, "round_f32_to_tf32"), reason="a later Triton added it")
def test_a_descriptor_rounds_to_tf32(device: str) -> None:
    row = [1 + 2**-11, 1 + 3 * 2**-11, -1 - 2**-11 - 2**-23, 3.4028e38, math.inf, math.nan, 0, 1]
    src, out = torch.tensor([row] * 4), torch.zeros(4, 8)
    tiles = TensorDescriptor.from_tensor(out, [4, 8]), TensorDescriptor.from_tensor(src, [4, 8], "zero", True)
    kernels.copy_tiles[(1, 1)](*tiles)
    want = torch.tensor([[1, 1 + 2**-9, -1 - 2**-10, math.inf, math.inf, math.nan, 0, 1]] * 4)
    torch.testing.assert_close(out, want, rtol=0, atol=0, equal_nan=True)


def test_autotune(device: str) -> None:
    configs = [triton.Config({"block": 32}, num_warps=1), triton.Config({"block": 128}, num_warps=2)]
    tuned = triton.autotune(configs, key=["n"], restore_value=["out"])(kernels.add)
    x = torch.ones(200)
    tuned[lambda meta: (triton.cdiv(200, meta["block"]),)](x, x, x, 200)
    assert tuned.best_config in configs
    assert x.tolist() == [2] * 200


def test_print_and_assert(device: str, capfd: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(tilego_triton.KernelAssertionError, match="not positive") as failure:
        kernels.positive[(1,)](torch.tensor([-7]))
    assert failure.value.filename == kernels.__file__
    assert 'tl.device_assert(value > 0, "not positive")' in str(failure.value)
    kernels.positive[(1,)](torch.tensor([5]))
    assert capfd.readouterr().out == "pid (0, 0, 0) idx () value: -7\npid (0, 0, 0) idx () value: 5\n"


def test_checked_mode_names_the_line(device: str) -> None:
    tilego_triton.enable(device, checked=True)
    with pytest.raises(tilego_triton.TilegoError, match=r"tl.store\(out, tl.load\(x \+ index\)\)"):
        kernels.load_at[(1,)](torch.zeros(1), torch.zeros(4), 4)


def test_the_cpu_keeps_to_its_arguments(device: str) -> None:
    if device != "cpu":
        pytest.skip("a GPU keeps Triton's rules, and the interpreter reports the load")
    out = torch.ones(1)
    kernels.load_at[(1,)](out, torch.ones(4), 1 << 30)
    assert out.item() == 0
    with pytest.raises(tilego_triton.KernelAssertionError, match="outside its buffer"):
        kernels.add[(1,)](out, torch.ones(4), torch.ones(4), 4, 128)


@pytest.mark.parametrize("checked", [False, True])
def test_a_table_of_pointers(device: str, checked: bool) -> None:
    tilego_triton.enable(device, checked=checked)
    out, elsewhere = torch.zeros(1), torch.tensor([3.0, 7.0])
    kernels.load_through[(1,)](out, torch.tensor([elsewhere[1:].data_ptr()]))
    assert out.item() == 7
    if checked or device not in ("cpu", "cuda"):
        with pytest.raises(tilego_triton.TilegoError, match="pointer_type"):
            kernels.load_through[(1,)](out, torch.tensor([0]))


def test_a_number_must_fit(device: str) -> None:
    with pytest.raises(tilego_triton.TilegoError, match="does not fit in float32"):
        kernels.store_all[(1,)](torch.zeros(1, dtype=torch.float64), (1e300,))


def test_what_libraries_ask(device: str) -> None:
    driver = triton.runtime.driver.active
    assert getattr(torch, driver.get_current_target().backend).is_available()
    assert driver.get_device_interface().current_device() == 0
    assert triton.testing.get_dram_gbps(0) > 0


def test_plain_inline_assembly_runs_everywhere(device: str) -> None:
    x = torch.linspace(-3, 3, 256, dtype=torch.float16)
    want = torch.tanh(x)
    kernels.fast_tanh[(1,)](x)
    torch.testing.assert_close(x, want, rtol=2e-3, atol=2e-3)


def test_other_inline_assembly_needs_a_gpu(device: str) -> None:
    out = torch.full((1,), -1, dtype=torch.int32)
    if device.startswith("cuda"):
        kernels.lane_id[(1,)](out)
        assert 0 <= out.item() < 32
    else:
        with pytest.raises(tilego_triton.TilegoError, match=r"(?s)inline assembly.*%laneid"):
            kernels.lane_id[(1,)](out)


def test_tensor_on_another_device(device: str) -> None:
    with pytest.raises(ValueError, match="argument x is on meta"):
        kernels.load_at[(1,)](torch.zeros(1), torch.zeros(4, device="meta"), 0)


def test_unknown_device() -> None:
    tilego_triton.enable("abacus")
    x = torch.ones(2)
    with pytest.raises(tilego_triton.TilegoError, match='unknown device "abacus"'):
        kernels.add[(1,)](x, x, x, 2, 2)
    tilego_triton.disable()


def test_a_later_triton_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    text = "tt.func public @k() { tt.novelty }"
    with pytest.raises(tilego_triton.TilegoError, match=r'unknown op "tt\.novelty"$'):
        _library.check("k", text)
    monkeypatch.setattr(triton, "__version__", "3.10.0")
    with pytest.raises(tilego_triton.TilegoError, match=r"This is Triton 3\.10\.0"):
        _library.check("k", text)


def test_switched_on_by_the_environment_and_refused_after_a_fork() -> None:
    script = """
import os, kernels, tilego_triton, torch
x = torch.ones(2)
kernels.add[(1,)](x, x, x, 2, 2)
if os.fork() == 0:
    try:
        kernels.add[(1,)](x, x, x, 2, 2)
    except tilego_triton.TilegoError as error:
        print("spawn" in str(error), flush=True)
    os._exit(0)
os.wait()
print(x.tolist())
"""
    assert run(script, TILEGO_TRITON="cpu") == "True\n[2.0, 2.0]\n"


def test_disable_goes_back_to_the_variable() -> None:
    script = """
import tilego_triton, triton
triton.runtime.driver.active.get_current_target()
tilego_triton.enable("interp"), tilego_triton.disable()
print(triton.runtime.driver.active.get_current_target().arch, "cpu" in triton.backends.backends)
"""
    assert run(script, TILEGO_TRITON="cpu") == "tilego-cpu True\n"


def test_a_worker_forked_before_the_first_launch_can_launch() -> None:
    script = """
import os, kernels, torch, triton
driver = triton.runtime.driver.active
driver.get_current_target(), driver.utils.get_device_properties(0)
x = torch.ones(2)
if os.fork() == 0:
    kernels.add[(1,)](x, x, x, 2, 2)
    print(x.tolist(), flush=True)
    os._exit(0)
os.wait()
"""
    assert run(script, TILEGO_TRITON="cpu") == "[2.0, 2.0]\n"


def test_ctrl_c_stops_a_kernel() -> None:
    script = """
import os, signal, threading, time, kernels, torch
rounds = torch.zeros(1, dtype=torch.int64)
def interrupt():
    while rounds.item() == 0:
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt).start()
try:
    kernels.count_forever[(1,)](rounds)
except KeyboardInterrupt:
    before, x = rounds.item(), torch.ones(2)
    kernels.add[(1,)](x, x, x, 2, 2)
    print(rounds.item() == before, x.tolist())
"""
    assert run(script, TILEGO_TRITON="cpu") == "True [2.0, 2.0]\n"


def test_a_compiled_model_trains_to_the_same_losses(tmp_path: Path) -> None:
    script = """
import copy, torch, tilego_triton._library
from torch import nn
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(20, 33), nn.LayerNorm(33), nn.GELU(), nn.Linear(33, 5), nn.LogSoftmax(1))
x, labels = torch.randn(24, 20), torch.arange(24) % 5
def losses(model):
    optimiser = torch.optim.SGD(model.parameters(), lr=0.5)
    for _ in range(4):
        optimiser.zero_grad()
        loss = nn.functional.nll_loss(model(x), labels)
        loss.backward()
        optimiser.step()
        yield loss.item()
compiled = torch.compile(copy.deepcopy(model), fullgraph=True, options={"cpu_backend": "triton"})
torch.testing.assert_close(list(losses(compiled)), list(losses(model)), rtol=1e-4, atol=0)
print(tilego_triton._library.open_device.cache_info().currsize)
"""
    assert run(script, TILEGO_TRITON="cpu", TORCHINDUCTOR_CACHE_DIR=str(tmp_path)) == "1\n"


def test_installed_but_off() -> None:
    script = """
import sys, triton
print(triton.backends.backends["tilego"].driver.is_active(), "tilego_triton._library" in sys.modules)
"""
    assert run(script) == "False False\n"
