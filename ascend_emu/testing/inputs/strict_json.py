"""JSON in which no key has two values, as one may after a bad merge."""

import json
from typing import Any


def parse_json(text: str | bytes) -> Any:
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    for key, value in pairs if len(fields) < len(pairs) else ():
        if fields[key] != value:
            raise ValueError(f"an object has {key!r} twice, as {value!r:.60} and as {fields[key]!r:.60}")
    return fields
