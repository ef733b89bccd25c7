"""The part of torch.cuda that Triton and its libraries need, for devices whose launches end before they return."""

import time


class Event:
    def __init__(self, enable_timing: bool = True) -> None:
        self._time = 0.0

    def record(self) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        return (end._time - self._time) * 1e3


def synchronize(device: object = None) -> None:
    pass


def is_available() -> bool:
    return True


def device_count() -> int:
    return 1


def current_device() -> int:
    return 0
