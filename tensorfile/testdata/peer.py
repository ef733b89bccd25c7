"""peer.py write|check FOLDER: the side of NumPy and safetensors in TestWithPython."""

import itertools
import sys
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

step, folder = sys.argv[1], Path(sys.argv[2])
random = np.random.default_rng(1)
types = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
forms = itertools.product("<>", types, [(), (0, 3), (5,), (2, 1, 3, 4)], "CF")
arrays = {
    f"a{i}": np.asarray(random.integers(0, 99, shape) * random.integers(0, 2, shape), dtype=ends + kind, order=order)
    for i, (ends, kind, shape, order) in enumerate(forms)
}
plain = {name: a.astype(a.dtype.newbyteorder("<"), order="C") for name, a in arrays.items()}
singles = dict(zip(list(arrays)[-5::-5], itertools.cycle([(1, 0), (2, 0), (3, 0)])))
foreign = {"complex": np.array([1 + 2j], dtype="c8"), "odd": np.arange(3, dtype="u1")}
numpy_only = {"text": np.array(["é"]), "record": np.zeros(2, dtype=[("a", "f4", (2,)), ("b']", "M8[s]")])}
metadata = {"format": "pt", "é": '"\n'}


def write():
    theirs = folder / "theirs"
    theirs.mkdir()
    for name, version in singles.items():
        with open(theirs / f"{name}.npy", "wb") as file:
            np.lib.format.write_array(file, arrays[name], version)
    np.savez(theirs / "x.npz", **arrays, **foreign, **numpy_only, objects=np.array([None]))
    np.savez_compressed(theirs / "small.npz", **arrays, **foreign)
    save_file(plain | foreign, theirs / "x.safetensors", metadata)
    np.savez_compressed(folder / "old.npz", **foreign, **numpy_only)
    save_file(foreign, folder / "old.safetensors", metadata)


def same(got, want):
    assert set(got) == set(want), set(got) ^ set(want)
    for name in want:
        np.testing.assert_array_equal(got[name], want[name], err_msg=name, strict=True)


def check():
    copies = {f"{name}.npy:{name}": plain[name] for name in singles}
    for file in ["x.npz", "small.npz", "x.safetensors"]:
        copies |= {f"{file}:{name}": a for name, a in (plain | {"odd": foreign["odd"]}).items()}
    same(np.load(folder / "new.npz"), copies)
    same(np.load(folder / "old.npz"), copies | foreign | numpy_only)
    same(load_file(folder / "new.safetensors"), copies)
    same(load_file(folder / "old.safetensors"), copies | foreign)
    with safe_open(folder / "old.safetensors", "numpy") as file:
        assert file.metadata() == metadata


{"write": write, "check": check}[step]()
