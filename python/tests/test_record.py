import json
import subprocess
import zipfile
from pathlib import Path
from typing import Any

import pytest
import torch
import triton
from triton.tools.tensor_descriptor import TensorDescriptor

import kernels
import tilego_triton


def header(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("launch.json"))


def test_recordings_replay(device: str, tilego: Path, tmp_path: Path) -> None:
    x, out = torch.arange(64.0), torch.zeros(8, 16)
    tiles = TensorDescriptor.from_tensor(out, [4, 8]), TensorDescriptor(x, [5, 12], [12, 1], [4, 8], "nan")
    with tilego_triton.record(tmp_path):
        kernels.add[(1,)](x[1:], x[1:], x[32:], 20, 32)
        kernels.tanh[(1,)](out, x, 0.1)
        kernels.copy_tiles[(2, 2)](*tiles)
        kernels.store_all[(1,)](out, (-3, 2**63, 0.1, True))
    files = sorted(tmp_path.iterdir())
    assert [file.stem for file in files] == ["add-0000", "copy_tiles-0002", "store_all-0003", "tanh-0001"]
    assert [header(file)["tolerance"] for file in files] == [None, None, None, 1e-5]
    assert [(arg["buffer"], arg["offset"]) for arg in header(files[0])["args"][:3]] == [("out", 4)] * 2 + [("out", 128)]
    assert b'loc("kernels.py":' in zipfile.Path(files[0], "kernel.ttir").read_bytes()
    for form in [], ["--source"]:
        subprocess.run([tilego, "replay", "--device", "interp", *form, *files], check=True)


def test_only_the_chosen_configuration_is_recorded(device: str, tmp_path: Path) -> None:
    tuned = triton.autotune([triton.Config({"block": 32}), triton.Config({"block": 64})], key=[])(kernels.add)
    x = torch.ones(32)
    with tilego_triton.record(tmp_path, tolerance=0.5):
        tuned[(1,)](torch.empty(32), x, x, 32)
    assert [header(file)["tolerance"] for file in tmp_path.iterdir()] == [0.5]


def test_a_failed_launch_is_recorded(device: str, tilego: Path, tmp_path: Path) -> None:
    with tilego_triton.record(tmp_path), pytest.raises(tilego_triton.KernelAssertionError):
        kernels.positive[(1,)](torch.tensor([0]))
    replay = subprocess.run([tilego, "replay", "--device", "interp", *tmp_path.iterdir()], capture_output=True)
    assert b"not positive" in replay.stdout


def test_refusals_leave_no_file(device: str, tmp_path: Path) -> None:
    x = torch.ones(1)
    with tilego_triton.record(tmp_path):
        with pytest.raises(tilego_triton.RecordError, match="uses an address as data"):
            kernels.load_through[(1,)](x, torch.tensor([x.data_ptr()]))
        with pytest.raises(ValueError, match="tolerance"), tilego_triton.record(tmp_path, tolerance=-1):
            pass
    assert not list(tmp_path.iterdir())
