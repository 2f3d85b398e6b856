"""How far a device's time may lie from an estimate, to judge by published runs that are bound alike."""

from collections.abc import Mapping

from ascend_emu.timing.model import LaunchMode, Work

# Measured over estimated time, for nine runs in ten, each with its family left out of the fit.
# `python -m bench.hardware.fit` prints these, and `python -m bench.hardware.threads` the last.
RANGES = {
    "memory": (0.8, 1.34),
    "vec": (0.74, 1.24),
    "scalar": (0.77, 1.2),
    "launch": (0.92, 1.12),
    "first launch": (0.72, 1.3),
    "threads": (0.77, 1.63),
}


def likeness(path: Mapping[str, float], work: Work, mode: LaunchMode) -> str:
    """The key in `RANGES` for a launch with this critical path."""
    parts = {name: path[name] for name in ("vec", "scalar", "launch")}
    parts["memory"] = sum(path.values()) - sum(parts.values())
    bound = max(parts, key=parts.__getitem__)
    if bound == "launch" and mode == "first":
        return "first launch"
    return "threads" if bound in ("vec", "memory") and work.threads else bound
