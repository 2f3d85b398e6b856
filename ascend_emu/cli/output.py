"""What commands print. Results go to standard output; progress and errors go to standard error."""

import json
import math
from collections.abc import Iterable
from typing import Any

JSON_VERSION = 1


def print_json(report: dict[str, Any]) -> None:
    """Print strict JSON. Objects with `to_dict` are expanded; NaN and infinities become strings."""
    print(json.dumps({"version": JSON_VERSION, **_plain(report)}, indent=2))


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        return _plain(value.to_dict())
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)


def print_rows(rows: Iterable[tuple[str, object]]) -> None:
    """Print labelled values in two columns."""
    listed = list(rows)
    width = max(len(label) for label, _ in listed) + 2
    for label, value in listed:
        print(f"{label:<{width}}" + str(value).replace("\n", "\n" + " " * width))
