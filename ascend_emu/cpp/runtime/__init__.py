"""What translated C++ runs on: its arithmetic, its memory, and the few library functions that it may call."""
