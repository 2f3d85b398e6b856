"""Published device measurements, written as kernels: what the timing model is fitted to and judged by."""
