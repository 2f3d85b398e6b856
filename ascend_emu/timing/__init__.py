"""Cycle-approximate estimates: an event model of the pipes, fed with the stream that a kernel issues."""
