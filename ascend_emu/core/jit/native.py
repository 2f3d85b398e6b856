"""Compiles functions with Numba when they are first needed, and keeps them on disk.

Each `native` function is compiled alone and reaches the others through the linker. Compile time therefore adds up
rather than multiplies, and a launch pays only for the instructions that it uses.
"""

import ctypes
import gc
import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numba
from llvmlite import binding
from numba.core import event
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import register_jitable, typeof_impl

from ascend_emu.core.jit.cache import ObjectCode, load, store
from ascend_emu.core.jit.structs import Buffer, numba_type
from ascend_emu.interrupts import deferred
from ascend_emu.progress import compiling

F = TypeVar("F", bound=Callable[..., Any])

# No allocation, no exceptions, and no array expressions, whose rewriting would take a tenth of the compile time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_rewrites": True}
_C_TYPES: dict[Any, Any] = {int: ctypes.c_int64, bool: ctypes.c_int64, Buffer: ctypes.c_void_p}
_addresses: dict[str, int] = {}


@cache
@deferred()
def host() -> tuple[str, str, str]:
    """The triple, CPU and features that Numba compiles for."""
    return tuple(cpu_target.target_context.codegen().magic_tuple())


def digest(*parts: object) -> str:
    return hashlib.sha256(repr((*parts, host(), numba.__version__)).encode()).hexdigest()[:20]


@contextmanager
def _without_collection() -> Iterator[None]:
    """Python's cycle collector would walk Numba's many objects again and again, for a tenth of the compile time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _linker() -> Any:
    host()  # Numba's context gives LLVM the symbols that its code may call
    target = binding.Target.from_default_triple().create_target_machine()
    return binding.create_mcjit_compiler(binding.parse_assembly(""), target)


class _BetweenPasses(event.Listener):
    """Numba survives an exception there. Elsewhere one may leave its tables half filled, or be swallowed."""

    def __init__(self, call: Callable[[], None]) -> None:
        self.call = call

    def on_start(self, _: object) -> None:
        self.call()

    def on_end(self, _: object) -> None:
        pass


def _compile(function: Callable[..., Any], signature: Any, name: str) -> ObjectCode:
    function.__qualname__ = name  # the entry's symbol is made from it
    compiled: Any = CFunc(function, (signature.args, signature.return_type), {}, _OPTIONS)
    with _without_collection():
        compiled.compile()
    return ObjectCode(compiled.native_name, compiled._library._get_compiled_object())


def compile_once(function: Callable[..., Any], signature: Any, name: str, label: str) -> int:
    """The address of `function` as C code. `name` must differ whenever the code would."""
    with deferred() as interrupt, global_compiler_lock:
        if name in _addresses:
            return _addresses[name]
        with compiling(label), event.install_listener("numba:run_pass", _BetweenPasses(interrupt)):
            if not (compiled := load(name)):
                store(name, compiled := _compile(function, signature, name))
        _linker().add_object_file(binding.ObjectFileRef.from_data(compiled.code))
        _linker().finalize_object()
        _addresses[name] = _linker().get_function_address(compiled.entry)
    return _addresses[name]


class Native:
    """A function over integers and shared structures, callable from compiled code and from Python."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.hints = inspect.get_annotations(function, eval_str=True)
        self.result = self.hints.pop("return")

    @cached_property
    def signature(self) -> Any:
        return numba_type(self.result)(*map(numba_type, self.hints.values()))

    @cached_property
    def ingredients(self) -> list[Any]:
        return list(_ingredients(self.function, set()))

    @cached_property
    def symbol(self) -> str:
        """Changes with anything that the code is made from."""
        parts = [part.symbol if isinstance(part, Native) else part for part in self.ingredients]
        shared = [_source(str(Path(__file__).with_name(name))) for name in ("native.py", "intrinsics.py")]
        return f"ae_{self.function.__name__}_{digest(parts, shared, str(self.signature))}"

    @cached_property
    def address(self) -> int:
        for part in self.ingredients:
            if isinstance(part, Native):
                binding.add_symbol(part.symbol, part.address)
        return compile_once(self.function, self.signature, self.symbol, self.function.__name__)

    @cached_property
    def entry(self) -> Any:
        """Callable from Python, without the GIL."""
        kinds = [_C_TYPES.get(hint) or ctypes.POINTER(hint) for hint in self.hints.values()]
        return ctypes.CFUNCTYPE(ctypes.c_int64 if self.result else None, *kinds)(self.address)

    def __call__(self, *arguments: Any) -> Any:
        return self.entry(*arguments)


native = Native


@typeof_impl.register(Native)
def _type_of_native(value: Native, _: object) -> Any:
    return numba.types.ExternalFunction(value.symbol, value.signature)


def inlined(function: F) -> F:
    """Marks a small helper that is compiled into each native function that calls it."""
    return register_jitable(**_OPTIONS, no_cfunc_wrapper=True, forceinline=True)(function)


def _ingredients(function: Any, seen: set[Any]) -> Iterator[Any]:
    """The source, constants and native callees that a function and its inlined helpers use."""
    seen.add(function)
    yield _source(function.__code__.co_filename)
    names = function.__code__.co_names
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    values += [getattr(each, name, None) for each in values if _is_ours(each) for name in names]
    for value in values:
        if isinstance(value, FunctionType):
            yield from () if value in seen else _ingredients(value, seen)
        elif isinstance(value, Native | int | float | tuple):
            yield value
        elif isinstance(value, numba.types.Type):
            yield str(value)


def _is_ours(value: object) -> bool:
    return isinstance(value, ModuleType) and value.__name__.startswith("ascend_emu")


@cache
def _source(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()
