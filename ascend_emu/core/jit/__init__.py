"""Compiling with Numba. No other folder imports Numba's internals."""
