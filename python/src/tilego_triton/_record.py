import contextlib
import itertools
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Recorder:
    folder: Path
    tolerance: float | None
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    def __post_init__(self) -> None:
        if self.tolerance is not None and not 0 <= self.tolerance < math.inf:
            raise ValueError(f"the tolerance of a recording is {self.tolerance}, want a number that is not negative")

    def new_file(self, kernel: str) -> Path:
        """Creates an empty file, so that neither another process nor a later run takes its name."""
        self.folder.mkdir(parents=True, exist_ok=True)
        while True:
            path = self.folder / f"{kernel[:150]}-{next(self._numbers):04}.zip"
            with contextlib.suppress(FileExistsError):
                path.touch(exist_ok=False)
                return path


# The last entry is in force, and None pauses recording.
recorders: list[Recorder | None] = [None]


def start_from_environment() -> None:
    if folder := os.environ.get("TILEGO_RECORD"):
        tolerance = os.environ.get("TILEGO_RECORD_TOLERANCE")
        recorders[0] = Recorder(Path(folder), float(tolerance) if tolerance else None)


@contextlib.contextmanager
def record(folder: str | os.PathLike[str] | None, *, tolerance: float | None = None) -> Iterator[None]:
    """Writes every launch in the block to a launch file in `folder`, or none if that is None.

    A `tolerance` of 0 asks a replay for equal bits. By default it follows from each kernel's types and ops.
    """
    recorders.append(None if folder is None else Recorder(Path(folder), tolerance))
    try:
        yield
    finally:
        recorders.pop()
