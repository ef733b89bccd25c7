"""The Go library, which is loaded only when tilego is first used."""

import ctypes
import functools
import json
import os
import weakref
from pathlib import Path
from typing import Any

import triton
from triton.runtime.errors import OutOfResources

from ._errors import KernelAssertionError, PassingError, RecordError, TilegoError

_HANDLE, _TEXT, _SIZE = ctypes.c_size_t, ctypes.c_char_p, ctypes.c_size_t
_PARAMETERS: dict[str, list[Any]] = {
    "open": [_TEXT],
    "wait": [_HANDLE, ctypes.c_uint64],
    "abandon": [_HANDLE, ctypes.c_uint64],
    "check": [_TEXT],
    "compile": [_TEXT, _TEXT],
    "load": [_HANDLE, _TEXT],
    "unload": [_HANDLE],
    "launch": [_HANDLE, _TEXT, _SIZE],
    "record": [_HANDLE, _TEXT, _SIZE, _TEXT],
    "free": [ctypes.c_void_p],
}
_PATH = str(Path(__file__).with_name("libtilego.so"))
_NEWEST_TRITON = (3, 9)
_ERRORS = {"assertion": KernelAssertionError, "record": RecordError}


class _TooLarge(OutOfResources):
    """What `triton.autotune` takes as a reason to try the next configuration."""

    def __str__(self) -> str:
        return str(self.name)


def _refuse_after_fork(*_: object) -> None:
    raise PassingError("tilego was in use when this process forked: start workers with the 'spawn' method")


@functools.cache
def _functions() -> dict[str, Any]:
    library = ctypes.CDLL(_PATH)
    functions: dict[str, Any] = {name: library["tilego_" + name] for name in _PARAMETERS}
    for name, function in functions.items():
        function.argtypes, function.restype = _PARAMETERS[name], ctypes.c_void_p
    # Go's threads do not survive a fork, so a call in the child would hang.
    in_child = dict.fromkeys(functions, _refuse_after_fork) | {"unload": lambda _: None}
    os.register_at_fork(after_in_child=lambda: functions.update(in_child))
    return functions


def _call(name: str, *args: object) -> dict[str, Any]:
    return _reply(_functions()[name](*args))


def _reply(address: int | None) -> dict[str, Any]:
    if address is None:
        return {}
    reply: dict[str, Any] = json.loads(ctypes.string_at(address))
    _functions()["free"](address)
    if failure := reply.get("failure"):
        if failure["kind"] == "resources":
            raise _TooLarge(0, 0, failure["message"])
        raise _ERRORS.get(failure["kind"], TilegoError)(failure["message"], failure["file"], failure["line"])
    return reply


def _json(value: object) -> bytes:
    return json.dumps(value).encode()


def _read(name: str, *args: object) -> dict[str, Any]:
    """Calls a function that reads Triton IR."""
    try:
        return _call(name, *args)
    except TilegoError as error:
        if tuple(map(int, triton.__version__.split(".")[:2])) > _NEWEST_TRITON:
            newest = ".".join(map(str, _NEWEST_TRITON))
            error.args = (f"{error.args[0]}\nThis is Triton {triton.__version__}, and tilego knows up to {newest}.",)
        raise


def source(kernel: str, ir: str, options: Any) -> dict[str, object]:
    """Describes a kernel as Go's plugin.Source."""
    passed = ("num_warps", "num_stages", "maxnreg", "launch_cooperative_grid", "launch_pdl")
    described = {"kernel": kernel, "ir": ir, "fp_fusion": options.enable_fp_fusion}
    return described | {name: getattr(options, name) for name in passed}


def check(kernel: str, ir: str) -> None:
    _read("check", _json({"kernel": kernel, "ir": ir}))


def compile_for(target: str, source: dict[str, object]) -> tuple[str, int]:
    """Returns PTX, and the bytes of shared memory that it needs."""
    code = _read("compile", _json(source), target.encode())["code"]
    return code["ptx"], code["shared"]


@functools.cache
def launcher_in_c() -> Any:
    """Returns tilego_launcher of launch.c."""
    return ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(("tilego_launcher", ctypes.PyDLL(_PATH)))


class Device:
    def __init__(self, name: str) -> None:
        reply = _call("open", name.encode())
        self.handle: int = reply["handle"]
        self.name: str = reply["device"]["Name"]
        self.on_host: bool = reply.get("on_host", False)


@functools.cache
def open_device(name: str) -> Device:
    return Device(name)


class Kernel:
    def __init__(self, device: Device, source: dict[str, object]) -> None:
        self.device = device
        reply = _call("load", device.handle, _json(source))
        self.handle: int = reply["handle"]
        self.needs_storages: bool = reply.get("needs_storages", False)
        weakref.finalize(self, _call, "unload", self.handle).atexit = False

    def launch(self, words: bytes, stream: int) -> None:
        try:
            self.finish(_functions()["launch"](self.handle, words, len(words)), stream)
        except (TilegoError, OutOfResources):
            raise
        except BaseException:  # from a handler; the tensors may be freed next, so a program on the host must stop
            _call("abandon", self.device.handle, stream)
            raise

    def finish(self, reply: int | None, stream: int) -> None:
        """Takes the reply to a launch."""
        pending = _reply(reply)
        while pending:  # each call returns soon, so that Python's signal handlers run
            pending = _call("wait", self.device.handle, stream)

    def record(self, words: bytes, path: Path, source: str, tolerance: float | None) -> None:
        recording = {"path": str(path), "source": source, "tolerance": tolerance}
        _call("record", self.handle, words, len(words), _json(recording))
