"""Running C++ kernels."""
