import linecache


class TilegoError(RuntimeError):
    """A kernel could not be compiled or launched. `filename` and `lineno` give its line, if that is known."""

    def __init__(self, message: str, filename: str = "", lineno: int = 0) -> None:
        super().__init__(message)
        self.filename, self.lineno = filename, lineno

    def __str__(self) -> str:
        line = linecache.getline(self.filename, self.lineno).strip()
        place = f'\n  File "{self.filename}", line {self.lineno}\n    {line}' if line else ""
        return super().__str__() + place


class KernelAssertionError(TilegoError):
    """A `tl.device_assert` failed, or a check of checked mode. The device stays usable."""


class PassingError(TilegoError):
    """The fault is this process's or this moment's, and not the kernel's."""


class RecordError(TilegoError):
    """A launch file could not reproduce this launch, which was therefore not made."""
