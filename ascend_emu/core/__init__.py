"""One vector core: its memory, its instruction stream and the compiled code that executes it."""
