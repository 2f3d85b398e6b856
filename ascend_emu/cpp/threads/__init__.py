"""SIMT functions in C++. Their IR goes to `core.simt`, and never becomes Python."""
