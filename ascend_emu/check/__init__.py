"""Finds races, and GM that is left or read unwritten. Handlers report every other fault themselves."""
