"""Translates LLVM IR into Python, one function at a time, when each is first called."""
