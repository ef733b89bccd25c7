"""Compiles for an NVIDIA card: with tilego if it can, and else with Triton's own back end."""

import dataclasses
import json
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from triton.backends.compiler import Language
from triton.backends.nvidia.compiler import CUDABackend, get_ptxas

from . import _library
from ._errors import PassingError, TilegoError

Stage = Callable[[Any, dict[str, Any]], Any]

# Without a file named *.cubin, nobody who launches cubins by Triton's conventions can get hold of ours.
BINARY = "tilego"


class TritonsBackend(CUDABackend):
    @staticmethod
    def supports_target(target: object) -> bool:
        return True  # its base class has yielded the target to tilego


@dataclasses.dataclass(frozen=True)
class Assembled:
    """The code of a kernel's usual launch."""

    ptx: str
    cubin: bytes
    registers: int
    spills: int  # words of a thread


def pack(ir: str, code: Assembled) -> bytes:
    return b"\0".join([ir.encode(), json.dumps([code.ptx, code.registers, code.spills]).encode(), code.cubin])


def unpack(binary: bytes) -> tuple[str, Assembled | None]:
    """Undoes `pack`. A binary for the host is only Triton IR."""
    ir, *rest = binary.split(b"\0", 2)
    if not rest:
        return ir.decode(), None
    ptx, registers, spills = json.loads(rest[0])
    return ir.decode(), Assembled(ptx, rest[1], registers, spills)


def _assemble(ptx: str, arch: int) -> Assembled:
    target = re.findall(r"^\.target (\w+)", ptx, re.MULTILINE)[0]
    gpu = target if target.endswith("a") else f"sm_{arch}"
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(ptx)
        command = [get_ptxas(arch).path, "-v", f"--gpu-name={gpu}", source, "-o", cubin]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            kind = TilegoError if ", line " in done.stderr else PassingError
            raise kind(f"ptxas failed with status {done.returncode}: {done.stderr}")
        registers, stack = (int(re.findall(rf"(\d+) {what}", done.stderr)[0]) for what in ("registers", "bytes stack"))
        return Assembled(ptx, cubin.read_bytes(), registers, stack // 4)


class Stages:
    """The steps from Triton IR to the binary, for one kernel."""

    def __init__(self, tritons: Any, options: Any) -> None:
        self._backend, self._arch, self._options = tritons, tritons.target.arch, options
        self._ptx, self._binary = "", b""

    def _tritons(self, language: Language) -> dict[str, Stage]:
        stages: dict[str, Stage] = {}
        self._backend.add_stages(stages, self._backend.parse_options(dict(vars(self._options))), language)
        return stages

    def of_gluon(self) -> dict[str, Stage]:
        stages = self._tritons(Language.GLUON)
        assemble = stages.pop("cubin")

        def finish(ptx: str, metadata: dict[str, Any]) -> Any:
            metadata["refusal"] = "tilego does not compile Gluon."
            return assemble(ptx, metadata)

        return stages | {BINARY: finish}

    def of_triton(self) -> dict[str, Stage]:
        return {"ptx": self._compile, BINARY: self._finish}

    def _finish(self, ptx: str, metadata: dict[str, Any]) -> bytes:
        if ptx != self._ptx:
            raise TilegoError("a kernel's PTX cannot be overridden with tilego on, though its Triton IR can")
        return self._binary

    def _compile(self, module: Any, metadata: dict[str, Any]) -> str:
        ir, name = str(module), module.get_entry_func_name()
        try:
            self._ptx, shared = _library.compile_for(f"sm_{self._arch}", _library.source(name, ir, self._options))
            self._binary = pack(ir, _assemble(self._ptx, self._arch))
            metadata.update(name=name, shared=shared)
            return self._ptx
        except PassingError:
            raise  # since Triton's cache would keep a hand-over for good
        except TilegoError as error:
            metadata["refusal"] = str(error)
        *lowerings, assemble = self._tritons(Language.TRITON).values()
        for lower in lowerings:
            module = lower(module, metadata)
        self._ptx, self._binary = str(module), assemble(module, metadata)
        return self._ptx
