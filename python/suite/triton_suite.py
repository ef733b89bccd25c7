"""A pytest plug-in for running Triton's own tests on tilego: docs/verification.md gives the command."""

import contextlib
import zlib
from collections import defaultdict
from pathlib import Path

import pytest
import torch
import triton._internal_testing


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--at-most", type=int, metavar="N", help="run a fixed sample of N cases of each test function")


def pytest_configure(config: pytest.Config) -> None:
    # Where the back end is NVIDIA's, many tests go on to look for Triton's choice of instructions in the PTX.
    triton._internal_testing.is_cuda = lambda: False
    # A few tests call these whatever the device, and test_matmul.py does so as it is imported.
    if not torch.cuda.is_available():
        torch.cuda.get_device_capability = lambda *_: (9, 0)
        torch.cuda.synchronize = lambda: None
        torch.cuda.device = contextlib.nullcontext


@pytest.fixture(autouse=True)
def adapted(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    name, device = request.node.name, request.config.getoption("--device")
    if name.startswith("test_inline_asm") and device == "cuda":  # they would skip on any back end but NVIDIA's own
        monkeypatch.setattr(request.module, "is_cuda", lambda: True)
    if name.startswith("test_preshuffle_scale"):  # it makes one operand on "cuda", whatever the device
        make = request.module.MXFP4Tensor
        monkeypatch.setattr(request.module, "MXFP4Tensor", lambda **given: make(**given | {"device": device}))


def excluded(device: str) -> set[str]:
    lines = Path(__file__).with_name("excluded.txt").read_text().splitlines()
    rows = [line.split(maxsplit=2) for line in lines if line and not line.startswith("#")]
    return {test for test, where, _reason in rows if where in ("all", device)}


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    functions = defaultdict(list)
    for item in items:
        functions[f"{item.path.name}::{item.name.partition('[')[0]}"].append(item)
    left_out = excluded(config.getoption("--device"))
    kept = {
        item
        for name, cases in functions.items()
        if name not in left_out
        for item in sorted(cases, key=lambda case: zlib.crc32(case.name.encode()))[: config.getoption("--at-most")]
    }
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]
