"""The names by which IR shows what ae_markers.h declares, and what `prepare` adds to it."""

import re

KERNEL, VECTOR_FUNCTION, IN_UB = "ae.kernel", "ae.vector", "ae.ub"  # annotations
UNSET = "ae.unset."  # returns the first value of a scalar variable; its type and the variable's name follow
DECLARE = "ae.declare"  # takes a variable that must stay in memory, each time its declaration is reached
STATIC_INITIALIZER = "__cxx_global_var_init"
NESTING = {"enter": 1, "leave": -1}  # the markers round a vector scope

_MARKER = re.compile(r"_ZN4__ae6marker\d+(effect|pure|from_(?:signed|unsigned|float|text)|to_number|enter|leave)")


def marker_of(callee: str) -> str:
    """Which function of `__ae::marker` a symbol is, if any."""
    found = _MARKER.match(callee)
    return found[1] if found else ""
