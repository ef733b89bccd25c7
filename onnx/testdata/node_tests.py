"""Writes ONNX's node tests, which the onnx wheel generates, into a folder: python node_tests.py DIR

Each case is a folder with model.onnx, and a TensorProto in input_N.pb and output_N.pb. Sequences and optionals are left out.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases


def main(root: Path) -> None:
    warnings.simplefilter("ignore")  # cases divide by zero and overflow on purpose
    for case in collect_testcases(None):
        folder = root / case.name.removeprefix("test_")
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, folder / "model.onnx")
        for kind, values in zip(("input", "output"), case.data_sets[0], strict=True):
            for i, value in enumerate(values):
                if isinstance(value, np.ndarray | np.generic):
                    value = onnx.numpy_helper.from_array(np.asarray(value))
                if isinstance(value, onnx.TensorProto):
                    onnx.save_tensor(value, folder / f"{kind}_{i}.pb")
        (folder / "tolerance").write_text(f"{case.rtol} {case.atol}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
