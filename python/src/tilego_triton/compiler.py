"""Triton's view of the compiler. For the host it stops at Triton IR, and code is made at the first launch."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from triton._C.libtriton import ir, passes
from triton.backends.compiler import BaseBackend, GPUTarget

from . import _switch

BACKEND = "tilego"

# Triton wants a kernel's resources on the host too, and callers divide by them to size grids.
NOMINAL_SHARED_BYTES = 1024
NOMINAL_REGISTERS = 64


@dataclasses.dataclass(frozen=True)
class Options:
    num_warps: int = 4
    num_stages: int = 3
    enable_fp_fusion: bool = True
    debug: bool = False
    sanitize_overflow: bool = True
    default_dot_input_precision: str = "tf32"
    allowed_dot_input_precisions: tuple[str, ...] = ("tf32", "tf32x3", "ieee", "bf16x3", "bf16x6")
    max_num_imprecise_acc_default: int = 0
    supported_fp8_dtypes: tuple[str, ...] = ("fp8e4b15", "fp8e4b8", "fp8e4nv", "fp8e5", "fp8e5b16")
    deprecated_fp8_dot_operand_dtypes: tuple[str, ...] = ()
    backend_name: str = BACKEND
    arch: str = ""
    warp_size: int = 32
    ir_override: str | None = None
    maxnreg: int | None = None
    launch_pdl: bool = False
    launch_cooperative_grid: bool = False
    refusal: str = ""  # a compiled kernel's metadata says here why Triton's own back end made it

    # The vendors' other tuning options are accepted, so that their kernels run, and change nothing.
    num_ctas: int = 1
    ptx_version: int | None = None
    ptx_options: str | None = None
    enable_reflect_ftz: bool = True
    enable_iisan: bool = False
    extern_libs: Any = None
    instrumentation_mode: str = ""
    fpsan_homomorphic_casts: bool = False
    sched4reg: bool = False
    clc: bool = False
    min_shared_mem: int | None = None
    allow_flush_denorm: bool = False
    waves_per_eu: int = 0
    matrix_instr_nonkdim: int = 0
    kpack: int = 1

    def __post_init__(self) -> None:
        if self.num_warps <= 0 or self.num_warps & (self.num_warps - 1):
            raise AssertionError("num_warps must be a power of 2")  # as from Triton's own back ends

    def hash(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()


def _simplify(module: Any, metadata: dict[str, Any]) -> Any:
    """Triton's target-independent passes. Block pointers and descriptors stay whole: tilego gains by them."""
    manager = ir.pass_manager(module.context)
    passes.common.add_inliner(manager)
    passes.common.add_canonicalizer(manager)
    passes.ttir.add_combine(manager)
    passes.ttir.add_reorder_broadcast(manager)
    passes.common.add_cse(manager)
    passes.common.add_symbol_dce(manager)
    passes.ttir.add_loop_unroll(manager)
    manager.run(module, "make_ttir")
    return module


def _check_for_host(module: Any, metadata: dict[str, Any]) -> bytes:
    from . import _library

    text = str(module)
    # Without a while loop no program can wait for another, so it does not matter whether all run at once.
    if metadata["launch_cooperative_grid"] and "scf.while" in text:
        raise ValueError("the host has no cooperative grids: a program may wait only for one that has started")
    metadata.update(name=module.get_entry_func_name(), shared=NOMINAL_SHARED_BYTES)
    _library.check(metadata["name"], text)
    return text.encode()


@functools.cache
def _fingerprint() -> str:
    files = sorted(path for path in Path(__file__).parent.iterdir() if path.suffix in (".py", ".so"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


class TilegoBackend(BaseBackend):
    binary_ext = BACKEND

    def __init__(self, target: GPUTarget) -> None:
        super().__init__(target)
        self._tritons = None  # back end for the same card
        if target.backend != "cpu" and isinstance(target.arch, int):
            from ._card import TritonsBackend

            self._tritons = TritonsBackend(GPUTarget("cuda", target.arch, target.warp_size))

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        from . import _inductor

        if target.backend == "cuda":
            return _switch.takes_card()
        return bool(target.backend == BACKEND or (target.backend == "cpu" and _inductor.host_is_free()))

    def hash(self) -> str:
        return f"{_fingerprint()}-{self._tritons.hash()}" if self._tritons else _fingerprint()

    def parse_options(self, options: dict[str, Any]) -> Options:
        from triton import knobs

        known = {name: value for name, value in options.items() if name in Options.__dataclass_fields__}
        defaults = {
            "arch": self.target.arch,
            "enable_fp_fusion": knobs.language.default_fp_fusion,
            # As in Triton on Hopper, fp8 products may be summed with less precision unless the kernel says otherwise.
            "max_num_imprecise_acc_default": 2**30,
        }
        if self._tritons:
            defaults |= {"arch": f"sm{self.target.arch}", "backend_name": "cuda"}
        given = {name: value for name, value in known.items() if value is not None}
        if getattr(knobs.language, "force_disable_fp_fusion", False):
            given["enable_fp_fusion"] = False
        return Options(**defaults | given)

    def add_stages(self, stages: dict[str, Callable[..., Any]], options: Options, language: Any) -> None:
        from triton import knobs

        if knobs.compilation.store_binary_only:
            raise ValueError("TRITON_STORE_BINARY_ONLY keeps only the vendors' binaries: unset it to use tilego")
        if self._tritons:
            from ._card import Stages

            card = Stages(self._tritons, options)
            stages.update({"ttir": _simplify} | card.of_triton() if language.name == "TRITON" else card.of_gluon())
        elif language.name == "TRITON":
            stages.update({"ttir": _simplify, BACKEND: _check_for_host})
        else:
            raise ValueError("Gluon runs only on an NVIDIA card, where Triton's own back end compiles it")

    def load_dialects(self, context: Any) -> None:
        if self._tritons:
            self._tritons.load_dialects(context)

    def get_target_name(self, options: Options) -> str:
        return f"cuda:{self.target.arch}"

    def get_module_map(self) -> dict[str, ModuleType]:
        from triton.language.extra.cuda import libdevice

        return {"triton.language.extra.libdevice": libdevice}

    def get_codegen_implementation(self, options: Options) -> dict[str, Callable[..., Any]]:
        from ._fp8 import convert_e4b15

        return {"min_dot_size": lambda *_: (1, 1, 1), "convert_custom_types": convert_e4b15}

    def pack_metadata(self, metadata: Any) -> Any:
        return self._tritons.pack_metadata(metadata) if self._tritons else ()
