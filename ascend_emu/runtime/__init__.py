"""Launching kernels, scheduling their cores, and operators."""
