"""Triton's view of the compiler. It stops at Triton IR: code is made in Go at the first launch."""

import dataclasses
import hashlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from triton._C.libtriton import ir, passes
from triton.backends.compiler import BaseBackend, GPUTarget

BACKEND = "tilego"

# Triton wants a kernel's resources before its code exists, and callers divide by them to size grids.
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

    # The vendors' tuning options are accepted, so that kernels written for them run, and change nothing.
    num_ctas: int = 1
    maxnreg: int | None = None
    ptx_version: int | None = None
    ptx_options: str | None = None
    enable_reflect_ftz: bool = False
    launch_pdl: bool = False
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

    launch_cooperative_grid: bool = False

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


def _hand_over(module: Any, metadata: dict[str, Any]) -> bytes:
    from . import _library

    text = str(module)
    # Without a while loop no program can wait for another, so it does not matter whether all run at once.
    if metadata["launch_cooperative_grid"] and "scf.while" in text:
        raise ValueError("tilego has no cooperative grids: a program may wait only for one that has started")
    metadata.update(name=module.get_entry_func_name(), shared=NOMINAL_SHARED_BYTES)
    _library.check(metadata["name"], text)
    return text.encode()


class TilegoBackend(BaseBackend):
    binary_ext = BACKEND

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        from . import _inductor

        return bool(target.backend == BACKEND or (target.backend == "cpu" and _inductor.host_is_free()))

    def hash(self) -> str:
        with open(__file__, "rb") as source:
            return hashlib.sha256(source.read()).hexdigest()

    def parse_options(self, options: dict[str, Any]) -> Options:
        from triton import knobs

        known = {name: value for name, value in options.items() if name in Options.__dataclass_fields__}
        defaults = {
            "arch": self.target.arch,
            "enable_fp_fusion": knobs.language.default_fp_fusion,
            # As in Triton on Hopper, fp8 products may be summed with less precision unless the kernel says otherwise.
            "max_num_imprecise_acc_default": 2**30,
        }
        given = {name: value for name, value in known.items() if value is not None}
        if getattr(knobs.language, "force_disable_fp_fusion", False):
            given["enable_fp_fusion"] = False
        return Options(**defaults | given)

    def add_stages(self, stages: dict[str, Callable[..., Any]], options: Options, language: Any) -> None:
        if language.name != "TRITON":
            raise ValueError("tilego compiles Triton kernels, not Gluon")
        stages.update({"ttir": _simplify, BACKEND: _hand_over})

    def load_dialects(self, context: Any) -> None:
        pass

    def get_module_map(self) -> dict[str, ModuleType]:
        from triton.language.extra.cuda import libdevice

        return {"triton.language.extra.libdevice": libdevice}

    def get_codegen_implementation(self, options: Options) -> dict[str, Callable[..., Any]]:
        from ._fp8 import convert_e4b15

        return {"min_dot_size": lambda *_: (1, 1, 1), "convert_custom_types": convert_e4b15}

    def pack_metadata(self, metadata: Any) -> tuple[()]:
        return ()
