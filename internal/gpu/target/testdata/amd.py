"""Writes amd.txt from AMD's matrix instruction calculator: python amd.py PATH/matrix_calculator.py > amd.txt."""

import re
import subprocess
import sys

BITS = {"f64": 64, "f32": 32, "f16": 16, "i8": 8, "iu8": 8, "fp8": 8, "bf8": 8}


def ask(*args: str) -> str:
    return subprocess.run([sys.executable, sys.argv[1], *args], check=True, capture_output=True, text=True).stdout


def bases(architecture: str, instruction: str, operand: str) -> str | None:
    """Returns the places of the bits of an element and of a lane, or None for an instruction of several blocks."""
    wave = ["-w", "32"] if architecture.startswith("r") else []
    table = ask("-a", architecture, "-i", instruction, operand, "-M", "--csv", *wave)
    if ".B" in table:
        return None
    rows = [row for row in table.splitlines() if row[:1].isdigit()]
    places = [[(int(i), int(j)) for i, j in re.findall(r"\[(\d+)\]\[(\d+)\]", row)] for row in rows]
    elements = [places[0][1 << bit] for bit in range(len(places[0]).bit_length() - 1)]
    lanes = [places[1 << bit][0] for bit in range(len(places).bit_length() - 1)]
    for lane, row in enumerate(places):
        for element, place in enumerate(row):
            parts = [base for bit, base in enumerate(elements + lanes) if (lane * len(row) + element) >> bit & 1]
            assert place == (sum(i for i, _ in parts), sum(j for _, j in parts)), "the layout is not linear"
    return "".join(" |" + "".join(f" {i},{j}" for i, j in part) for part in (elements, lanes))


print("# architecture MxNxK bits: | element | lane bits of A, of B and of D, as row,column. Made by amd.py.")
for architecture in "cdna1", "cdna2", "cdna3", "rdna3", "rdna4":
    layouts: dict[str, str] = {}
    pattern = r"(v_(?:mfma|wmma)_[fi](?:32|64)_((?:16x16|32x32)x\d+)\w*?(f64|f32|f16|iu?8|fp8|bf8)(?:_1k)?)\s"
    for instruction, shape, kind in re.findall(pattern, ask("-a", architecture, "-L")):
        if a := bases(architecture, instruction, "-A"):
            layout = f"{a}{bases(architecture, instruction, '-B')}{bases(architecture, instruction, '-D')}"
            assert layouts.setdefault(f"{shape} {BITS[kind]}", layout) == layout, "kinds of one width differ"
    for key, layout in layouts.items():
        print(f"{architecture} {key}:{layout}")
