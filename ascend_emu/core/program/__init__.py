"""Traced vector functions: their IR, its interpreter and its loop compiler."""
