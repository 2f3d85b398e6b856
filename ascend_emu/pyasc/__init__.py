"""Runs programs written for pyasc, the vendor's Python front end, as they are. Call `install` before `import asc`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

from ascend_emu.errors import NotEmulated

# Each module of pyasc, with those of ours whose public names it gets.
_LANGUAGE = ("dtypes", "numbers", "tensors", "queues", "params", "calls", "structs")
_MODULES = {
    "asc": (*_LANGUAGE, "jit"),
    "asc.language": _LANGUAGE,
    "asc.language.basic": ("calls",),
    "asc.language.fwk": ("queues",),
    "asc.language.core": _LANGUAGE,
    **{f"asc.language.core.{name}": _LANGUAGE for name in ("constexpr", "dtype", "enums", "struct", "tensor", "types")},
    "asc.adv": ("routines",),
    "asc.language.adv": ("routines",),
    "asc.runtime": (),
    "asc.runtime.config": ("platform",),
    "asc.runtime.jit": ("jit",),
    "asc.lib": (),
    "asc.lib.runtime": ("platform",),
    "asc.lib.host": (),
    "torch_npu": (),
}


class _Importer:
    """Makes those modules when they are imported, so that a script that never asks for them pays nothing."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for source in _MODULES[module.__name__]:
            ours = import_module(f"{__name__}.{source}")
            vars(module).update({name: getattr(ours, name) for name in ours.__all__})
        vars(module)["__getattr__"] = lambda name: _missing(module.__name__, name)
        import_module(f"{__name__}.devices").map_npu_to_cpu()


def _missing(module: str, name: str) -> ModuleType:
    if f"{module}.{name}" in _MODULES:
        return import_module(f"{module}.{name}")
    raise NotEmulated(
        f"{module}.{name} is not emulated. ascend-emu has pyasc's vector calls, but not the cube unit "
        "(matmul, convolution and their tiling), inline C++ or the device's own services"
    )


_IMPORTER = _Importer()


def install() -> None:
    """Makes `import asc` give the emulator from now on, even if the real pyasc is installed."""
    if _IMPORTER not in sys.meta_path:
        _forget_modules()
        sys.meta_path.insert(0, _IMPORTER)


@contextmanager
def installed() -> Iterator[None]:
    """`install`, for a while."""
    if _IMPORTER in sys.meta_path:
        yield
        return
    real = _forget_modules()
    install()
    try:
        yield
    finally:
        sys.meta_path.remove(_IMPORTER)
        if _forget_modules():
            import_module(f"{__name__}.devices").unmap()
        sys.modules.update(real)


def _forget_modules() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in _MODULES}
