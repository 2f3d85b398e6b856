"""Numerical regression: comparing results, generating cases and running them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Close", "Tolerance", "assert_close", "assert_matches", "cases", "compare", "load", "save"]

if TYPE_CHECKING:
    from ascend_emu.testing.inputs.files import load, save
    from ascend_emu.testing.numerics.bounds import Close
    from ascend_emu.testing.numerics.compare import assert_close, compare
    from ascend_emu.testing.suite.library import assert_matches, cases
    from ascend_emu.tolerance import Tolerance
else:
    # pytest imports this package for the plugin in every run, so NumPy must wait until it is needed.
    _HOMES = {
        "Close": "numerics.bounds",
        "Tolerance": "numerics.bounds",
        "assert_close": "numerics.compare",
        "assert_matches": "suite.library",
        "cases": "suite.library",
        "compare": "numerics.compare",
        "load": "inputs.files",
        "save": "inputs.files",
    }

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
