"""Pure functions from shapes, dtypes and chip to a key, a number of cores and tiling data."""

__frames__ = "user"
