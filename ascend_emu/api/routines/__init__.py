"""High-level routines, written as sequences of primitives as the vendor's are."""
