"""Comparing an array with the expected one: bounds, errors in ulps, and what wrong elements share."""
