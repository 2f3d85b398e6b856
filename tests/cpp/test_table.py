"""The table of C++ declarations agrees with the Python API. None of this needs a compiler."""

import ast
import inspect
import re

import pytest

import ascend_emu as ae
from ascend_emu.api.routines.overloads import _candidates
from ascend_emu.cpp import declare
from ascend_emu.cpp.declare import headers, structs
from ascend_emu.cpp.declare.rows import REFUSED, Row, overloads
from ascend_emu.errors import NotEmulated

# What a C++ kernel says in the language's own way, or has no use for.
PYTHON_ONLY = {
    "ae": "Chip Condition EmulatorError Estimate Fault Formula GetChip InputError KernelFault KernelWarning Operator "
    "Plan Pointer ReuseConfig Spec TYPE_CHECKING TilingData Tolerance Value Values",
    "ae.Reg": "Counter NoReturn Pointer RegPair TYPE_CHECKING",
}
OVERLOADS = [(each, space) for space in headers.NAMESPACES for row in space.rows for each in overloads(row)]


def is_ours(module, name):
    """Whether it comes from the API, or is a constant."""
    return getattr(structs.in_python(f"{module}.{name}"), "__module__", "").startswith(
        ("ascend_emu.api", "ascend_emu.isa")
    )


def fits(function, call):
    """A signature that takes the call, and binds no argument to a parameter other than the one of its name."""
    for _, signature, _ in _candidates(getattr(function, "overloads", [function])):
        given = [ast.unparse(each) for each in call.args]
        if any(each.startswith("*") for each in given):
            return True
        try:
            signature.bind(*given, **{each.arg: None for each in call.keywords})
        except TypeError:
            continue
        places = [name for name, each in signature.parameters.items() if each.kind == each.POSITIONAL_OR_KEYWORD]
        if all(places.index(name) == k for k, name in enumerate(given) if name in places):
            return True
    return False


def misfits(overload, module):
    python = overload.python(module)
    for node in ast.walk(ast.parse(python)):
        if isinstance(node, ast.Call) and (path := ast.unparse(node.func)).startswith(("ae.", "cpp.", "raw.", "vec.")):
            function = structs.in_python(path) if path[0] == "a" else getattr(declare.NAMES[path[:3]], path[4:], None)
            if function is None or not fits(function, node):
                yield python


def test_each_row_fits_its_python_signature():
    emulated = [(each, space.module) for each, space in OVERLOADS if each.row.python != REFUSED]
    assert len(emulated) > 700
    wrong = [python for each in emulated for python in misfits(*each)]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    "row",
    [
        Row("Add", "<T>(Local<T> dst, Local<T> src1, Local<T> src0, i32 count)"),
        Row("Add", "<T, bool isSetMusk = true>(Local<T> dst, Local<T> src0, Local<T> src1, i32 count)"),
        Row("Sigmoid", "<T>(Local<T> dst)"),
        Row("Addd", "()"),
    ],
)
def test_a_wrong_row_is_noticed(row):
    assert [*misfits(next(overloads(row)), "ae")]


@pytest.mark.parametrize("module", ["ae", "ae.Reg"])
def test_each_public_name_is_declared(module):
    written, generated = declare.include_directories()
    of_registers = {"ae_reg.h", "ae_reg_enums.h", "ae_registers.h"}
    paths = [*written.glob("*.h"), *generated.glob("ae_*.h"), generated / "kernel_tiling/kernel_tiling.h"]
    text = "".join(path.read_text() for path in paths if (path.name in of_registers) == (module == "ae.Reg"))
    code = set(re.findall(r"\w+", re.sub(r'"[^"\n]*"|//.*', "", text)))
    names = [name for name in structs.public_names(module) if is_ours(module, name) or name.isupper()]
    assert [name for name in names if name not in code and name not in PYTHON_ONLY[module].split()] == []


def test_a_call_that_python_has_is_not_only_refused():
    emulated = {(space.module, each.name) for each, space in OVERLOADS if each.row.python != REFUSED}
    refused = {(space.module, each.name) for each, space in OVERLOADS} - emulated
    assert [name for module, name in refused if structs.in_python(f"{module}.{name}")] == []


def test_structs_have_every_field_that_python_reads():
    for space in (*headers.NAMESPACES, headers.TILINGS):
        for struct in space.structs:
            python = structs.python_fields(structs.in_python(f"{space.module}.{struct.names.split()[0]}"))
            assert set(python) <= {each.name for each in structs.fields_of(struct)}, struct.names


def test_the_written_headers_name_only_python_that_exists():
    text = "".join(path.read_text() for path in declare.include_directories()[0].glob("*.h"))
    strings = " ".join(re.findall(r'"[^"\n]*"', text))
    paths = set(re.findall(r"\bae(?:\.[A-Z]\w*)+", strings))
    assert len(paths) > 15
    assert [path for path in paths if structs.in_python(path) is None] == []
    assert [name for name in re.findall(r"\bcpp\.(\w+)", strings) if not hasattr(declare.NAMES["cpp"], name)] == []
    owners = (ae.LocalTensor, ae.GlobalTensor, ae.TQue, ae.TBuf, ae.TPipe, ae.LocalMemAllocator, ae.GroupBarrier)
    methods = set(re.findall(r"\{\d?\}\.([A-Z]\w+)\(", strings))
    assert [name for name in methods if not any(inspect.isfunction(getattr(each, name, 0)) for each in owners)] == []


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("ae.TPosition", 1, "TPosition::A1 is not emulated: it belongs to the cube unit"),
        ("ae.HardEvent", 8, "HardEvent::M_V is not emulated: it belongs to the cube unit"),
        ("ae.Pipe", 6, "PIPE_MTE1 is not emulated: it belongs to the cube unit"),
    ],
)
def test_a_member_that_only_cpp_has_is_refused_by_name(path, value, words):
    with pytest.raises(NotEmulated, match=words):
        declare.NAMES["cpp"].members(path)[value]


@pytest.mark.parametrize(
    ("name", "words"),
    [("AscendC::Mmad", "cube"), ("Hccl", "devices"), ("MyOwnName", None)],
)
def test_an_undeclared_name_is_explained_if_the_vendor_has_it(name, words):
    assert words in declare.explain(name) if words else declare.explain(name) is None


@pytest.fixture
def fresh_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return declare.include_directories.__wrapped__


def test_damaged_headers_are_written_again(fresh_cache):
    header = fresh_cache()[1] / "ae_vectors.h"
    whole = header.read_text()
    header.write_text(whole[:100])
    assert (fresh_cache()[1] / "ae_vectors.h").read_text() == whole


def test_a_slower_writer_leaves_the_headers_that_a_compiler_may_be_reading(fresh_cache, monkeypatch):
    def inodes():
        return {each: each.stat().st_ino for each in fresh_cache()[1].rglob("*.h")}

    def overtaken():
        monkeypatch.setattr(headers, "generate", generate)
        first.update(inodes())
        return generate()

    first, generate = {}, headers.generate
    monkeypatch.setattr(headers, "generate", overtaken)
    assert inodes() == first != {}


def test_a_cache_that_cannot_be_written_only_costs_time(fresh_cache, tmp_path):
    (tmp_path / "cache").write_text("a file stands in the way")
    assert "Add(" in (fresh_cache()[1] / "ae_vectors.h").read_text()
