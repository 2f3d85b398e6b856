"""Numerical regression: comparing results, generating cases and running them."""
