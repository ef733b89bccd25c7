"""Runs the tutorials in the folder that TRITON_TUTORIALS names, without their benchmarks, and checks their answers."""

import os
import runpy
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import pytest
import torch
import triton.testing


def run(number: str) -> dict[str, Any]:
    (path,) = Path(os.environ["TRITON_TUTORIALS"]).glob(f"{number}-*.py")
    with mock.patch.object(triton.testing.Mark, "run"), mock.patch.dict(sys.modules, tabulate=mock.Mock()):
        return runpy.run_path(str(path))


def test_vector_add() -> None:
    names = run("01")
    assert torch.equal(names["output_triton"], names["output_torch"])


def test_softmax() -> None:
    names = run("02")
    torch.testing.assert_close(names["y_triton"], names["y_torch"])


def test_matmul() -> None:
    names = run("03")
    torch.testing.assert_close(names["triton_output"], names["torch_output"], atol=1e-2, rtol=0)


def test_dropout() -> None:
    names = run("04")
    x = torch.rand(100_000, device=names["DEVICE"]) + 1
    keep = (x > 1.5).to(torch.int32)
    torch.testing.assert_close(names["dropout"](x, keep, 0.5), 2 * x * keep)
    first, again, other = (names["seeded_dropout"](x, 0.25, seed) for seed in (123, 123, 512))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert (first == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    torch.testing.assert_close(first, x / 0.75 * (first != 0))


def test_layer_norm() -> None:
    run("05")["test_layer_norm"](300, 1000, torch.float16)  # it asserts, and has done so once as it was loaded


@pytest.mark.parametrize("head", [64, 128])
@pytest.mark.parametrize(("mode", "provider"), [("bwd", "triton-fp16"), ("fwd", "triton-fp8")])
def test_attention(head: int, mode: str, provider: str) -> None:
    run("06")["test_op"](1, 2, 1024, head, True, False, mode, provider)
