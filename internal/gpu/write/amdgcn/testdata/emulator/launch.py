"""Loads code objects as ROCm does, from their own headers and metadata, and runs them on tinygrad's emulator."""

import ctypes
import io
import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import msgpack
from elftools.elf.elffile import ELFFile
from test.mockgpu.amd import emu

GPU = os.environ["EMULATED_GPU"]
ARCHITECTURE = {"gfx9": "cdna", "gfx11": "rdna3", "gfx12": "rdna4"}[GPU.split(":")[0][:-2]]

# The emulator flushes subnormals whatever a kernel's descriptor says. Ours ask to keep them.
emu._get_ftz_lib = lambda: (None, 0)

# It has no caches, and lacks the instructions that flush them. Here are their opcodes, and their size in words.
FLUSHES = {
    "cdna": ({0xE0A0, 0xE0A4}, 2),
    "rdna3": ({0xE0AC, 0xE0B0}, 2),
    "rdna4": ({0xEE0AC, 0xEE0B0}, 3),
}
NO_OPERATION = 0xBF800000
decode = emu._decode_at


def decode_without_flushes(pc: int, architecture: str) -> Any:
    opcodes, size = FLUSHES[architecture]
    words = (ctypes.c_uint32 * size).from_address(pc)
    if words[0] >> 16 in opcodes or words[0] >> 12 in opcodes:
        words[:] = [NO_OPERATION] * size
    return decode(pc, architecture)


emu._decode_at = decode_without_flushes


@dataclass
class Module:
    image: ctypes.Array[ctypes.c_char]
    descriptor: int
    metadata: dict[str, Any]


modules: list[Module] = []
worker = ThreadPoolExecutor(1)  # tinygrad's cache belongs to one thread, and goroutines move


def load(address: int) -> int:
    table, entry, count = struct.unpack_from("<Q10xHH", ctypes.string_at(address, 64), 40)
    elf = ELFFile(io.BytesIO(ctypes.string_at(address, table + entry * count)))
    segments = list(elf.iter_segments("PT_LOAD"))
    image = ctypes.create_string_buffer(max(s["p_vaddr"] + s["p_memsz"] for s in segments) + 64)
    for segment in segments:
        ctypes.memmove(ctypes.addressof(image) + segment["p_vaddr"], segment.data(), segment["p_filesz"])
    (note,) = elf.get_section_by_name(".note").iter_notes()
    (metadata,) = msgpack.unpackb(note["n_descdata"])["amdhsa.kernels"]
    (symbol,) = elf.get_section_by_name(".dynsym").get_symbol_by_name(metadata[".symbol"])
    modules.append(Module(image, symbol["st_value"], metadata))
    return len(modules)


def pack(metadata: dict[str, Any], grid: tuple[int, int, int], params: Any) -> bytes:
    packed = bytearray(metadata[".kernarg_segment_size"] + 64)
    hidden = {f"hidden_block_count_{axis}": n for axis, n in zip("xyz", grid, strict=True)}
    for i, arg in enumerate(metadata.get(".args", [])):
        kind, offset, size = arg[".value_kind"], arg[".offset"], arg[".size"]
        if kind.startswith("hidden_"):
            packed[offset : offset + size] = hidden.get(kind, 0).to_bytes(size, "little")
        else:
            packed[offset : offset + size] = ctypes.string_at(params[i], size)
    return bytes(packed)


def launch(handle: int, x: int, y: int, z: int, threads: int, dynamic: int, params: Any) -> int:
    module = modules[handle - 1]
    shared, scratch, entry, setup, inputs = struct.unpack_from("<II8xq28xIH", module.image, module.descriptor)
    arguments = ctypes.create_string_buffer(pack(module.metadata, (x, y, z), params))
    try:
        if module.metadata[".reqd_workgroup_size"] != [threads, 1, 1]:
            raise ValueError(f"the kernel is not for {threads} threads")
        if inputs & 0x7F & ~0x8:
            raise ValueError("the kernel wants more registers set up than the address of its arguments")
        setup |= -(-(shared + dynamic) // 512) << 15
        code = ctypes.addressof(module.image) + module.descriptor + entry
        address = ctypes.addressof(arguments)
        worker.submit(emu.run_asm, code, 0, x, y, z, threads, 1, 1, address, setup, scratch, ARCHITECTURE).result()
    except Exception as error:
        print(f"emulator: {str(error)[:300]}", file=sys.stderr, flush=True)
        return 0
    return 1


callbacks = {
    "emulator_load": ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(load),
    "emulator_launch": ctypes.CFUNCTYPE(
        ctypes.c_int, ctypes.c_void_p, *[ctypes.c_uint] * 5, ctypes.POINTER(ctypes.c_void_p)
    )(launch),
}
runtime = ctypes.CDLL("libamdhip64.so.7")
for name, callback in callbacks.items():
    ctypes.c_void_p.in_dll(runtime, name).value = ctypes.cast(callback, ctypes.c_void_p).value
