"""The debugger's prompt, whose commands follow gdb's."""
