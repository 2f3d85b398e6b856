"""Integers are negated as well, to show which branch of the kernel was compiled."""

__spec__ = {"stretch": "StretchSpec"}


class StretchSpec:
    @staticmethod
    def golden(x, *, factor, **kwargs):
        assert kwargs["input_dtypes"] == (x.dtype.name,)
        return [x.ravel() * (-factor if x.dtype.kind == "i" else factor)]

    @staticmethod
    def customize_inputs(x, **kwargs):
        return [x * 0 + 7 if kwargs["testcase_name"] == "sevens" else x]
