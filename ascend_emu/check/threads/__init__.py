"""Races of SIMT threads: with each other, on any core, and with the pipes' accesses to GM."""
