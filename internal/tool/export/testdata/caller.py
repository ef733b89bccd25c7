"""Calls exported kernels through tvm-ffi: caller.py LIBRARY for NumPy arrays, caller.py LIBRARY cuda for PyTorch's."""

import ctypes
import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import tvm_ffi

DEVICE_TYPE, BYTE_OFFSET = 8, 40  # places in a DLTensor

library = tvm_ffi.load_module(sys.argv[1])
torch = importlib.import_module("torch") if sys.argv[2:] == ["cuda"] else None
random = np.random.default_rng(1)


def put(x: np.ndarray) -> Any:
    return torch.from_numpy(x).cuda() if torch else x.copy()


def get(x: Any) -> np.ndarray:
    return np.asarray(x.cpu() if torch else x, np.float64)


def normal(dtype: str, *shape: int) -> Any:
    return put(random.normal(size=shape).astype(dtype))


def softmax(out: Any, x: Any) -> None:
    powers = np.exp(get(x))
    library.Softmax(out, x, 64 if x.shape[1] <= 64 else 1024)
    np.testing.assert_allclose(get(out), powers / powers.sum(1, keepdims=True), rtol=2e-3, atol=1e-6)


def matmul(a: Any, b: Any) -> None:
    c = normal("float32", a.shape[0], b.shape[0])
    library.MatMul(c, a, b)
    np.testing.assert_allclose(get(c), get(a) @ get(b).T, rtol=1e-4, atol=1e-3)


def refused(kind: type[Exception], message: str, function: Callable[..., None], *args: Any) -> None:
    before = get(args[0])
    try:
        function(*args)
    except kind as error:
        assert message in str(error), f"got {error}, want {message}"
    else:
        raise AssertionError(f"no error, want {message}")
    np.testing.assert_array_equal(get(args[0]), before)


def results() -> None:
    for dtype in ["float32", "float16"]:
        for rows, cols in [(1, 1), (5, 63), (300, 64), (3, 781), (7, 1024)]:
            x = normal(dtype, rows, cols)
            softmax(normal(dtype, rows, cols), x)
            softmax(normal(dtype, cols, rows).T, normal(dtype, rows, 2 * cols + 1)[:, 1::2])
            softmax(x, x)
        for m, n, k in [(1, 1, 1), (63, 781, 70), (256, 128, 320), (4, 4, 0)]:
            matmul(normal(dtype, m, k), normal(dtype, n, k))
            matmul(normal(dtype, m, k), normal(dtype, k, n).T)
            matmul(normal(dtype, k, m).T, normal(dtype, n, k + 1)[:, 1:])


def patched(x: Any, offset: int, value: int) -> Any:
    """Returns x with one field of its DLTensor changed, as no array library would have it."""
    capsule, pointer_of = x.__dlpack__(), ctypes.pythonapi.PyCapsule_GetPointer
    pointer_of.restype, pointer_of.argtypes = (
        ctypes.c_void_p,
        [ctypes.py_object, ctypes.c_char_p],
    )
    ctypes.c_int32.from_address(pointer_of(capsule, b"dltensor") + offset).value = value
    return tvm_ffi.from_dlpack(capsule)


def errors() -> None:
    y, x, f = normal("float32", 2, 4), normal("float32", 2, 4), library.Softmax
    refused(TypeError, "got 2 arguments, want 3 (out, in, width)", f, y, x)
    refused(TypeError, "argument in: got a number, want a tensor", f, y, 1.5, 64)
    refused(TypeError, "argument in: got null, want a tensor", f, y, None, 64)
    refused(TypeError, "argument width: got a value with tag", f, y, x, "64")
    refused(TypeError, "argument width: got float64, want int32", f, y, x, 64.0)
    refused(ValueError, "argument width: got 65, want 64 or 1024", f, y, x, 65)
    refused(
        TypeError,
        "argument in: got a tensor of F16, but T is float32",
        f,
        y,
        normal("float16", 2, 4),
        64,
    )
    refused(
        TypeError,
        "argument out: got a tensor of float64, want float32 or F16",
        f,
        normal("float64", 2, 4),
        x,
        64,
    )
    refused(TypeError, "argument in: got a tensor of rank 1, want rank 2", f, y, x[0], 64)
    refused(
        ValueError,
        "argument in: got a tensor on",
        f,
        y,
        x.cpu() if torch else patched(x, DEVICE_TYPE, 2),
        64,
    )
    refused(ValueError, "is not aligned for float32", f, y, patched(x, BYTE_OFFSET, 2), 64)

    out, counts = put(np.zeros(3, "int32")), put(np.array([1, 2, -3], "int32"))
    library.Gr_u00f6_u00dfe(out, 0, 0, 200, counts, True, 2, 1, 1)
    np.testing.assert_array_equal(get(out), [201, 202, 0])
    refused(
        RuntimeError,
        "program (2, 0, 0)",
        library.Gr_u00f6_u00dfe,
        out,
        0,
        0,
        200,
        counts,
        True,
        3,
        1,
        1,
    )


def current_stream(torch: Any) -> None:
    """A graph holds only what was launched on the stream that was current."""
    y, x, graph = (
        normal("float32", 4, 64),
        normal("float32", 4, 64),
        torch.cuda.CUDAGraph(),
    )
    with torch.cuda.graph(graph):
        library.Softmax(y, x, 64)
    y.zero_()
    graph.replay()
    torch.testing.assert_close(y, x.softmax(1))


results()
errors()
if torch:
    current_stream(torch)
print("passed")
