"""Writes the cases of TestNodes into a folder: python cases.py DIR

They are ONNX's node tests, which the onnx wheel generates, and those of runtime_cases.py, named "runtime_…".
Each is a folder with model.onnx, a TensorProto in input_N.pb and output_N.pb, and the relative and absolute tolerance.
"""

import logging
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import runtime_cases
from onnx.backend.test.case.node import collect_testcases


def write(folder: Path, model: onnx.ModelProto, data: Sequence[Sequence[object]], rtol: float, atol: float) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    for kind, values in zip(("input", "output"), data, strict=True):
        for i, value in enumerate(values):
            if isinstance(value, np.ndarray | np.generic):
                value = onnx.numpy_helper.from_array(np.asarray(value))
            if isinstance(value, onnx.TensorProto):  # and not a sequence or an optional
                onnx.save_tensor(value, folder / f"{kind}_{i}.pb")
    (folder / "tolerance").write_text(f"{rtol} {atol}\n")


def main(root: Path) -> None:
    warnings.simplefilter("ignore")  # cases divide by zero and overflow on purpose
    logging.disable()  # the quantisers give advice
    for i, ours in enumerate(runtime_cases.cases()):
        write(root / f"runtime_{ours.name}_{i}", ours.model, (ours.inputs, ours.run()), 1e-3, ours.atol)
    for case in collect_testcases(None):
        write(root / case.name.removeprefix("test_"), case.model, case.data_sets[0], case.rtol, case.atol)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
