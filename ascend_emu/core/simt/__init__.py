"""SIMT functions. A thread's code is compiled into a warp: one resumable function of 32 lanes under masks."""
