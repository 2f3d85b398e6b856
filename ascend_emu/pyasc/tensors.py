"""pyasc's tensors and addresses, each a wrapper of one of the emulator's."""

import math
import sys
from typing import Any, Self

from ascend_emu import api
from ascend_emu.core.machine.diagnostics import Misuse
from ascend_emu.pyasc.binding import native
from ascend_emu.pyasc.dtypes import OF_NATIVE, DataType, KnownTypes
from ascend_emu.pyasc.numbers import INT32, Number, number
from ascend_emu.pyasc.params import ShapeInfo
from ascend_emu.pyasc.session import SESSION, keep_order

__all__ = ["GlobalAddress", "GlobalTensor", "LocalTensor", "LocalTensorAuto"]


class Wrapper:
    __slots__ = ("native",)
    native: Any

    @classmethod
    def around(cls, tensor: Any) -> Self:
        wrapper = object.__new__(cls)
        wrapper.native = tensor
        return wrapper

    def __debugged__(self) -> Any:
        return getattr(self, "native", None)

    def __repr__(self) -> str:
        return repr(self.__debugged__())


class Typed(Wrapper):
    __slots__ = ()

    @property
    def dtype(self) -> DataType:
        return OF_NATIVE[self.native.dtype]


class GlobalAddress(Typed):
    """An array as a kernel receives it. Adding to it moves by elements."""

    __slots__ = ()

    def __add__(self, offset: Any) -> "GlobalAddress":
        return self.around(self.native[number(offset, INT32).native])


class Tensor(Typed):
    __slots__ = ()

    def __getitem__(self, start: Any) -> Self:
        return self.around(self.native[start])

    def __setitem__(self, index: Any, value: Any) -> None:
        raise Misuse("parameter", "a tensor cannot be assigned to by index", "use tensor.set_value(index, value)")

    def get_value(self, index: Any = None, *, offset: Any = None) -> Number:
        keep_order()
        return number(self.native.GetValue(offset if index is None else index), self.dtype)

    __call__ = get_value

    def set_value(self, index: Any = None, value: Any = None, *, offset: Any = None) -> None:
        self.native.SetValue(offset if index is None else index, number(value, self.dtype).native)
        keep_order()

    def set_shape_info(self, shape_info: ShapeInfo) -> None:
        self.native.SetShapeInfo(shape_info.native)

    def get_shape_info(self) -> ShapeInfo:
        return ShapeInfo.around(self.native.GetShapeInfo())


class GlobalTensor(Tensor):
    __slots__ = ()

    def set_global_buffer(self, buffer: GlobalAddress, buffer_size: Any = None) -> None:
        self.native = api.GlobalTensor()
        self.native.SetGlobalBuffer(buffer.native, native(buffer_size))

    def get_phy_addr(self, offset: Any = 0) -> GlobalAddress:
        return GlobalAddress.around(self.native[offset])

    def get_size(self) -> Number:
        return number(self.native.GetSize(), KnownTypes.uint64)

    def set_l2_cache_hint(self, mode: Any = 0, rw_mode: Any = api.CacheRwMode.RW) -> None:
        self.native.SetL2CacheHint(mode, rwMode=rw_mode)


class LocalTensor(Tensor):
    __slots__ = ()

    def __init__(
        self, dtype: DataType, pos: api.TPosition = api.TPosition.VECIN, addr: Any = 0, tile_size: Any = 0
    ) -> None:
        self.native = api.LocalTensor(pos, addr, tile_size, dtype.native)

    def reinterpret_cast(self, dtype: DataType) -> "LocalTensor":
        return LocalTensor.around(self.native.ReinterpretCast(dtype.native))

    def get_phy_addr(self, offset: Any = 0) -> Number:
        SESSION.get().last_addressed = self.native.dtype
        return number(int(self.native.GetPhyAddr(native(offset))), KnownTypes.uint64)

    def get_size(self) -> Number:
        return number(self.native.GetSize(), INT32)

    def get_length(self) -> Number:
        return number(self.native.GetLength(), KnownTypes.uint32)

    def get_position(self) -> Number:
        return number(self.native.GetPosition(), INT32)

    def get_user_tag(self) -> Number:
        return number(self.native.GetUserTag(), INT32)

    def set_user_tag(self, tag: Any = 0) -> None:
        self.native.SetUserTag(native(tag))

    def set_size(self, size: Any = 0) -> None:
        self.native.SetSize(native(size))

    def set_buffer_len(self, data_len: Any) -> None:
        self.native.SetBufferLen(native(data_len))

    def set_addr_with_offset(self, src: "LocalTensor", offset: Any) -> None:
        self.native = src.native[offset].ReinterpretCast(self.native.dtype)


class LocalTensorAuto(LocalTensor):
    """A tensor that needs no InitBuffer. Each site that makes one has a single buffer."""

    __slots__ = ()

    def __init__(self, dtype: DataType, shape: Any) -> None:
        count = math.prod(native(shape)) if isinstance(shape, tuple | list) else native(shape)
        session = SESSION.get()
        site = session.site(sys._getframe(1))
        if site not in session.automatic:
            session.automatic[site] = api.TBuf()
            session.the_pipe().InitBuffer(session.automatic[site], count * dtype.sizeof())
        self.native = session.automatic[site].Get(dtype.native, count)
