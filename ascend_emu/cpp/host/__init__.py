"""Whole programs. Their host code runs natively in a process of its own, and asks the emulator for each launch."""
