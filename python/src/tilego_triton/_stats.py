import logging

_counts = {"tilego": 0, "triton": 0}


def stats() -> dict[str, int]:
    """Counts the kernels that this process has loaded with the plug-in on, by compiler: "tilego" or "triton"."""
    return dict(_counts)


def count(kernel: str, refusal: str) -> None:
    """Notes a kernel, with why tilego did not compile it if it did not."""
    if refusal and not _counts["triton"]:
        message = "%s goes to Triton's own back end, as others may: see tilego_triton.stats(). %s"
        logging.getLogger(__package__).warning(message, kernel, refusal)
    _counts["triton" if refusal else "tilego"] += 1
