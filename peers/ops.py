"""Package ops with its default options beside PyTorch's best library call, on shapes that a seed draws from real models.

    python ops.py cuda|cpu SEED [--count N] [--goops COMMAND] [FAMILY ...]

Prints a line for each shape and a summary of each family. A result that differs from PyTorch's fails the run.
On a GPU, times are medians of device events with the L2 cache flushed before each call. On the CPU they are by the clock.
The events add some microseconds to both sides, so int4 products and decoding are also timed "in a row", as a model's layers run.
"""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

# Keep freed memory in the heap, so that a peer that allocates its output pays no page faults for it.
HEAP = dict(MALLOC_MMAP_MAX_="0", MALLOC_TRIM_THRESHOLD_=str(1 << 32))
if __name__ == "__main__" and not HEAP.items() <= os.environ.items():
    os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | HEAP)

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from ops_shapes import FAMILIES, Case, draw

PERIOD = 1 << 22  # of the numbers that both sides compute on
SAMPLES = 257  # of a result, which are compared; a prime, so that they fall on all kinds of rows
REST = 0.02  # seconds in which a card's clock recovers from the case before, which may have reached its power limit
Call = Callable[[], torch.Tensor]


def operands(case: Case, device: str) -> list[torch.Tensor]:
    """The case's tensors, with the numbers that goops gives them."""
    x = torch.arange(PERIOD, device=device) * 0x9E3779B1 & 0xFFFFFFFF
    bits = ((x ^ x >> 15) * 0x2C1B3C6D >> 12) & 0xFFFF
    numbers = (bits / 32768 - 1).to(torch.bfloat16 if device == "cuda" else torch.float32)
    tensors = []
    for i, t in enumerate(case["tensors"]):
        size = math.prod(t["shape"])
        source = bits if t["type"] == "words" else numbers
        memory = source.repeat((size + 4096 * i) // PERIOD + 1)[4096 * i :][:size]
        memory = memory.to(dict(words=torch.int32, fp8=torch.float8_e4m3fn, f32=torch.float32).get(t["type"], numbers.dtype))
        tensors.append(memory.as_strided(t["shape"], t["strides"]))
    return tensors


def attention(case: Case, t: list[torch.Tensor]) -> list[Call]:
    q, k, v = (x.detach().requires_grad_(case["op"] == "backward") for x in t[1:4])

    def by(backend: SDPBackend) -> Call:
        def forward() -> torch.Tensor:
            with sdpa_kernel(backend):
                return F.scaled_dot_product_attention(q, k, v, is_causal=case["causal"], enable_gqa=True)

        kept: list[torch.Tensor] = []

        def backward() -> torch.Tensor:
            if not kept:
                kept.append(forward())
            return torch.autograd.grad(kept[0], (q, k, v), t[4], retain_graph=True)[0]

        return backward if q.requires_grad else forward

    return [by(b) for b in [SDPBackend.FLASH_ATTENTION] + [SDPBackend.CUDNN_ATTENTION] * q.is_cuda]


def convolution(case: Case, t: list[torch.Tensor]) -> list[Call]:
    geometry = dict(stride=case["stride"], padding=case["padding"], groups=case["groups"])
    if case["op"] == "conv":
        return [lambda: F.conv2d(t[1], t[2], **geometry)]
    stride, padding, of_input = [case["stride"]] * 2, [case["padding"]] * 2, case["op"] == "conv-input"
    dy, x, w = (t[1], t[0], t[2]) if of_input else (t[2], t[1], t[0])
    rest = (None, stride, padding, [1, 1], False, [0, 0], case["groups"], [of_input, not of_input, False])
    return [lambda: torch.ops.aten.convolution_backward(dy, x, w, *rest)[0 if of_input else 1]]


def peers(case: Case, t: list[torch.Tensor]) -> list[Call]:
    """PyTorch's ways to get the case's first tensor."""
    match case["op"]:
        case "matmul":
            return [lambda: t[1] @ t[2]]
        case "fp8":
            return [lambda: torch._scaled_mm(t[1], t[2], t[3], t[4], out_dtype=t[0].dtype)]
        case "experts":
            ends = torch.tensor(case["ends"], dtype=torch.int32, device=t[0].device)
            return [lambda: torch._grouped_mm(t[1], t[2], ends)]
        case "int4":  # the peer multiplies the same weights unpacked
            words = t[2].unflatten(1, (-1, 1, 32))
            q = torch.cat([words >> shift & 15 for shift in (0, 4, 8, 12)], 2).flatten(2)
            w = ((q - 8).to(t[1].dtype) * t[3].T[:, :, None]).flatten(1)
            return [lambda: t[1] @ w.T]
        case "softmax":
            return [lambda: t[1].softmax(1)]
        case "norm":
            return [lambda: F.layer_norm(t[1], t[2].shape, t[2], t[3])]
        case "sum" | "columns":
            return [lambda: t[1].sum(int(case["op"] == "sum"), keepdim=True)]
        case "top":
            return [lambda: t[1].topk(t[0].shape[1]).values]
        case "attention" | "backward":
            return attention(case, t)
    return convolution(case, t)


def microseconds(call: Callable[[], object], device: str) -> float:
    times: list[float] = []
    if device == "cpu":
        deadline = time.perf_counter() + 0.2
        while len(times) < 5 or time.perf_counter() < deadline:
            start = time.perf_counter()
            call()
            times.append((time.perf_counter() - start) * 1e6)
        return statistics.median(times)
    flush = torch.empty(64_000_000, device=device)
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(9)]
    torch.cuda.synchronize()
    time.sleep(REST)
    torch.cuda._sleep(5_000_000)  # lets Python get ahead of the card
    for before, after in events:
        flush.zero_()
        before.record()
        call()
        after.record()
    torch.cuda.synchronize()
    return statistics.median(float(before.elapsed_time(after)) * 1e3 for before, after in events)


