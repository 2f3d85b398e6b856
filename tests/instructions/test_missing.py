"""Names that are not here."""

import csv

import pytest

import ascend_emu as ae
from ascend_emu import Reg
from ascend_emu.errors import NotEmulated


@pytest.mark.parametrize(
    ("owner", "name", "words"),
    [
        (ae, "Matmul", "cube unit"),
        (ae, "PIPE_MTE1", "cube unit"),
        (ae, "GET_TILING_DATA", "TilingData"),
        (ae.TPosition, "A1", "cube unit"),
        (ae.HardEvent, "M_V", "cube unit"),
    ],
)
def test_what_only_the_vendor_has_says_so(owner, name, words):
    assert not hasattr(owner, name)
    with pytest.raises(NotEmulated, match=f"{name} is not emulated: .*{words}"):
        getattr(owner, name)


@pytest.mark.parametrize(
    ("owner", "name", "meant"),
    [
        (ae, "Datacopy", "DataCopy"),
        (ae, "asc_vf_cal", "asc_vf_call"),
        (Reg, "LoadAligned", "LoadAlign"),
        (ae.TPosition, "VECCAL", "VECCALC"),
    ],
)
def test_a_typo_gets_a_hint(owner, name, meant):
    with pytest.raises(AttributeError, match=f"did you mean {meant}") as caught:
        getattr(owner, name)
    assert not isinstance(caught.value, NotEmulated)


@pytest.mark.parametrize(
    ("owner", "name"), [(ae, "MulDstAdd"), (ae, "AllReduce"), (ae, "SetSubBlockIdx"), (Reg, "MulCast")]
)
def test_no_hint_names_a_call_that_does_something_else(owner, name):
    with pytest.raises(AttributeError, match=f"has no {name}$"):
        getattr(owner, name)


def test_every_call_of_the_census_is_here_or_explained(shared_data):
    with (shared_data / "api_census.csv").open() as file:
        calls = [row["api"] for row in csv.DictReader(file)]
    unexplained = set()
    for call in calls:
        owner, name = (Reg, call[4:]) if call.startswith("Reg.") else (ae, call.split(".")[0])
        try:
            getattr(owner, name)
        except AttributeError as error:
            unexplained |= set() if isinstance(error, NotEmulated) else {name}
    assert unexplained == {"Adv", "Tensor", "RawIntrinsic", "CApi", "CubeBuffers"}  # the census's own headings
