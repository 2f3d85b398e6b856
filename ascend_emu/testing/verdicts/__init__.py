"""Judging outputs against expected ones, and saying what is wrong."""
