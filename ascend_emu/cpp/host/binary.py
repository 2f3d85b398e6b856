"""The device code of one source file, as a program carries it."""

import base64
import json
import zlib
from dataclasses import asdict, dataclass

from ascend_emu.cpp.host.slots import Slot
from ascend_emu.cpp.host.wire import STALE
from ascend_emu.errors import InputError


@dataclass(frozen=True)
class Binary:
    ir: str
    slots: dict[str, list[Slot]]  # of each kernel
    chip: str
    auto_sync: bool
    freed_ub: int  # bytes that the compiler would otherwise keep
    headers: str  # their version, since the IR names the Python that they call

    def packed(self) -> str:
        return base64.b64encode(zlib.compress(json.dumps(asdict(self)).encode(), 1)).decode()

    @classmethod
    def unpacked(cls, text: bytes) -> "Binary":
        try:
            fields = json.loads(zlib.decompress(base64.b64decode(text)))
            return cls(**fields | {"slots": {name: [Slot(*s) for s in each] for name, each in fields["slots"].items()}})
        except (ValueError, TypeError, KeyError, zlib.error):
            raise InputError(f"the device code is damaged, or {STALE}") from None