def captured(calls: Iterable[Call]) -> Callable[[], None]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        for call in calls:
            call()
        graph.capture_end()
    return graph.replay


def measure(case: Case, device: str) -> dict[str, Any]:
    t, best, layers = operands(case, device), math.inf, case.get("layers", 1)
    each = len(t) // layers
    for calls in zip(*(peers(case, t[i * each :][:each]) for i in range(layers)), strict=True):
        try:
            result = calls[0]()
        except RuntimeError:  # a back end that does not take the shape
            continue
        best = min(best, microseconds(captured(calls) if "layers" in case else calls[0], device) / layers)
    memory = t[0].copy_(result.detach()).as_strided([t[0].numel()], [1])
    return dict(us=best, samples=memory[:: memory.numel() // SAMPLES | 1][: SAMPLES // 2].tolist())


def copy_speed(device: str) -> float:
    """Bytes read and written in a microsecond."""
    x, y = torch.empty(2, 1 << 28 if device == "cuda" else 1 << 25, device=device)
    return 2 * int(x.nbytes) / microseconds(lambda: y.copy_(x), device)


def agree(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    return math.dist(ours["samples"], theirs["samples"]) <= 0.03 * math.hypot(*theirs["samples"])


def measure_beside(ours: dict[str, Any], case: Case, device: str) -> dict[str, Any]:
    """cuDNN gets some depthwise convolutions wrong, so PyTorch's own kernel settles a difference. The time stays cuDNN's."""
    theirs = measure(case, device)
    if case["family"] == "conv" and not agree(ours, theirs):
        with torch.backends.cudnn.flags(enabled=False):
            theirs["samples"] = measure(case, device)["samples"]
    return theirs


def report(cases: list[Case], ours: list[dict[str, Any]], theirs: Iterable[dict[str, Any]], copy: float) -> bool:
    """Prints the tables, and reports whether all results agree."""
    ratios: dict[str, list[float]] = {}
    agreed = True
    for case, a, b in zip(cases, ours, theirs, strict=True):
        right = agree(a, b)
        agreed &= right
        ratios.setdefault(case["family"], []).append(b["us"] / a["us"])
        note = f"  {case['bytes'] / a['us'] / copy:.0%} of the copy speed" if "bytes" in case else ""
        note += "" if right else "  WRONG"
        print(f"{case['name']:60} {a['us']:9.1f} µs  PyTorch {b['us']:9.1f}  {b['us'] / a['us']:5.2f}×{note}", flush=True)
    for family, all_ in ratios.items():
        mean = statistics.geometric_mean(all_ if family.startswith("int4") else [min(r, 1.25) for r in all_])
        print(f"{family:18} {len(all_):3} shapes: geometric mean {mean:.2f}×, lowest {min(all_):.2f}×")
        reads = [(case["bytes"], a["us"]) for case, a in zip(cases, ours, strict=True) if "bytes" in case and case["family"] == family]
        if reads:
            size, spent = map(sum, zip(*reads, strict=True))
            print(f"{'':18} {len(reads):3} decoding: in sum {size / spent / copy:.0%} of the copy speed, {copy / 1e3:.0f} GB/s")
    return agreed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("device", choices=["cuda", "cpu"])
    parser.add_argument("seed", type=int)
    parser.add_argument("families", nargs="*", choices=list(FAMILIES))
    parser.add_argument("--count", type=int, default=4, help="shapes of each kind")
    parser.add_argument("--goops", default=f"go run -C {shlex.quote(str(Path(__file__).parent))} ./goops", help="runs tilego's side")
    args = parser.parse_intermixed_args()
    torch.backends.cudnn.benchmark = True
    cases = draw(args.seed, args.count, args.device == "cuda", args.families)
    ours = subprocess.run([*shlex.split(args.goops), args.device], input=json.dumps(cases), stdout=subprocess.PIPE, text=True, check=True)
    results = [json.loads(line) for line in ours.stdout.splitlines()]
    theirs = (measure_beside(result, case, args.device) for result, case in zip(results, cases, strict=True))
    if args.device == "cuda":
        least = microseconds(torch.empty(1, device="cuda").zero_, "cuda")
        print(f"{torch.cuda.get_device_name()}, on which a launch that sets one number takes {least:.1f} µs")
    sys.exit(not report(cases, results, theirs, copy_speed(args.device)))


if __name__ == "__main__":
    main()
