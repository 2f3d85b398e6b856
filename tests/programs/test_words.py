"""Launches in source text, and the compiler's command line. Neither needs Clang."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ascend_emu import InputError
from ascend_emu.cpp.host.chevrons import rewritten
from ascend_emu.cpp.host.flags import Source, parse


@pytest.mark.parametrize("before", ["", "x = 1; ", "if (a > b) ", "else ", "return ", "case 1:", "#define GO ", "{"])
@pytest.mark.parametrize(
    "callee", ["k", "::k", "a::b<int>::k", "k<A<B<C>>, (N > 1)>", "k_##name", "table[i < 2]", "(*pointer)", "it->k"]
)
@pytest.mark.parametrize(
    "configuration", ["1'000, 0, s", "n >> 1", "f(a >> b, T<U<V<W>>>{}), size<int>", "8, /* >>> */\n 0"]
)
def test_a_launch_becomes_a_call(before, callee, configuration):
    before += " " * callee.startswith(":")
    wanted = f"{before} ::ascend_emu::Launching({{}}, {configuration}) ? void() : {callee}(x);"
    assert rewritten(f"{before}{callee}<<<{configuration}>>>(x);".encode()).decode() == wanted


@pytest.mark.parametrize(
    "text",
    [
        '"k<<<1>>>()"',
        "// k<<<1>>>()",
        "/* k<<<1>>>() */",
        'R"x(" k<<<1>>>() )x"',
        "operator<<<A<B<C>>>(a)",
        "k<<<1; a>>>b",
    ],
)
def test_what_only_looks_like_one_stays(text):
    assert rewritten(text.encode()) == text.encode()


@given(st.lists(st.sampled_from([*"k<>()[];,'\"\n\\#", "<<<", ">>>", "::", "//", "/*", "*/", "k<<<1>>>"]), max_size=30))
def test_any_text_keeps_its_lines(words):
    text = "".join(words).encode()
    assert rewritten(text).count(b"\n") == text.count(b"\n")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("--npu-arch=dav-2201", "Ascend910B1"),
        ("--npu-arch dav-3510 --npu-soc=Ascend910B2", "Ascend950PR"),
        ("--npu-arch=dav-2201 --npu-soc=ascend910b3", "Ascend910B3"),
        ("--npu-soc=Ascend950PR_9599", "Ascend950PR"),
        ("--npu-soc=Ascend910_9391", "Ascend910B1"),
        ("--cce-aicore-arch=dav-m200", "Ascend310P3"),
        ("-D__CCE_AICORE__=220", "Ascend910B1"),
        ("-D __NPU_ARCH__=3002", "Ascend310B1"),
    ],
)
def test_the_vendors_ways_to_name_a_chip(line, name):
    assert parse(line.split()).chip.name == name


def test_words_go_to_the_compiler_or_the_linker_in_their_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.cpp", "b.cpp", "c.o"):
        Path(name).touch()
    Path("more").write_text("-DNAME='a b' -UGONE")
    options = parse(
        [
            "-lm",
            "a.cpp",
            "-DGONE",
            "@more",
            "-Wall",
            "-g",
            "-O2",
            "-std=c++20",
            "-x",
            "asc",
            "b.cpp",
            "-x",
            "none",
            "c.o",
            "-L",
            "lib",
            "-Wl,-z,now",
        ]
    )
    assert options.inputs == [
        "-lm",
        Source(Path("a.cpp"), "c++"),
        Source(Path("b.cpp"), "asc"),
        "c.o",
        "-Llib",
        "-Wl,-z,now",
    ]
    assert (options.flags, options.defines, options.optimise) == (["-std=c++20"], {"NAME": "a b"}, True)
    with pytest.raises(InputError, match="-o needs a value"):
        parse(["a.cpp", "-o"])
