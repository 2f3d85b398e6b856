"""All that the emulator learns by looking at Python itself: frames, source, bytecode and captured values."""
