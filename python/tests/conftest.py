import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
import torch

import tilego_triton

DEVICES = os.environ.get("TILEGO_DEVICES", "cpu,interp,sim:sm_90" + ",cuda" * torch.cuda.is_available()).split(",")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory: pytest.TempPathFactory) -> None:
    os.environ["TRITON_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(params=DEVICES)
def device(request: pytest.FixtureRequest) -> Iterator[str]:
    """Switches to a tilego device, and makes new tensors where it can reach them."""
    tilego_triton.enable(request.param)
    with torch.device("cuda" if request.param.startswith("cuda") else "cpu"):
        yield request.param
    tilego_triton.disable()


@pytest.fixture(scope="session")
def tilego(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The command, built from the checkout."""
    path: Path = tmp_path_factory.mktemp("bin") / "tilego"
    subprocess.run(["go", "build", "-o", path, "./cmd/tilego"], cwd=Path(__file__).parents[2], check=True)
    return path
