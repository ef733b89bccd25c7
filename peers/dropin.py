"""Runs wild.py's workloads with the Triton plug-in off and then on, and compares what they give.

    python dropin.py CASES.py [--only PREFIX ...] [--thin]

The results are the tensors that a call returns, those that it differentiates, and their gradients. `--thin` tunes each
kernel among a few of its configurations, as wild.py does.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from wild import cases_in, tensors_in, thin_autotuning

SAMPLE = 1 << 16  # elements of each result
TOLERANCE = 0.02  # of the 2-norm, as in wild.py


def leaves_of(node: Any, seen: dict[Any, Any]) -> list[Any]:
    """The tensors whose gradients an autograd graph fills."""
    if node is not None and node not in seen:
        seen[node] = getattr(node, "variable", None)
        for earlier, _ in node.next_functions:
            leaves_of(earlier, seen)
    return [leaf for leaf in seen.values() if leaf is not None]


def work(path: str, name: str, out: str) -> None:
    import tilego_triton
    import torch

    samples: list[Any] = []
    backward: Any = torch.Tensor.backward

    def keep(tensors: list[Any]) -> None:
        samples.extend(t.detach().flatten()[:: t.numel() // SAMPLE | 1].float().cpu() for t in tensors)

    def watched(tensor: Any, *args: Any) -> None:
        leaves = leaves_of(tensor.grad_fn, {})
        for leaf in leaves:
            leaf.grad = None
        keep([tensor])
        backward(tensor, *args)
        keep([leaf.grad for leaf in leaves if leaf.grad is not None])

    torch.manual_seed(0)
    call = cases_in(path)[name]()
    call()  # tunes, which may draw random numbers
    torch.manual_seed(1)
    setattr(torch.Tensor, "backward", watched)  # noqa: B010, since mypy refuses the assignment
    keep(tensors_in(call()))
    torch.save((samples, tilego_triton.stats()), out)


def compare(name: str, off: Path, on: Path) -> bool:
    """Prints how far apart the results are, by their 2-norms, and reports whether they agree and are all tilego's."""
    import torch

    if not (off.exists() and on.exists()):
        print(f"{name:28} did not run with the plug-in {'on' if off.exists() else 'off'}")
        return False
    (want, _), (got, stats) = torch.load(off), torch.load(on)
    distances = torch.stack([(g - w).norm() / w.norm().clamp_min(1e-30) for g, w in zip(got, want, strict=True)])
    print(f"{name:28} {len(got):3} results, {distances.median():.1e} apart, at most {distances.max():.1e}; kernels compiled: {stats}")
    return bool(distances.max() <= TOLERANCE and stats["tilego"] and not stats["triton"])


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("cases")
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--thin", action="store_true")
    parser.add_argument("--seconds", type=int, default=1200, help="for each workload")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        if args.thin:
            thin_autotuning()
        return work(args.cases, *args.worker)

    folder = Path(tempfile.mkdtemp())
    names = [name for name in cases_in(args.cases) if name.startswith(tuple(args.only))]
    workers = [
        subprocess.Popen(
            ["timeout", str(args.seconds), sys.executable, *sys.argv, "--worker", name, folder / f"{name}.{device}"],
            env=os.environ | {"TILEGO_TRITON": device},
        )
        for name in names
        for device in ("", "cuda")
    ]
    for worker in workers:
        worker.wait()
    verdicts = [compare(name, folder / f"{name}.", folder / f"{name}.cuda") for name in names]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
