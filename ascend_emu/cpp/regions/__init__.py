"""Vector code: `__simd_vf__` functions and `__VEC_SCOPE__` blocks, traced once for all their calls."""
