"""What kernels may call in C++, as rows. `rows.py` explains how to read and add one."""
