"""Whole models on the CPU: tilego beside ONNX Runtime and PyTorch, eager and compiled, on the cores that this process may use.

    python inference.py DIR [NAME ...] [--sides SIDE ...] [--seconds S] [--gomodels COMMAND]

DIR is a folder that exported.py wrote. A time is the median of whole calls, and a ratio is to the fastest peer. Each side has
processes of its own, so that no other's threads spin beside it. Peak memory is a whole process's, less Python and NumPy.
A result that differs from ONNX Runtime's fails the run.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Row = dict[str, Any]

NAMES = ["minilm-1x32", "minilm-32x128", "bert-base-1x384", "resnet50-1", "vit-base-1", "real-minilm-int8-1x32", "real-minilm-int8-32x128"]
SIDES = ["tilego", "onnxruntime", "eager", "compiled"]

# Keep freed memory in the heap, so that PyTorch pays no page faults for what it allocates.
HEAP = dict(MALLOC_MMAP_MAX_="0", MALLOC_TRIM_THRESHOLD_=str(1 << 32))


def median_ms(call: Callable[[], object], seconds: float) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def megabytes(name: str) -> int:
    return int(Path("/proc/self/status").read_text().split(name + ":")[1].split()[0]) >> 10


def time_onnxruntime(folder: Path, seconds: float) -> Row:
    before = megabytes("VmRSS")
    import onnxruntime

    start, options, inputs = time.perf_counter(), onnxruntime.SessionOptions(), dict(np.load(folder / "inputs.npz"))
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    session.run(None, inputs)
    first = time.perf_counter() - start
    return dict(first_s=first, ms=median_ms(lambda: session.run(None, inputs), seconds), peak_mb=megabytes("VmHWM") - before)


def time_pytorch(name: str, compiled: bool, seconds: float) -> Row:
    import torch

    import exported

    torch.set_num_threads(len(os.sched_getaffinity(0)))
    model = exported.MODELS[name]() if not name.startswith("real-") else None
    if not isinstance(model, exported.Exported):
        return {}
    module, x = model.model, model.x
    if x.dim() == 4:
        module, x = module.to(memory_format=torch.channels_last), x.to(memory_format=torch.channels_last)
    torch.compiler.reset()
    run = torch.compile(module) if compiled else module
    with torch.no_grad():
        run(x)
        return dict(ms=median_ms(lambda: run(x), seconds))


def measure(side: str, args: argparse.Namespace) -> list[Row]:
    """A row for each model."""
    own = [sys.executable, __file__, str(args.folder), "--seconds", str(args.seconds), "--only", side]
    commands = {
        "tilego": [[*shlex.split(args.gomodels), f"-for={args.seconds}s", "time", str(args.folder / name)] for name in args.names],
        "onnxruntime": [[*own, name] for name in args.names],
    }.get(side, [own + args.names])
    environment = os.environ | (HEAP if side in ("eager", "compiled") else {})
    outputs = [subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout for command in commands]
    return [json.loads(line) for output in outputs for line in output.splitlines()]


def report(names: list[str], sides: dict[str, list[Row]]) -> bool:
    """Prints the table, and reports whether all results agree."""
    ratios, agreed = [], True
    for i, name in enumerate(names):
        rows = {side: rows[i] for side, rows in sides.items() if rows[i]}
        words = [f"{side} {row['ms']:7.2f} ms" for side, row in rows.items()]
        words += [f"({side}: first {row['first_s']:.2f} s, {row['peak_mb']} MB)" for side, row in rows.items() if "peak_mb" in row]
        ours = rows.pop("tilego", None)
        if ours and rows:
            ratios.append(min(row["ms"] for row in rows.values()) / ours["ms"])
            words.insert(0, f"{ratios[-1]:.2f}×")
        if ours and not ours["error"] <= (0.2 if "int8" in name else 1e-3):  # rounding to 8 bits magnifies any difference
            words.append(f"WRONG by {ours['error']:.2g}")
            agreed = False
        print(f"{name:24}", *words, sep="  ")
    if ratios:
        print(f"{len(os.sched_getaffinity(0))} cores: geometric mean {statistics.geometric_mean(ratios):.2f}×, lowest {min(ratios):.2f}×")
    return agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES)
    parser.add_argument("--seconds", type=float, default=2, help="for which each side runs each model")
    parser.add_argument("--gomodels", default=f"go run -C {shlex.quote(str(Path(__file__).parent))} ./gomodels", help="runs tilego's side")
    parser.add_argument("--only", choices=SIDES[1:], help="time one peer in this process, and print JSON")
    args = parser.parse_intermixed_args()
    if not args.only:
        sys.exit(not report(args.names, {side: measure(side, args) for side in args.sides}))
    for name in args.names:
        if args.only == "onnxruntime":
            row = time_onnxruntime(args.folder / name, args.seconds)
        else:
            row = time_pytorch(name, args.only == "compiled", args.seconds)
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
