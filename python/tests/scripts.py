import os
import subprocess
import sys
from pathlib import Path


def run(script: str, **variables: str) -> str:
    """Returns what a script prints, in a process of its own in which the plug-in is off unless the variables say so."""
    environment = {name: value for name, value in os.environ.items() if name != "TILEGO_TRITON"} | variables
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, cwd=Path(__file__).parent, env=environment, text=True, timeout=300)
